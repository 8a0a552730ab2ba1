import { useEffect, useState } from "preact/hooks";
import { type Cluster, findRow, sweepHoldOn, trialOf } from "../data/cluster";
import { between, count, counted, moment } from "../data/format";
import { speakerOf } from "../data/metrics";
import {
  causeOf,
  FIRST_LEARNER,
  type Job,
  type JobObject,
  type Learner,
  learnerName,
  learnersOf,
  phaseOf,
  sweepNameOf,
  toneOf,
} from "../data/model";
import { go, jobAddress, setQuery, sweepAddress } from "../data/route";
import { call, messageOf, retryDelay } from "../data/server";
import { Actions, DownloadButton } from "../parts/actions";
import { Choice, Figure, Heading, Message, Notice, Phase } from "../parts/basics";
import { LogView } from "../parts/log_view";
import { RerunButton } from "../parts/rerun";
import { Timeline } from "./job_goodput";
import { Checkpoints, Stacks } from "./job_inspection";
import { Metrics } from "./job_metrics";
import { Attempts, Details, Learners, Parameters } from "./job_side";

function useJobObject({ namespace, name, version }: Job) {
  const [state, setState] = useState<{ object?: JobObject; failure?: string }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new version is the reason to fetch it again
  useEffect(() => {
    let isCurrent = true;
    const read = () =>
      call<JobObject>("get", { kind: "TrainingJob", namespace, name }).then(
        (object) => isCurrent && setState({ object }),
        (error) => {
          if (!isCurrent) return;
          setState(({ object }) => ({ object, failure: messageOf(error) }));
          setTimeout(() => isCurrent && read(), retryDelay(error, 0));
        },
      );
    void read();
    return () => {
      isCurrent = false;
    };
  }, [namespace, name, version]);
  return state;
}

function Cause({ job, object, hold }: { job: Job; object?: JobObject; hold?: string }) {
  const { reason, message } = causeOf(job);
  const failure = job.phase === "Failed" ? object?.status?.failure : undefined;
  if (job.phase === "Completed" || (!reason && job.phase)) return null;
  const who = job.failedLearner ? learnerName(job.failedLearner) : `pod ${failure?.pod}`;
  const origin = [who, failure?.node && `on ${failure.node}`, failure?.exitCode && `exit code ${failure.exitCode}`];
  return (
    <Notice tone={toneOf(phaseOf(job))} title={reason}>
      <Message text={(job.phase === "Suspended" && hold) || message} />
      {failure?.pod && <div class="muted">{origin.filter(Boolean).join(" · ")}</div>}
      {failure?.logTail && (
        <div class="tail">
          <pre>{failure.logTail.trimEnd()}</pre>
        </div>
      )}
    </Notice>
  );
}

function Figures({ job, object }: { job: Job; object?: JobObject }) {
  const { percent, step, totalSteps, estimatedCompletionTime } = job.progress ?? {};
  const steps = step ? `step ${count(step)}${totalSteps ? ` of ${count(totalSteps)}` : ""}` : "";
  const left =
    job.phase === "Running" && estimatedCompletionTime && `about ${between(undefined, estimatedCompletionTime)} left`;
  const disruptions = object?.status?.disruptions;
  const { minLearners } = object?.spec ?? {};
  const sizes = [
    minLearners && `elastic, ${minLearners} to ${job.learners}`,
    object?.status?.spares && `spares ready ${object.status.spares}`,
  ];
  const { requested = 0, held = 0, queued, types = [] } = job.gpus ?? {};
  const gpus = [
    types.flatMap((type) => type.name ?? []).join(", "),
    held > 0 && held !== requested && `${held} held`,
    queued && `${queued} queued`,
  ];
  return (
    <dl class="card figures">
      <Figure label="Progress" note={percent !== undefined && steps}>
        {percent === undefined ? steps || "–" : `${percent}%`}
      </Figure>
      <Figure label={job.completed ? "Took" : "Since it started"} note={left}>
        {job.started ? between(job.started, job.completed) : "–"}
      </Figure>
      <Figure label="Learners" note={sizes.filter(Boolean).join(" · ")}>
        {job.learnersUp ?? `0/${job.learners ?? 1}`}
      </Figure>
      <Figure label="GPUs" note={gpus.filter(Boolean).join(" · ")}>
        {requested || "–"}
      </Figure>
      <Figure label="Restarts" note={disruptions ? `and ${counted(disruptions, "disruption")}` : ""}>
        {job.restarts ?? 0}
      </Figure>
    </dl>
  );
}

function Origin({ cluster, job, object }: { cluster: Cluster; job: Job; object?: JobObject }) {
  const sweep = sweepNameOf(job);
  if (sweep) return <a href={sweepAddress({ ...job, name: sweep })}>Trial of {sweep}</a>;
  const name = object?.metadata.annotations?.["ffdl.dev/rerun-of"];
  const old = findRow(cluster.jobs, job.namespace, name);
  return (
    <>
      {job.description ?? `Submitted ${moment(job.created)}`}
      {name && " · Rerun of "}
      {old && old.created <= job.created ? <a href={jobAddress(old)}>{name}</a> : name}
    </>
  );
}

export function JobPage({ cluster, job, query }: { cluster: Cluster; job: Job; query: URLSearchParams }) {
  const { object, failure } = useJobObject(job);
  const learners = learnersOf(job, object);
  const choose = (key: string, label: string, usual: Learner) => {
    const learner = learners.find((each) => each === query.get(key)) ?? usual;
    const options = learners.map((each): [string, string] => [each, learnerName(each)]);
    const chooser = learners.length > 1 && (
      <Choice label={label} value={learner} options={options} onChange={(each) => setQuery(key, each)} />
    );
    return { job, learner, chooser };
  };
  const hasFailed = job.phase === "Failed";
  const ofLog = choose("of", "Log of", (hasFailed && job.failedLearner) || FIRST_LEARNER);
  const log = <LogView key={ofLog.learner} {...ofLog} />;
  const metrics = <Metrics key="metrics" {...choose("metricsOf", "Metrics of", speakerOf(job))} />;
  const timeline = <Timeline goodput={object?.status?.goodput} />;
  const hold = sweepHoldOn(cluster, job);
  return (
    <div class="page">
      <Heading
        title={job.name}
        badge={<Phase phase={phaseOf(job)} />}
        note={<Origin cluster={cluster} job={job} object={object} />}
      >
        {object && <RerunButton job={job} checkpoint={object.status?.checkpoint} />}
        {job.results && <DownloadButton job={job} />}
        <Actions kind="TrainingJob" targets={[{ ...job, hold }]} onDeleted={() => go("#/")} />
      </Heading>
      {failure && (
        <Notice tone="waiting" title="Cannot read the job's details.">
          {failure}
        </Notice>
      )}
      <Cause job={job} object={object} hold={hold} />
      {object?.status?.warnings?.map(({ reason, message }) => (
        <Notice key={reason} tone="waiting" title={reason}>
          <Message text={message} />
        </Notice>
      ))}
      <Figures job={job} object={object} />
      {!hasFailed && timeline}
      <div class="columns">
        <div class="stack">
          {hasFailed ? [log, metrics] : [metrics, log]}
          <Stacks job={job} object={object} />
          {hasFailed && timeline}
        </div>
        <div class="stack">
          <Parameters trial={trialOf(cluster, job).trial} />
          <Learners cluster={cluster} job={job} object={object} />
          <Attempts object={object} />
          <Checkpoints job={job} latest={object?.status?.checkpoint} />
          <Details job={job} object={object} />
        </div>
      </div>
    </div>
  );
}

/** What the namespace's results claim keeps of a job, which may be gone. */
export function StoredJobPage({ namespace, id }: { namespace: string; id: string }) {
  const job: Job = { uid: `${namespace}/${id}`, namespace, name: id, created: "", version: "", phase: "Completed" };
  return (
    <div class="page">
      <Heading title={id} note="The stored results of this training ID">
        <DownloadButton job={job} />
      </Heading>
      <div class="stack">
        <Metrics job={job} learner={FIRST_LEARNER} />
        <LogView job={job} learner={FIRST_LEARNER} />
      </div>
    </div>
  );
}
