import { useState } from "preact/hooks";
import { type Cluster, sweepHoldOn } from "../data/cluster";
import { capital, count, counted } from "../data/format";
import { groupBy, type Job, phaseOf, queueOf, sum, sweepNameOf, TONES, toneOf } from "../data/model";
import { compareAddress, go, setQuery } from "../data/route";
import { Actions } from "../parts/actions";
import { Choice, Empty, Heading, Search, Unread } from "../parts/basics";
import { COMPARED_LIMIT } from "../parts/comparison";
import { Grid } from "../parts/grid";
import {
  ageColumn,
  causeColumn,
  jobIdentity,
  nameColumn,
  phaseColumn,
  progressColumn,
  sizeColumns,
} from "../parts/job_columns";

function searchedText(job: Job): string {
  const labels = Object.entries(job.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  const { name, namespace, description, reason, warningSummary } = job;
  return [name, namespace, description, phaseOf(job), reason, warningSummary, queueOf(job), sweepNameOf(job), ...labels]
    .join(" ")
    .toLowerCase();
}

const FILTERS = { namespace: (job: Job) => job.namespace, queue: queueOf };

function matches(job: Job, query: URLSearchParams): boolean {
  const has = (key: keyof typeof FILTERS) => !query.get(key) || query.get(key) === FILTERS[key](job);
  const words = query.get("q")?.toLowerCase().match(/\S+/g);
  const text = words ? searchedText(job) : "";
  return has("namespace") && has("queue") && (words ?? []).every((word) => text.includes(word));
}

/** Shown only where there is something to choose. */
function Filter({ name, jobs, query }: { name: keyof typeof FILTERS; jobs: Job[]; query: URLSearchParams }) {
  const chosen = query.get(name) ?? "";
  const values = new Set(jobs.map((job) => FILTERS[name](job) ?? ""));
  if (values.size < 2 && !chosen) return null;
  const options = [...values.add(chosen).add("")]
    .sort()
    .map((value): [string, string] => [value, value || `All ${name}s`]);
  return <Choice label={capital(name)} value={chosen} options={options} onChange={(value) => setQuery(name, value)} />;
}

function Tiles({ cluster, jobs, chosen }: { cluster: Cluster; jobs: Job[]; chosen: string | null }) {
  const byTone = groupBy(jobs, (job) => toneOf(phaseOf(job)));
  return (
    <div class="tiles">
      {TONES.map((tone) => (
        <button
          key={tone}
          type="button"
          class={`tile ${tone}`}
          aria-pressed={tone === chosen}
          onClick={() => setQuery("phase", tone === chosen ? "" : tone)}
        >
          <span>{capital(tone)}</span> <strong>{count(byTone.get(tone)?.length ?? 0)}</strong>
        </button>
      ))}
      <a class="tile" href="#/gpus">
        <span>GPUs</span>{" "}
        <div>
          <strong>{count(sum(cluster.jobs.rows, (job) => job.gpus?.held ?? 0))}</strong> <small>held</small>{" "}
          <strong>{count(sum(cluster.jobs.rows, (job) => job.gpus?.queued ?? 0))}</strong> <small>queued</small>
        </div>
      </a>
    </div>
  );
}

export function JobsPage({
  cluster,
  query,
  onSubmit,
}: {
  cluster: Cluster;
  query: URLSearchParams;
  onSubmit: () => void;
}) {
  const [keys, setKeys] = useState<ReadonlySet<string>>(new Set());
  const all = cluster.jobs.rows;
  const tone = query.get("phase");
  const found = all.filter((job) => matches(job, query));
  const shown = found.filter((job) => !tone || toneOf(phaseOf(job)) === tone);
  // A job that a filter hides is never acted on.
  const selected = shown.filter((job) => keys.has(job.uid));
  const canCompare = selected.length >= 2 && selected.length <= COMPARED_LIMIT;
  const scope = cluster.allNamespaces ? "this cluster" : `the namespace ${cluster.namespace}`;
  const empty =
    all.length > 0 ? (
      <Empty title="No job matches">
        <button type="button" onClick={() => go("#/")}>
          Clear the filters
        </button>
      </Empty>
    ) : (
      <Empty title="No jobs yet">
        <p>Jobs in {scope} appear here as soon as they are submitted, from this page or from anywhere else.</p>
        <button type="button" class="solid" onClick={onSubmit}>
          Submit the first job
        </button>
      </Empty>
    );
  if (!cluster.jobs.synced) return <Unread table={cluster.jobs} noun="jobs" />;
  return (
    <div class="page filled">
      <div class="unseen">
        <Heading title="Jobs" />
      </div>
      <Tiles cluster={cluster} jobs={found} chosen={tone} />
      <section class="card">
        <header>
          <div class="row">
            <Search label="Filter jobs" value={query.get("q") ?? ""} onInput={(text) => setQuery("q", text)} />
            <Filter name="namespace" jobs={all} query={query} />
            <Filter name="queue" jobs={all} query={query} />
            <output class="muted">
              {shown.length < all.length && `${count(shown.length)} of `}
              {counted(all.length, "job")}
            </output>
          </div>
          {selected.length > 0 && (
            <div class="row">
              <b>{count(selected.length)} selected</b>
              <button
                type="button"
                disabled={!canCompare}
                title={`Takes from 2 to ${COMPARED_LIMIT} jobs`}
                onClick={() => go(compareAddress(selected))}
              >
                Compare
              </button>
              <Actions
                kind="TrainingJob"
                targets={selected.map((job) => ({ ...job, hold: sweepHoldOn(cluster, job) }))}
                onDeleted={() => setKeys(new Set())}
              />
            </div>
          )}
        </header>
        <Grid<Job>
          label="Jobs"
          items={shown}
          columns={[
            nameColumn(cluster.allNamespaces),
            phaseColumn,
            progressColumn,
            causeColumn,
            ...sizeColumns,
            ageColumn,
          ]}
          order={{ by: "Age" }}
          selection={{ keys, set: setKeys }}
          empty={empty}
          {...jobIdentity}
        />
      </section>
    </div>
  );
}
