import type { Cluster } from "../data/cluster";
import { finite, short } from "../data/format";
import { type Sweep, sweepPhaseOf, toneOf } from "../data/model";
import { sweepAddress } from "../data/route";
import { statusWords } from "../data/wording";
import { Empty, Heading, Message, Phase, Progress, Unread } from "../parts/basics";
import { type Column, Grid, Name } from "../parts/grid";
import { ageColumn } from "../parts/job_columns";

export const goalOf = ({ objective }: Sweep) => `${objective.direction} ${objective.metric}`;

export function endedTrials(sweep: Sweep): number {
  const { completed = 0, stopped = 0, failed = 0 } = sweep.status?.counts ?? {};
  return completed + stopped + failed;
}

function percentOf(sweep: Sweep): number | undefined {
  const total = sweep.status?.counts?.total;
  return total ? Math.floor((100 * endedTrials(sweep)) / total) : undefined;
}

export function SweepsPage({ cluster, onSubmit }: { cluster: Cluster; onSubmit: () => void }) {
  if (!cluster.sweeps.synced) return <Unread table={cluster.sweeps} noun="sweeps" />;
  const noteOf = (sweep: Sweep) => (cluster.allNamespaces ? sweep.namespace : undefined);
  const columns: Column<Sweep>[] = [
    {
      title: "Name",
      width: 220,
      order: (sweep) => sweep.name,
      cell: (sweep) => <Name address={sweepAddress(sweep)} name={sweep.name} note={noteOf(sweep)} />,
    },
    { title: "Phase", width: 136, order: sweepPhaseOf, cell: (sweep) => <Phase phase={sweepPhaseOf(sweep)} /> },
    {
      title: "Progress",
      width: 136,
      order: percentOf,
      cell: (sweep) => <Progress percent={percentOf(sweep)} tone={toneOf(sweepPhaseOf(sweep))} />,
    },
    {
      title: "Status",
      wraps: true,
      cell: ({ status }) => (
        <span class="muted" title={statusWords(status?.message)}>
          <Message text={status?.message} />
        </span>
      ),
    },
    {
      title: "Trials",
      width: 80,
      isNumeric: true,
      cell: (sweep) => `${endedTrials(sweep)}/${sweep.status?.counts?.total ?? "?"}`,
    },
    { title: "Objective", width: 180, wraps: true, order: goalOf, cell: goalOf },
    {
      title: "Best",
      width: 96,
      isNumeric: true,
      order: ({ status }) => finite(status?.best?.value),
      cell: ({ status }) => <b>{short(status?.best?.value)}</b>,
    },
    ageColumn,
  ];
  const empty = (
    <Empty title="No sweeps yet">
      <p>A TrainingSweep runs one job for each choice of parameters, and names the best.</p>
      <button type="button" onClick={onSubmit}>
        Submit a manifest
      </button>
    </Empty>
  );
  return (
    <div class="page filled">
      <Heading title="Sweeps" />
      <section class="card">
        <Grid
          label="Sweeps"
          items={cluster.sweeps.rows}
          columns={columns}
          order={{ by: "Age" }}
          keyOf={(sweep) => sweep.uid}
          nameOf={(sweep) => sweep.name}
          addressOf={sweepAddress}
          empty={empty}
        />
      </section>
    </div>
  );
}
