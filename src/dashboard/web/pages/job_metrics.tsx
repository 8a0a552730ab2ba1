// A chart for each of a learner's metrics.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count, short } from "../data/format";
import { lastValueOf, shortfallOf, useHistories } from "../data/metrics";
import { type Job, type Learner, learnerName } from "../data/model";
import { Card, Empty, Failure, Notice } from "../parts/basics";
import { Chart, COLOR_COUNT, Remarks, useChartSettings } from "../parts/chart";

const CHARTS_AT_FIRST = 6;

export function Metrics({ job, learner, chooser }: { job: Job; learner: Learner; chooser?: ComponentChildren }) {
  const { histories, isLoading, retry } = useHistories([job], learner);
  const { series: all = [], warnings, failure } = histories[0] ?? {};
  const { shortfall, remark } = shortfallOf(job, histories[0]);
  const { settings, controls } = useChartSettings();
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? all : all.slice(0, CHARTS_AT_FIRST);
  const hint =
    job.metricsFrom && job.metricsFrom !== learner ? (
      `The job's metrics come from ${learnerName(job.metricsFrom)}.`
    ) : (
      <>
        Curves come from TensorBoard and CSV files, printed values, and JSON lines in <code>$FFDL_METRICS_FILE</code>.
      </>
    );
  return (
    <Card
      title="Metrics"
      tools={
        <>
          {all.length > 0 && controls}
          {chooser}
        </>
      }
    >
      {failure && <Failure title="Cannot read the metrics." message={failure} retry={retry} />}
      {shortfall && <Failure tone="waiting" message={shortfall} retry={retry} />}
      {warnings && !shortfall && <Notice tone="waiting">{warnings}</Notice>}
      {all.length === 0 && !failure && (
        <Empty title={isLoading ? "Loading metrics…" : "No metrics"}>{!isLoading && <p>{hint}</p>}</Empty>
      )}
      <div class="charts">
        {shown.map((series, index) => (
          <figure key={series.name}>
            <figcaption>
              <span title={series.name}>{series.name}</span> <strong>{short(lastValueOf(series))}</strong>
            </figcaption>
            <Chart
              label={series.name}
              lines={[{ label: series.name, index: index % COLOR_COUNT, series }]}
              settings={settings}
              height={170}
            />
          </figure>
        ))}
      </div>
      <Remarks drawn={shown} settings={settings} more={remark} />
      {shown.length < all.length && (
        <button type="button" class="link padded" onClick={() => setShowsAll(true)}>
          Show all {count(all.length)} metrics
        </button>
      )}
    </Card>
  );
}
