// Metric histories, from `kubectl ffdl metrics`.
import { useEffect, useReducer } from "preact/hooks";
import { finite } from "./format";
import { isOver, type Job, type Learner } from "./model";
import { messageOf, subprocessOutput, warningsIn } from "./server";

const PARALLEL_FETCHES = 4;
const REFETCH_INTERVAL = 10_000;
const REST_FACTOR = 4; // a long history is read again less often
const KEPT_HISTORIES = 100;
const LEAST_ON_LOG_SCALE = 1e-20; // from 1e-22 down, uPlot never ends its list of ticks

interface Point {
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
}

const entries = new Map<string, Entry>();
let fetchCount = 0;

function entryOf(job: Job, { role, learner }: Learner): Entry {
  const key = `${job.uid}/${role}/${learner}`;
  const entry = entries.get(key) ?? { askedAt: 0, took: 0 };
  entries.delete(key); // so that the first is the one least recently used
  entries.set(key, entry);
  if (entries.size > KEPT_HISTORIES) entries.delete(entries.keys().next().value ?? "");
  return entry;
}

const stateOf = (job: Job) => JSON.stringify([job.phase, job.attempt, job.progress?.step, job.metrics]);

// A job that is not running is read from its store, which may take a pod; so it is read only when it changes.
function isDue(job: Job, entry: Entry): boolean {
  if (document.hidden || entry.isLoading || !(job.attempt || isOver(job.phase))) return false;
  const hasChanged = entry.state !== stateOf(job);
  if (job.phase !== "Running" || !entry.state) return hasChanged;
  const waited = Date.now() - entry.askedAt;
  return (hasChanged || waited > REFETCH_INTERVAL) && waited > REST_FACTOR * entry.took;
}

async function load(job: Job, learner: Learner, entry: Entry): Promise<void> {
  Object.assign(entry, { state: stateOf(job), askedAt: Date.now(), isLoading: true });
  fetchCount++;
  try {
    const target = { namespace: job.namespace, name: job.name, ...learner };
    const { output, notes } = await subprocessOutput("metrics", target);
    const { series, complete }: { series: Series[]; complete: boolean } = JSON.parse(output);
    Object.assign(entry, {
      series,
      shortfall: complete || series.length === 0 ? undefined : notes,
      warnings: warningsIn(notes),
      failure: undefined,
    });
  } catch (error) {
    entry.failure = messageOf(error);
  }
  Object.assign(entry, { isLoading: false, took: Date.now() - entry.askedAt });
  fetchCount--;
}

export function useHistories(jobs: readonly Job[], learner: Learner) {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const pairs = jobs.map((job) => ({ job, entry: entryOf(job, learner) }));
  useEffect(() => {
    for (const { job, entry } of pairs.toSorted((a, b) => a.entry.askedAt - b.entry.askedAt))
      if (fetchCount < PARALLEL_FETCHES && isDue(job, entry)) void load(job, learner, entry).then(() => redraw());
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

export interface ChartSettings {
  axis: "step" | "time";
  isLogarithmic: boolean;
  isSmooth: boolean;
}

export type Curve = [x: number[], y: (number | null)[]];

/** After a restart from a checkpoint, steps are done again, and the later values replace the earlier. */
export function curveOf({ points }: Series, { axis, isLogarithmic, isSmooth }: ChartSettings): Curve {
  const [xs, ys]: Curve = [[], []];
  const start = Date.parse(points[0]?.time ?? "");
  // TensorBoard's writers put 0 where they are given no step.
  const hasSteps = points.some(({ step }) => step !== undefined && (step !== points[0]?.step || points.length === 1));
  const weight = isSmooth ? Math.min(2.5 / Math.sqrt(points.length), 0.5) : 1;
  let average: number | undefined;
  for (const [index, point] of points.entries()) {
    const x = finite(
      axis === "time" ? (Date.parse(point.time ?? "") - start) / 1000 : hasSteps ? point.step : index + 1,
    );
    if (x === undefined) continue;
    while ((xs.at(-1) ?? -Infinity) >= x) {
      xs.pop();
      ys.pop();
    }
    const value = finite(point.value);
    average = value === undefined || average === undefined || !isSmooth ? value : average + weight * (value - average);
    xs.push(x);
    ys.push(average === undefined || (isLogarithmic && average < LEAST_ON_LOG_SCALE) ? null : average);
  }
  return [xs, ys];
}

export const lastValueOf = (series?: Series) => series?.points.at(-1)?.value as number | string | undefined;
