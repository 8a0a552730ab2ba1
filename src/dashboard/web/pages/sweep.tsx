import { useState } from "preact/hooks";
import type { Cluster } from "../data/cluster";
import { finite, short } from "../data/format";
import { type Job, phaseOf, type Sweep, sweepPhaseOf, type Trial, toneOf } from "../data/model";
import { go, jobAddress, setQuery } from "../data/route";
import { Actions } from "../parts/actions";
import { Card, Empty, Figure, Heading, Message, Notice, Phase } from "../parts/basics";
import { Swatch } from "../parts/chart";
import { COMPARED_LIMIT, useComparison } from "../parts/comparison";
import { type Column, Grid, Name } from "../parts/grid";
import { endedTrials, goalOf } from "./sweeps";

/** With its job, if that still exists, and the job's latest step and value until the trial has its own. */
type LiveTrial = Trial & { found?: Job };

const keyOf = (trial: Trial) => trial.uid ?? trial.job;

function liveTrials(cluster: Cluster, sweep: Sweep): LiveTrial[] {
  const jobs = new Map(cluster.jobs.rows.map((job) => [job.uid, job]));
  return (sweep.status?.trials ?? []).map((trial) => {
    const found = jobs.get(trial.uid ?? "");
    return { step: found?.progress?.step, value: found?.metrics?.[sweep.objective.metric], ...trial, found };
  });
}

/** The jobs of the selected trials and then of the best, in the order of their numbers. */
function chartedJobs(sweep: Sweep, trials: LiveTrial[], selected: ReadonlySet<string>): Job[] {
  const sign = sweep.objective.direction === "Minimize" ? 1 : -1;
  const rank = ({ value }: Trial) => sign * (finite(value) ?? sign * Number.MAX_SAFE_INTEGER);
  const isSelected = (trial: Trial) => Number(selected.has(keyOf(trial)));
  const best = trials
    .filter((trial) => trial.found)
    .sort((a, b) => isSelected(b) - isSelected(a) || rank(a) - rank(b))
    .slice(0, COMPARED_LIMIT);
  return best.sort((a, b) => a.trial - b.trial).flatMap((trial) => trial.found ?? []);
}

function Figures({ sweep }: { sweep: Sweep }) {
  const { counts = {}, best } = sweep.status ?? {};
  const others = [
    counts.active && `${counts.active} active`,
    counts.stopped && `${counts.stopped} stopped early`,
    counts.failed && `${counts.failed} failed`,
  ];
  return (
    <dl class="card figures">
      <Figure label="Trials ended" note={others.filter(Boolean).join(", ")}>
        {endedTrials(sweep)}/{counts.total ?? "?"}
      </Figure>
      <Figure
        label={`Best ${sweep.objective.metric}`}
        note={best && <a href={jobAddress({ ...sweep, name: best.job })}>{best.job}</a>}
      >
        {best ? short(best.value) : "–"}
      </Figure>
      {Object.entries(best?.parameters ?? {}).map(([name, value]) => (
        <Figure key={name} label={`Best ${name}`}>
          {value}
        </Figure>
      ))}
    </dl>
  );
}

export function SweepPage({ cluster, sweep, query }: { cluster: Cluster; sweep: Sweep; query: URLSearchParams }) {
  const { phase, reason, message, best } = sweep.status ?? {};
  const trials = liveTrials(cluster, sweep);
  const [keys, setKeys] = useState<ReadonlySet<string>>(new Set());
  const jobs = chartedJobs(sweep, trials, keys);
  const [pointed, setPointed] = useState<LiveTrial>();
  const metric = query.get("metric") || sweep.objective.metric;
  const { card } = useComparison({
    jobs,
    metric,
    onMetric: (name) => setQuery("metric", name),
    highlight: pointed?.found,
    only: keys,
  });

  const addressOf = (trial: Trial) => jobAddress({ ...sweep, name: trial.job });
  const stateOf = ({ state = "New", found }: LiveTrial) => (state === "Active" && found ? phaseOf(found) : state);
  const noteOf = (trial: LiveTrial) =>
    trial.trial === best?.trial ? "★ the best" : trial.reason || trial.found?.reason;
  // As they were written, so each is as wide as its longest, within reason.
  const parameterColumn = (name: string, index: number, names: string[]): Column<LiveTrial> => {
    const longest = Math.max(name.length + 2, ...trials.map(({ parameters }) => parameters?.[name]?.length ?? 0));
    return {
      title: `$${name}`,
      [index < names.length - 1 ? "width" : "leastWidth"]: 28 + 9 * Math.min(longest, 40),
      order: ({ parameters }) => finite(parameters?.[name]) ?? parameters?.[name],
      cell: ({ parameters }) => <span title={parameters?.[name]}>{parameters?.[name]}</span>,
    };
  };
  const columns: Column<LiveTrial>[] = [
    {
      title: "Line",
      width: 56,
      cell: ({ found }) => found && jobs.includes(found) && <Swatch index={jobs.indexOf(found)} />,
    },
    {
      title: "Trial",
      width: 250,
      order: (trial) => trial.trial,
      cell: (trial) => <Name address={addressOf(trial)} name={trial.job} note={noteOf(trial)} />,
    },
    { title: "State", width: 136, order: stateOf, cell: (trial) => <Phase phase={stateOf(trial)} /> },
    {
      title: "Objective",
      width: 110,
      isNumeric: true,
      order: (trial) => finite(trial.value),
      cell: (trial) => <b title={trial.value}>{short(trial.value)}</b>,
    },
    {
      title: "Step",
      width: 110,
      isNumeric: true,
      order: (trial) => trial.step,
      cell: (trial) => trial.step?.toLocaleString("en"),
    },
    ...Object.keys(trials[0]?.parameters ?? {}).map(parameterColumn),
  ];
  return (
    <div class="page">
      <Heading title={sweep.name} badge={<Phase phase={sweepPhaseOf(sweep)} />} note={goalOf(sweep)}>
        <Actions kind="TrainingSweep" targets={[{ ...sweep, phase }]} onDeleted={() => go("#/sweeps")} />
      </Heading>
      {reason && phase !== "Completed" && (
        <Notice tone={toneOf(sweepPhaseOf(sweep))} title={reason}>
          <Message text={message} />
        </Notice>
      )}
      <Figures sweep={sweep} />
      {card}
      <Card
        title="Trials"
        tools={
          <span class="muted">
            {trials.length > COMPARED_LIMIT && `The chart shows the best ${COMPARED_LIMIT}. `}Select trials to draw only
            those.
          </span>
        }
      >
        <Grid
          label="Trials"
          items={trials}
          columns={columns}
          order={{ by: "Objective", isDescending: sweep.objective.direction === "Maximize" }}
          keyOf={keyOf}
          selection={{ keys, set: setKeys }}
          nameOf={(trial) => trial.job}
          addressOf={addressOf}
          onPoint={setPointed}
          empty={<Empty title="No trial has started" />}
        />
      </Card>
    </div>
  );
}
