// Metric histories, from `kubectl ffdl metrics`.
import { useEffect, useReducer } from "preact/hooks";
import { FIRST_LEARNER, isOver, type Job, type Learner, learnerArguments } from "./model";
import { messageOf, retryDelay, subprocessOutput } from "./server";
import { commandWords, warningsIn } from "./wording";

const PARALLEL_FETCHES = 4;
const REFETCH_INTERVAL = 10_000;
const REST_FACTOR = 4; // a long history is read again less often
const KEPT_HISTORIES = 100;

export interface Point {
  attempt?: number;
  step?: number;
  time?: string;
  value: unknown;
}

export interface Series {
  name: string;
  points: Point[];
}

export interface History {
  series?: Series[];
  /** Why only the latest values were to be had, if so. */
  shortfall?: string;
  warnings?: string;
  failure?: string;
}

interface Entry extends History {
  /** Of the job, when its history was last asked for. */
  state?: string;
  askedAt: number;
  took: number;
  isLoading?: boolean;
  failures: number;
  retryAt?: number;
}

const entries = new Map<string, Entry>();
let fetchCount = 0;

export const speakerOf = (job: Job) => job.metricsFrom ?? FIRST_LEARNER;

function entryOf(job: Job, learner: Learner): Entry {
  const key = `${job.uid}/${learner}`;
  const entry = entries.get(key) ?? { askedAt: 0, took: 0, failures: 0 };
  entries.delete(key); // so that the first is the one least recently used
  entries.set(key, entry);
  if (entries.size > KEPT_HISTORIES) entries.delete(entries.keys().next().value ?? "");
  return entry;
}

const stateOf = (job: Job) => JSON.stringify([job.phase, job.attempt, job.progress?.step, job.metrics]);

// A job that is not running is read from its store, which may take a pod; so it is read only when it changes.
function isDue(job: Job, entry: Entry): boolean {
  if (document.hidden || entry.isLoading || !(job.attempt || isOver(job.phase))) return false;
  const hasChanged = entry.state !== stateOf(job) || Date.now() >= (entry.retryAt ?? Infinity);
  if (job.phase !== "Running" || !entry.state) return hasChanged;
  const waited = Date.now() - entry.askedAt;
  return (hasChanged || waited > REFETCH_INTERVAL) && waited > REST_FACTOR * entry.took;
}

async function load(job: Job, learner: Learner, entry: Entry): Promise<void> {
  Object.assign(entry, { state: stateOf(job), askedAt: Date.now(), isLoading: true, retryAt: undefined });
  fetchCount++;
  try {
    const target = { namespace: job.namespace, name: job.name, ...learnerArguments(learner) };
    const { output, notes } = await subprocessOutput("metrics", target);
    const { series, complete }: { series: Series[]; complete: boolean } = JSON.parse(output);
    Object.assign(entry, {
      series,
      shortfall: complete || series.length === 0 ? undefined : commandWords(notes),
      warnings: warningsIn(notes),
      failure: undefined,
      failures: 0,
    });
  } catch (error) {
    entry.failure = messageOf(error);
    entry.retryAt = Date.now() + retryDelay(error, ++entry.failures);
  }
  Object.assign(entry, { isLoading: false, took: Date.now() - entry.askedAt });
  fetchCount--;
}

/** With no learner, of the one that speaks for each job. */
export function useHistories(jobs: readonly Job[], chosen?: Learner) {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const pairs = jobs.map((job) => ({ job, entry: entryOf(job, chosen ?? speakerOf(job)) }));
  useEffect(() => {
    for (const { job, entry } of pairs.toSorted((a, b) => a.entry.askedAt - b.entry.askedAt))
      if (fetchCount < PARALLEL_FETCHES && isDue(job, entry))
        void load(job, chosen ?? speakerOf(job), entry).then(() => redraw());
  });
  const retry = () => {
    for (const { entry } of pairs)
      if (entry.failure || entry.shortfall)
        Object.assign(entry, { state: undefined, failure: undefined, shortfall: undefined });
    redraw();
  };
  const isLoading = pairs.some(({ job, entry }) => !entry.series && (entry.isLoading || isDue(job, entry)));
  return { histories: pairs.map(({ entry }): History => entry), isLoading, retry };
}

export const lastValueOf = (series?: Series) => series?.points.at(-1)?.value as number | string | undefined;

/** For a job that ended with no store there is no more to be had, so that is no fault. */
export function shortfallOf(job: Job, { shortfall }: History = {}): { shortfall?: string; remark?: string } {
  if (!shortfall || job.results || !isOver(job.phase)) return { shortfall };
  return { remark: "A job that stores no files keeps up to 40 points of up to 6 metrics." };
}
