// The rows that src/dashboard/cluster.c cuts from Kubernetes objects, and what follows from them.

export type Kind = "TrainingJob" | "TrainingSweep";
type Texts = Record<string, string>;

export interface Row {
  uid: string;
  name: string;
  namespace: string;
  created: string;
  deleted?: string;
  labels?: Texts;
}

/** Zeros are left out. */
export interface GpuCounts {
  held?: number;
  queued?: number;
}

export interface Job extends Row {
  version: string;
  owners?: { kind: string; name: string }[];
  description?: string;
  learners?: number;
  roles?: { name: string; replicas?: number }[];
  namedQueue?: string;
  queue?: string;
  gpus?: GpuCounts & { requested?: number; types?: (GpuCounts & { name?: string })[] };
  suspend?: boolean;
  phase?: string;
  reason?: string;
  message?: string;
  /** The reasons of its warnings, joined by commas. */
  warningSummary?: string;
  learnersUp?: string;
  attempt?: number;
  restarts?: number;
  progress?: { percent?: number; step?: number; totalSteps?: number; estimatedCompletionTime?: string };
  metrics?: Texts;
  metricsFrom?: Learner;
  failedLearner?: Learner;
  results?: string;
  started?: string;
  completed?: string;
}

export interface Cause {
  reason?: string;
  message?: string;
  pod?: string;
  node?: string;
}

export interface Attempt extends Cause {
  number: number;
  startTime?: string;
  endTime?: string;
  restoredGeneration?: number;
  learners?: number;
  /** Of the pods that hold the ranks, in their order: "0,4,2-3". Absent where each pod holds its own. */
  ordinals?: string;
}

export interface Generation {
  generation: number;
  time?: string;
  step?: number;
  bytes?: number;
}

export interface Goodput {
  summary?: string;
  gpuSeconds?: number;
  seconds?: Record<string, number>;
  updateTime?: string;
  /** The latest periods; the last ends at updateTime. */
  timeline?: { state: string; seconds: number }[];
}

/** The whole object, which is fetched only for the job's own page. */
export interface JobObject {
  metadata: { annotations?: Texts };
  spec: {
    resources?: { cpu?: string | number; memory?: string | number };
    minLearners?: number;
    spares?: number;
    image?: string;
    framework?: { name: string; version?: string };
    script?: string;
    command?: string[];
    args?: string[];
  };
  status?: {
    disruptions?: number;
    failure?: Cause & { exitCode?: number; logTail?: string };
    attempts?: Attempt[];
    spares?: string;
    checkpoint?: Generation;
    avoidedNodes?: { name: string; reason?: string }[];
    goodput?: Goodput;
    warnings?: Cause[];
  };
}

export interface Trial {
  trial: number;
  job: string;
  uid?: string;
  state?: string;
  reason?: string;
  parameters?: Texts;
  step?: number;
  value?: string;
}

export interface Sweep extends Row {
  objective: { metric: string; direction: "Minimize" | "Maximize" };
  suspend?: boolean;
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    counts?: { total?: number; active?: number; completed?: number; stopped?: number; failed?: number };
    best?: { trial: number; job: string; value: string; parameters?: Texts; resultsLocation?: string };
    trials?: Trial[];
  };
}

export interface Pod extends Row {
  node?: string;
  phase?: string;
  containers?: { restartCount: number; state?: Record<string, { reason?: string }> }[];
}

/** As its folder is named: "learner-3", or a role and a number from 1. */
export type Learner = string;

export const FIRST_LEARNER: Learner = "learner-1";
export const learnerName = (learner: Learner) => learner.replace(/-(?=\d+$)/, " ");

/** As the server's calls take it. */
export function learnerArguments(learner: Learner): { role: string; learner: number } {
  const dash = learner.lastIndexOf("-");
  return { role: learner.slice(0, dash), learner: Number(learner.slice(dash + 1)) };
}

/** All that have run or may yet. An elastic job may have had more than it now asks for. */
export function learnersOf(job: Job, object?: JobObject): Learner[] {
  const sizes = (object?.status?.attempts ?? []).map((attempt) => attempt.learners ?? 0);
  const groups = [{ name: "learner", replicas: Math.max(job.learners ?? 1, ...sizes) }, ...(job.roles ?? [])];
  return groups.flatMap(({ name, replicas = 1 }) =>
    Array.from({ length: replicas }, (_, rank) => `${name}-${rank + 1}`),
  );
}

export const phaseOf = (job: Job) => (job.deleted ? "Deleting" : (job.phase ?? "New"));
export const sweepPhaseOf = (sweep: Sweep) => (sweep.deleted ? "Deleting" : (sweep.status?.phase ?? "New"));
export const isOver = (phase?: string) => phase === "Completed" || phase === "Failed";
export const sweepNameOf = (job: Job) => job.owners?.find((owner) => owner.kind === "TrainingSweep")?.name;
export const queueOf = (job: Job) => job.queue ?? job.namedQueue;
export const roleOf = (pod: Pod) => pod.labels?.["ffdl.dev/role"] ?? "";

export const TONES = ["running", "waiting", "suspended", "completed", "failed"] as const;
export type Tone = (typeof TONES)[number];

const TONE_OF: Record<string, Tone> = {
  Downloading: "running",
  Running: "running",
  Restarting: "running",
  Storing: "running",
  Active: "running",
  Suspended: "suspended",
  Stopping: "suspended",
  Stopped: "suspended",
  Deleting: "suspended",
  Completed: "completed",
  Failed: "failed",
};

export const toneOf = (phase: string): Tone => TONE_OF[phase] ?? "waiting";

export function causeOf(job: Job): { reason?: string; message?: string } {
  if (job.phase) return job;
  return { message: "The operator has not seen this job yet. If this lasts, check that it runs." };
}

export function sum<Item>(items: readonly Item[], amount: (item: Item) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}

export function groupBy<Item>(items: readonly Item[], key: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(key(item));
    if (group) group.push(item);
    else groups.set(key(item), [item]);
  }
  return groups;
}
