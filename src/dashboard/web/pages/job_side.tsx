// The side column of a job's page.
import type { Cluster } from "../data/cluster";
import { between, counted, moment } from "../data/format";
import { isOver, type Job, type JobObject, type Pod, queueOf, roleOf, type Tone, type Trial } from "../data/model";
import { Card, Facts, Message, Phase } from "../parts/basics";

function stateOf(pod: Pod): string {
  if (pod.deleted) return "Stopping";
  const waiting = pod.containers?.map((container) => container.state?.waiting?.reason).find(Boolean);
  return waiting ?? pod.phase ?? "Pending";
}

export function Parameters({ trial }: { trial?: Trial }) {
  if (!trial?.parameters) return null;
  return (
    <Card title="Parameters">
      <Facts facts={Object.entries(trial.parameters).map(([name, value]) => [name, value || '""'])} />
    </Card>
  );
}

/** "0,4,2-3" is 0, 4, 2 and 3. */
function expand(ordinals: string): number[] {
  return ordinals.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

/** A pod's number is not its learner's: ranks are given to pods for each attempt, and learners count from 1. */
function titlesOf(job: Job, object?: JobObject): (pod: Pod) => string {
  const given = object?.status?.attempts?.at(-1)?.ordinals;
  const ordinals = given ? expand(given) : undefined;
  return (pod) => {
    const [role, ordinal] = [roleOf(pod), Number(pod.name.split("-").at(-1))];
    if (role === "helper") return "helper";
    if (role !== "learner") return `${role} ${ordinal + 1}`;
    const rank = ordinals ? ordinals.indexOf(ordinal) : ordinal < (job.learners ?? 1) ? ordinal : -1;
    return rank < 0 ? "spare" : `learner ${rank + 1}`;
  };
}

export function Learners({ cluster, job, object }: { cluster: Cluster; job: Job; object?: JobObject }) {
  const titleOf = titlesOf(job, object);
  const pods = (cluster.podsByJob.get(job.uid) ?? []).toSorted((a, b) =>
    `${titleOf(a)} ${a.name}`.localeCompare(`${titleOf(b)} ${b.name}`, "en", { numeric: true }),
  );
  if (pods.length === 0 && isOver(job.phase)) return null;
  const none = cluster.pods.synced ? "The job has no pods now." : cluster.pods.trouble || "Loading…";
  const noteOf = (pod: Pod) => {
    const restarts = Math.max(0, ...(pod.containers ?? []).map((container) => container.restartCount));
    return [`in pod ${pod.name}`, pod.node ?? "no node yet", restarts && counted(restarts, "restart")]
      .filter(Boolean)
      .join(" · ");
  };
  return (
    <Card title="Learners">
      {pods.length === 0 && <p class="padded muted">{none}</p>}
      <ul class="entries">
        {pods.map((pod) => (
          <li key={pod.uid}>
            <b>{titleOf(pod)}</b> <Phase phase={stateOf(pod)} /> <small>{noteOf(pod)}</small>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function outcomeOf(reason?: string, endTime?: string): { tone: Tone; text: string } {
  if (!endTime) return { tone: "running", text: "Running" };
  if (!reason || reason === "Succeeded" || reason === "Completed") return { tone: "completed", text: "Succeeded" };
  return { tone: ["Suspended", "Resized", "SpecChanged"].includes(reason) ? "suspended" : "failed", text: reason };
}

export function Attempts({ object }: { object?: JobObject }) {
  const attempts = object?.status?.attempts ?? [];
  return (
    <Card title="Attempts">
      {attempts.length === 0 && <p class="padded muted">{object ? "The command has not started." : "Loading…"}</p>}
      <ul class="entries">
        {attempts
          .toReversed()
          .map(({ number, startTime, endTime, reason, message, node, restoredGeneration, learners }) => {
            const { tone, text } = outcomeOf(reason, endTime);
            const origin = restoredGeneration && `from generation ${restoredGeneration}`;
            const size = learners && counted(learners, "learner");
            const facts = [moment(startTime), startTime && between(startTime, endTime), size, origin, node];
            return (
              <li key={number}>
                <b>Attempt {number}</b> <span class={`phase ${tone}`}>{text}</span>
                <small>{facts.filter(Boolean).join(" · ")}</small>
                {tone !== "completed" && reason !== "Suspended" && message && (
                  <p>
                    <Message text={message} />
                  </p>
                )}
              </li>
            );
          })}
      </ul>
    </Card>
  );
}

export function Details({ job, object }: { job: Job; object?: JobObject }) {
  const { image, framework, script, command = [], args = [] } = object?.spec ?? {};
  const { cpu, memory } = object?.spec.resources ?? {};
  const resources = [cpu && `${cpu} CPU`, memory && `${memory} memory`];
  const labels = Object.entries(job.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  const text = script ?? [...command, ...args].join(" ");
  return (
    <Card title="Details">
      <Facts
        facts={[
          ["Namespace", job.namespace],
          ["Queue", queueOf(job)],
          ["Framework", framework && `${framework.name} ${framework.version ?? ""}`],
          ["Image", image],
          ["Each learner", resources.filter(Boolean).join(", ")],
          ["Results", job.results],
          ["Keeps off", object?.status?.avoidedNodes?.map(({ name, reason }) => `${name} (${reason})`).join("\n")],
          ["Labels", labels.join("\n")],
          ["Submitted", moment(job.created)],
          ["Ended", moment(job.completed)],
        ]}
      />
      {text && <pre class="script">{text.replace(/^\n+/, "")}</pre>}
    </Card>
  );
}
