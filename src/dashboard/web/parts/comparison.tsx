// One metric of several jobs, on one chart.
import { curveOf } from "../data/curve";
import { counted } from "../data/format";
import { shortfallOf, useHistories } from "../data/metrics";
import { groupBy, type Job } from "../data/model";
import { Card, Choice, Empty, Failure } from "./basics";
import { Chart, Remarks, useChartSettings } from "./chart";

export const COMPARED_LIMIT = 24;

interface ComparisonProps {
  /** A job's position gives it its colour. */
  jobs: Job[];
  metric?: string;
  onMetric: (metric: string) => void;
  highlight?: Job;
  /** If there are any, only the jobs with these UIDs are drawn. */
  only?: ReadonlySet<string>;
}

/** The card, and the series and the values that it draws of each job. */
export function useComparison({ jobs, metric: wanted, onMetric, highlight, only }: ComparisonProps) {
  const { histories, isLoading, retry } = useHistories(jobs);
  const { settings, controls } = useChartSettings();
  const byName = groupBy(
    histories.flatMap(({ series = [] }) => series),
    ({ name }) => name,
  );
  const names = [...byName.keys()].sort();
  // Unless one is chosen: the metric that most jobs have, and of equals the loss.
  const appeal = (name: string) => (byName.get(name)?.length ?? 0) + (name === "loss" ? 0.5 : 0);
  const metric = wanted || (names.toSorted((a, b) => appeal(b) - appeal(a))[0] ?? "");
  const drawn = new Map(
    jobs.map((job, index) => [job.uid, histories[index]?.series?.find(({ name }) => name === metric)]),
  );
  const spansNamespaces = jobs.some((job) => job.namespace !== jobs[0]?.namespace);
  const labelOf = (job: Job) => (spansNamespaces ? `${job.namespace}/${job.name}` : job.name);
  const lines = jobs.flatMap((job, index) => {
    const series = drawn.get(job.uid);
    return series && (!only?.size || only.has(job.uid)) ? [{ label: labelOf(job), index, series }] : [];
  });
  const failures = histories.flatMap(({ failure }) => failure ?? []);
  const partial = jobs.map((job, index) => shortfallOf(job, histories[index]));
  const shortfall = partial.find((each) => each.shortfall)?.shortfall;
  const options = [...new Set([...names, metric])].map((name): [string, string] => [name, name]);
  const tools = (
    <>
      {isLoading && lines.length > 0 && <span class="muted">Loading more…</span>}
      {controls}
      {metric && <Choice label="Metric" value={metric} options={options} onChange={onMetric} />}
    </>
  );
  const card = (
    <Card title={metric || "Metrics"} tools={tools}>
      {failures[0] && (
        <Failure
          title={`Cannot read the metrics of ${counted(failures.length, "job")}.`}
          message={failures[0]}
          retry={retry}
        />
      )}
      {shortfall && <Failure tone="waiting" message={shortfall} retry={retry} />}
      {lines.length > 0 ? (
        <div class="padded">
          <Chart
            label={`${metric} of ${counted(lines.length, "job")}`}
            lines={lines}
            settings={settings}
            height={300}
            highlight={highlight && labelOf(highlight)}
          />
        </div>
      ) : (
        <Empty title={isLoading ? "Loading metrics…" : `No job here has reported ${metric || "a metric"}`} />
      )}
      <Remarks
        drawn={lines.map((line) => line.series)}
        settings={settings}
        more={partial.find((each) => each.remark)?.remark}
      />
    </Card>
  );
  const valuesOf = (job: Job) => {
    const series = drawn.get(job.uid);
    return series ? curveOf(series, settings).values : [];
  };
  return { card, drawn, valuesOf };
}
