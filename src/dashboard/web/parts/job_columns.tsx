// Columns that several tables of jobs share.
import { age, moment, short } from "../data/format";
import { causeOf, type Job, phaseOf, sweepNameOf, TONES, toneOf } from "../data/model";
import { jobAddress } from "../data/route";
import { statusWords } from "../data/wording";
import { Message, Phase, Progress } from "./basics";
import { type Column, Name } from "./grid";

const METRICS_SHOWN = 3;
const POD_OF_LEARNER = /(?<=^The command of \S+ \d+) in pod \S+/; // left out, so that the cause fits

export const jobIdentity = { keyOf: (job: Job) => job.uid, nameOf: (job: Job) => job.name, addressOf: jobAddress };

export function nameColumn(showsNamespace: boolean): Column<Job> {
  const noteOf = (job: Job) => {
    const sweep = sweepNameOf(job);
    return [showsNamespace && job.namespace, sweep ? `trial of ${sweep}` : job.description].filter(Boolean).join(" · ");
  };
  return {
    title: "Name",
    width: 230,
    order: (job) => job.name,
    cell: (job) => <Name address={jobAddress(job)} name={job.name} note={noteOf(job)} />,
  };
}

export const phaseColumn: Column<Job> = {
  title: "Phase",
  width: 136,
  order: (job) => `${TONES.indexOf(toneOf(phaseOf(job)))} ${phaseOf(job)}`,
  cell: (job) => <Phase phase={phaseOf(job)} />,
};

export const progressColumn: Column<Job> = {
  title: "Progress",
  width: 136,
  order: (job) => job.progress?.percent,
  cell: (job) => <Progress {...job.progress} tone={toneOf(phaseOf(job))} />,
};

function CauseOrMetrics({ job }: { job: Job }) {
  const { reason, message } = causeOf(job);
  const metrics = Object.entries(job.metrics ?? {}).slice(0, METRICS_SHOWN);
  if (metrics.length === 0 || (reason && job.phase !== "Completed" && reason !== "Suspended"))
    return (
      <span title={statusWords(message)}>
        {reason && <b class={`reason ${toneOf(phaseOf(job))}`}>{reason}</b>}{" "}
        <span class="muted">
          <Message text={message?.replace(POD_OF_LEARNER, "")} />
        </span>
      </span>
    );
  return (
    <>
      {metrics.map(([name, value]) => (
        <span key={name} class="metric">
          <span class="muted">{name}</span> {short(value)}
        </span>
      ))}
    </>
  );
}

export const causeColumn: Column<Job> = {
  title: "Cause or latest metrics",
  wraps: true,
  cell: (job) => (
    <>
      {job.warningSummary && <b class="reason waiting">{job.warningSummary.replaceAll(",", ", ")} </b>}
      <CauseOrMetrics job={job} />
    </>
  ),
};

export const sizeColumns: Column<Job>[] = [
  {
    title: "Learners",
    width: 88,
    isNumeric: true,
    order: (job) => job.learners ?? 1,
    cell: (job) => job.learnersUp ?? `0/${job.learners ?? 1}`,
  },
  {
    title: "GPUs",
    width: 68,
    isNumeric: true,
    order: (job) => job.gpus?.requested,
    cell: (job) => job.gpus?.requested || <span class="muted">–</span>,
  },
];

export const ageColumn: Column<{ created: string }> = {
  title: "Age",
  width: 72,
  isNumeric: true,
  order: (row) => -Date.parse(row.created),
  cell: (row) => (
    <span class="muted" title={moment(row.created)}>
      {age(row.created)}
    </span>
  ),
};
