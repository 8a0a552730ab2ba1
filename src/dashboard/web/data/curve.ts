// Where on a chart each value of a series goes. Only a later attempt's value replaces another.
import { finite } from "./format";
import type { Point, Series } from "./metrics";

const LEAST_ON_LOG_SCALE = 1e-20; // from 1e-22 down, uPlot never ends its list of ticks

export interface ChartSettings {
  axis: "step" | "time";
  isLogarithmic: boolean;
  isSmooth: boolean;
}

export interface Curve {
  /** Each is greater than the one before. */
  xs: number[];
  ys: (number | null)[];
  /** The finite values among them, before any smoothing. */
  values: number[];
  /** How it differs from the series. */
  remarks: string[];
}

interface Placed {
  x: number;
  value?: number;
}

const REPLACED = "Where a restart did steps again, the later values are drawn. By time shows all.";
const COUNTED_ON = "Where steps start again, as with each epoch, they are counted on.";
const NOT_POSITIVE = "A log scale leaves out values that are zero or less.";

/** A point that has none is given that of the one before. */
function positionsOf(points: Point[], positionOf: (point: Point) => number | undefined): number[] {
  const given = points.map(positionOf);
  let last = given.find((position) => position !== undefined) ?? 0;
  return given.map((position) => (last = position ?? last));
}

function byStep(points: Point[], remarks: Set<string>): Placed[] {
  const steps = positionsOf(points, (point) => point.step);
  // TensorBoard's writers put 0 where they are given no step.
  if (steps.every((step) => step === steps[0]) && (points.length > 1 || points[0]?.step === undefined))
    return points.map((point, index) => ({ x: index + 1, value: finite(point.value) }));
  const isRestart = (index: number) => points[index]?.attempt !== points[index - 1]?.attempt;
  // Then a step does not tell which earlier value a restart repeats.
  const isCyclic = steps.some((step, index) => step < (steps[index - 1] ?? 0) && !isRestart(index));
  const placed: Placed[] = [];
  let offset = 0;
  for (const [index, step] of steps.entries()) {
    const before = steps[index - 1] ?? 0;
    if (isCyclic && step < before) {
      offset += before + (step === 0 ? 1 : 0);
      remarks.add(COUNTED_ON);
    }
    while (!isCyclic && isRestart(index) && (placed.at(-1)?.x ?? -1) >= step) {
      placed.pop();
      remarks.add(REPLACED);
    }
    placed.push({ x: offset + step, value: finite(points[index]?.value) });
  }
  return placed;
}

function byTime(points: Point[]): Placed[] {
  const times = positionsOf(points, (point) => finite(Date.parse(point.time ?? "")));
  let latest = 0; // the clock of a later attempt's node may be behind
  return times.map((time, index) => {
    latest = Math.max(latest, (time - (times[0] ?? 0)) / 1000);
    return { x: latest, value: finite(points[index]?.value) };
  });
}

/** Points of one step, or of one burst of records, are spread over the step or the second that led to it. */
function spread(placed: Placed[]): number[] {
  const xs: number[] = [];
  for (const [index, { x }] of placed.entries()) {
    if (placed[index + 1]?.x === x) continue;
    const room = Math.min(x - (xs.at(-1) ?? -Infinity), 1);
    const size = index + 1 - xs.length;
    for (let after = size - 1; after >= 0; after--) xs.push(x - (room * after) / size);
  }
  return xs;
}

function draw({ points }: Series, { axis, isLogarithmic, isSmooth }: ChartSettings): Curve {
  const remarks = new Set<string>();
  const placed = axis === "time" ? byTime(points) : byStep(points, remarks);
  const weight = Math.min(2.5 / Math.sqrt(placed.length), 0.5);
  let average: number | undefined;
  const ys = placed.map(({ value }) => {
    average = value === undefined || average === undefined || !isSmooth ? value : average + weight * (value - average);
    if (!isLogarithmic || (average ?? 1) >= LEAST_ON_LOG_SCALE) return average ?? null;
    remarks.add(NOT_POSITIVE);
    return null;
  });
  const xs = spread(placed);
  const origin = axis === "time" ? (xs[0] ?? 0) : 0;
  const values = placed.flatMap(({ value }, index) => (ys[index] === null ? [] : (value ?? [])));
  return { xs: xs.map((x) => x - origin), ys, values, remarks: [...remarks] };
}

const drawn = new WeakMap<Series, { settings: ChartSettings; curve: Curve }>();

/** The same object for as long as the series and the settings are. */
export function curveOf(series: Series, settings: ChartSettings): Curve {
  const known = drawn.get(series);
  if (known?.settings === settings) return known.curve;
  const curve = draw(series, settings);
  drawn.set(series, { settings, curve });
  return curve;
}
