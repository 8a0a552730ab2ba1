import type { Cluster } from "../data/cluster";
import { count, counted } from "../data/format";
import { type GpuCounts, groupBy, type Job, queueOf, sum } from "../data/model";
import { Card, Empty, Figure, Heading, Unread } from "../parts/basics";
import { type Column, Grid } from "../parts/grid";
import { ageColumn, causeColumn, jobIdentity, nameColumn, phaseColumn } from "../parts/job_columns";

type Amount = keyof GpuCounts;
type Claim = GpuCounts & { job: Job; name?: string };

const total = (claims: Claim[], amount: Amount) => sum(claims, (claim) => claim[amount] ?? 0);
const amountOf = (job: Job, amount: Amount) => job.gpus?.[amount] ?? 0;

function Shares({ title, claims, by }: { title: string; claims: Claim[]; by: (claim: Claim) => string }) {
  const shares = [...groupBy(claims, by)].map(([name, group]) => ({
    name,
    held: total(group, "held"),
    queued: total(group, "queued"),
  }));
  shares.sort((a, b) => b.held - a.held || a.name.localeCompare(b.name));
  const most = Math.max(...shares.map(({ held, queued }) => held + queued));
  const width = (gpus: number) => ({ width: `${(100 * gpus) / most}%` });
  return (
    <Card title={title}>
      <ul class="entries">
        {shares.map(({ name, held, queued }) => (
          <li key={name}>
            <b>{name}</b>{" "}
            <span class="muted">
              {count(held)} held, {count(queued)} queued
            </span>
            <div class="share">
              <i class="running" style={width(held)} />
              <i class="waiting" style={width(queued)} />
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function GpusPage({ cluster }: { cluster: Cluster }) {
  if (!cluster.jobs.synced) return <Unread table={cluster.jobs} noun="jobs" />;
  const jobs = cluster.jobs.rows.filter(({ gpus }) => gpus?.held || gpus?.queued);
  const claims = jobs
    .flatMap((job) => (job.gpus?.types ?? []).map((type) => ({ ...type, job })))
    .filter((claim) => claim.held || claim.queued);
  const amountColumn = (title: string, amount: Amount): Column<Job> => ({
    title,
    width: 90,
    isNumeric: true,
    order: (job) => amountOf(job, amount),
    cell: (job) => amountOf(job, amount) || <span class="muted">–</span>,
  });
  const figure = (label: string, amount: Amount) => (
    <Figure label={label} note={`by ${counted(jobs.filter((job) => amountOf(job, amount) > 0).length, "job")}`}>
      {count(total(claims, amount))}
    </Figure>
  );
  const columns = [
    nameColumn(cluster.allNamespaces),
    phaseColumn,
    causeColumn,
    amountColumn("Held", "held"),
    amountColumn("Queued", "queued"),
    ageColumn,
  ];
  return (
    <div class="page">
      <Heading
        title="GPUs"
        note="A GPU is held while its pod is on a node, and queued while its job waits for room in a queue or on a node."
      />
      <dl class="card figures">
        {figure("Held", "held")}
        {figure("Queued", "queued")}
      </dl>
      {claims.length === 0 ? (
        <Empty title="No job holds or waits for a GPU" />
      ) : (
        <>
          <div class="beside">
            <Shares title="By type" claims={claims} by={(claim) => claim.name ?? "no type known"} />
            <Shares title="By queue" claims={claims} by={(claim) => queueOf(claim.job) ?? "in no queue"} />
            {cluster.allNamespaces && (
              <Shares title="By namespace" claims={claims} by={(claim) => claim.job.namespace} />
            )}
          </div>
          <Card title="Jobs">
            <Grid<Job>
              label="Jobs with GPUs"
              items={jobs}
              columns={columns}
              order={{ by: "Held", isDescending: true }}
              {...jobIdentity}
            />
          </Card>
        </>
      )}
    </div>
  );
}
