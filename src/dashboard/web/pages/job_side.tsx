// The side column of a job's page.
import type { Cluster } from "../data/cluster";
import { between, count, counted, moment } from "../data/format";
import { type Job, type JobObject, type Pod, roleOf, type Tone } from "../data/model";
import { Card, Facts, Phase } from "../parts/basics";

function stateOf(pod: Pod): string {
  if (pod.deleted) return "Stopping";
  const waiting = pod.containers?.map((container) => container.state?.waiting?.reason).find(Boolean);
  return waiting ?? pod.phase ?? "Pending";
}

export function Learners({ cluster, job }: { cluster: Cluster; job: Job }) {
  const pods = (cluster.podsByJob.get(job.uid) ?? []).toSorted((a, b) =>
    a.name.localeCompare(b.name, "en", { numeric: true }),
  );
  const none = cluster.pods.synced ? "The job has no pods now." : cluster.pods.trouble || "Loading…";
  const titleOf = (pod: Pod) => `${roleOf(pod)} ${Number(pod.name.split("-").at(-1)) + 1}`;
  const noteOf = (pod: Pod) => {
    const restarts = Math.max(0, ...(pod.containers ?? []).map((container) => container.restartCount));
    return [pod.name, pod.node ?? "no node yet", restarts && counted(restarts, "restart")].filter(Boolean).join(" · ");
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
  return { tone: reason === "Suspended" ? "suspended" : "failed", text: reason };
}

export function Attempts({ object }: { object?: JobObject }) {
  const attempts = object?.status?.attempts ?? [];
  return (
    <Card title="Attempts">
      {attempts.length === 0 && <p class="padded muted">{object ? "The command has not started." : "Loading…"}</p>}
      <ul class="entries">
        {attempts.toReversed().map(({ number, startTime, endTime, reason, message, pod, node, restoredGeneration }) => {
          const { tone, text } = outcomeOf(reason, endTime);
          const origin = restoredGeneration && `from generation ${restoredGeneration}`;
          const facts = [moment(startTime), startTime && between(startTime, endTime), origin, pod, node];
          return (
            <li key={number}>
              <b>Attempt {number}</b> <span class={`phase ${tone}`}>{text}</span>
              <small>{facts.filter(Boolean).join(" · ")}</small>
              {tone === "failed" && message && <p>{message}</p>}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function checkpointOf(object?: JobObject): string | undefined {
  const { generation, step, time } = object?.status?.checkpoint ?? {};
  if (!generation) return undefined;
  return [`Generation ${generation}`, step && `step ${count(step)}`, moment(time)].filter(Boolean).join(" · ");
}

export function Details({ job, object }: { job: Job; object?: JobObject }) {
  const { image, framework, script, command = [], args = [] } = object?.spec ?? {};
  const { cpu, memory, gpus } = job.resources ?? {};
  const resources = [cpu && `${cpu} CPU`, memory && `${memory} memory`, gpus && counted(gpus, "GPU")];
  const labels = Object.entries(job.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  const text = script ?? [...command, ...args].join(" ");
  return (
    <Card title="Details">
      <Facts
        facts={[
          ["Namespace", job.namespace],
          ["Queue", job.admittingQueue ?? job.queue],
          ["Framework", framework && `${framework.name} ${framework.version ?? ""}`],
          ["Image", image],
          ["Each learner", resources.filter(Boolean).join(", ")],
          ["Results", object?.status?.resultsLocation],
          ["Checkpoint", checkpointOf(object)],
          ["Labels", labels.join("\n")],
          ["Submitted", moment(job.created)],
          ["Ended", moment(job.completed)],
        ]}
      />
      {text && <pre class="script">{text}</pre>}
    </Card>
  );
}
