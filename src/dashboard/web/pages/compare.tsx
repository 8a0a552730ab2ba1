import { useState } from "preact/hooks";
import { type Cluster, findRow } from "../data/cluster";
import { counted, finite, short } from "../data/format";
import { lastValueOf } from "../data/metrics";
import type { Job } from "../data/model";
import { setQuery } from "../data/route";
import { Card, Empty, Heading, Notice, Unread } from "../parts/basics";
import { Swatch } from "../parts/chart";
import { COMPARED_LIMIT, useComparison } from "../parts/comparison";
import { type Column, Grid } from "../parts/grid";
import { jobIdentity, nameColumn, phaseColumn, progressColumn } from "../parts/job_columns";

export function ComparePage({ cluster, query }: { cluster: Cluster; query: URLSearchParams }) {
  const names = [...new Set(query.get("jobs")?.split(",").filter(Boolean))].slice(0, COMPARED_LIMIT);
  const find = (name: string) => findRow(cluster.jobs, ...(name.split("/") as [string, string]));
  const jobs = names.flatMap((name) => find(name) ?? []);
  const missing = names.filter((name) => !find(name));
  const [highlight, setHighlight] = useState<Job>();
  const onMetric = (metric: string) => setQuery("metric", metric);
  const { card, drawn, valuesOf } = useComparison({ jobs, metric: query.get("metric") ?? "", onMetric, highlight });
  if (!cluster.jobs.synced) return <Unread table={cluster.jobs} noun="jobs" />;
  if (jobs.length === 0)
    return (
      <Empty title="Nothing to compare">
        <a href="#/">Select some jobs</a>
      </Empty>
    );

  const stepOf = (job: Job) => job.progress?.step;
  const lastOf = (job: Job) => lastValueOf(drawn.get(job.uid));
  const extreme = (title: string, pick: (...values: number[]) => number): Column<Job> => {
    const order = (job: Job) => finite(pick(...valuesOf(job)));
    return { title, width: 120, isNumeric: true, order, cell: (job) => short(order(job)) };
  };
  const columns: Column<Job>[] = [
    { title: "Line", width: 64, cell: (job) => drawn.get(job.uid) && <Swatch index={jobs.indexOf(job)} /> },
    { ...nameColumn(cluster.allNamespaces), width: undefined },
    phaseColumn,
    progressColumn,
    {
      title: "Last",
      width: 120,
      isNumeric: true,
      order: (job) => finite(lastOf(job)),
      cell: (job) => <b>{short(lastOf(job))}</b>,
    },
    extreme("Least", Math.min),
    extreme("Greatest", Math.max),
    { title: "Step", width: 120, isNumeric: true, order: stepOf, cell: (job) => stepOf(job)?.toLocaleString("en") },
  ];
  return (
    <div class="page">
      <Heading title={`Compare ${counted(jobs.length, "job")}`} />
      {missing.length > 0 && (
        <Notice tone="waiting" title="No longer there:">
          {missing.join(", ")}
        </Notice>
      )}
      {card}
      <Card title="Jobs">
        <Grid
          label="Compared jobs"
          items={jobs}
          columns={columns}
          order={{ by: "Name" }}
          onPoint={setHighlight}
          {...jobIdentity}
        />
      </Card>
    </div>
  );
}
