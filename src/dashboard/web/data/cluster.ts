// The page's copy of the jobs, sweeps and pods, kept up to date.
import { useEffect, useState } from "preact/hooks";
import { groupBy, type Job, type Pod, type Row, type Sweep, sweepNameOf } from "./model";
import { CallError, call, messageOf, sleep } from "./server";

const POLL_INTERVAL = 500;

interface Changes<Item> {
  revision: number;
  synced: boolean;
  trouble: string;
  reset: boolean;
  rows: Item[];
  gone: string[];
}

export interface Table<Item> {
  revision: number;
  synced: boolean;
  trouble: string;
  /** The same array for as long as nothing changes. */
  rows: Item[];
}

interface Scope {
  server: string;
  namespace: string;
  allNamespaces: boolean;
}

export interface Cluster extends Scope {
  jobs: Table<Job>;
  sweeps: Table<Sweep>;
  pods: Table<Pod>;
  podsByJob: Map<string, Pod[]>;
}

function apply<Item extends Row>(changes: Changes<Item>, old?: Table<Item>): Table<Item> {
  const { revision, synced, trouble } = changes;
  if (changes.reset || !old) return { revision, synced, trouble, rows: changes.rows };
  if (revision === old.revision) return { ...old, synced, trouble };
  const stale = new Set([...changes.gone, ...changes.rows.map((row) => row.uid)]);
  return { revision, synced, trouble, rows: [...old.rows.filter((row) => !stale.has(row.uid)), ...changes.rows] };
}

async function fetchCluster(old?: Cluster): Promise<Cluster> {
  const since = { jobs: old?.jobs.revision, sweeps: old?.sweeps.revision, pods: old?.pods.revision };
  const reply = await call<Scope & { jobs: Changes<Job>; sweeps: Changes<Sweep>; pods: Changes<Pod> }>(
    "changes",
    since,
  );
  const [jobs, pods] = [apply(reply.jobs, old?.jobs), apply(reply.pods, old?.pods)];
  const podsByJob = groupBy(pods.rows, (pod) => pod.labels?.["ffdl.dev/job-uid"] ?? "");
  return { ...reply, jobs, pods, sweeps: apply(reply.sweeps, old?.sweeps), podsByJob };
}

/** Gives the last state that was seen, and why there is no newer one. */
export function useCluster(): { cluster?: Cluster; failure?: CallError } {
  const [state, setState] = useState<{ cluster?: Cluster; failure?: CallError }>({});
  useEffect(() => {
    void (async () => {
      for (let known: Cluster | undefined; ; await sleep(POLL_INTERVAL)) {
        try {
          known = await fetchCluster(known);
          setState({ cluster: known });
        } catch (error) {
          known = undefined; // whoever answers next may be another process, with other revisions
          const failure = error instanceof CallError ? error : new CallError(0, messageOf(error));
          setState(({ cluster }) => ({ cluster, failure }));
        }
      }
    })();
  }, []);
  return state;
}

export function findRow<Item extends Row>(table: Table<Item>, namespace?: string, name?: string): Item | undefined {
  return table.rows.find((row) => row.name === name && row.namespace === namespace);
}

export function trialOf(cluster: Cluster, job: Job) {
  const sweep = findRow(cluster.sweeps, job.namespace, sweepNameOf(job));
  return { sweep, trial: sweep?.status?.trials?.find((trial) => trial.job === job.name) };
}

/** Why its sweep would suspend it again at once, if so. */
export function sweepHoldOn(cluster: Cluster, job: Job): string | undefined {
  const { sweep, trial } = trialOf(cluster, job);
  if (trial?.state === "Stopping") return "Its sweep is stopping it early.";
  const isHeld = sweep ? sweep.suspend && trial?.state !== "Stopped" : job.labels?.["ffdl.dev/sweep-paused"];
  return isHeld ? "Its sweep is suspended. Resume the sweep to go on." : undefined;
}
