// A line chart, on uPlot. Drag to zoom and double-click to zoom out; the arrow keys read off values.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { type ChartSettings, curveOf } from "../data/curve";
import { count, duration, exact, short } from "../data/format";
import type { Series } from "../data/metrics";
import { Choice, Toggle } from "./basics";
import { useSameItems } from "./same_items";
import { useIsDark } from "./theme";

// Each has enough contrast on both themes.
const COLORS = [
  "#5b6cf0",
  "#e8710a",
  "#0f9f7a",
  "#d6408f",
  "#1a9ad6",
  "#b08900",
  "#9257e0",
  "#e04545",
  "#5f9e1f",
  "#7c8799",
  "#00a3a3",
  "#b5683c",
];
const READOUT_LIMIT = 12;

export const COLOR_COUNT = COLORS.length;
const colorAt = (index: number) => COLORS[index % COLORS.length] as string;

export interface Line {
  label: string;
  /** Picks the colour. Lines past the last colour are dashed. */
  index: number;
  series: Series;
}

interface ChartProps {
  label: string;
  lines: Line[];
  settings: ChartSettings;
  height: number;
  /** The label of a line that stands out from the rest. */
  highlight?: string;
}

function optionsFor(host: HTMLElement, { lines, settings, height }: ChartProps): uPlot.Options {
  const style = getComputedStyle(host);
  const axis = {
    stroke: style.color,
    font: `11px ${style.fontFamily}`,
    grid: { stroke: style.borderColor, width: 1 },
    ticks: { show: false },
  };
  // Ticks may be closer than the digits that a number has.
  const labels = (format: (value: number) => string) => (_: uPlot, ticks: (number | null)[]) =>
    ticks
      .map((tick) => (tick === null ? "" : format(tick + 0)))
      .map((text, at, all) => (all.indexOf(text) < at ? "" : text));
  const isTime = settings.axis === "time";
  const formatX = isTime ? (seconds: number) => duration(seconds, 4) : count;
  const wholeSteps = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
  const clockSteps = [
    1,
    2,
    5,
    10,
    30,
    60,
    120,
    300,
    600,
    1800,
    3600,
    7200,
    21600,
    ...wholeSteps.map((days) => days * 86400),
  ];
  return {
    width: host.clientWidth,
    height,
    padding: [10, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: true, y: true, uni: 30 } },
    focus: { alpha: 0.18 },
    scales: { x: { time: false }, y: { distr: settings.isLogarithmic ? 3 : 1 } },
    axes: [
      {
        ...axis,
        size: 28,
        space: (_, __, ___, max) => Math.max(64, 20 + 7 * formatX(Math.round(max)).length),
        incrs: isTime ? clockSteps : wholeSteps,
        values: labels(formatX),
      },
      {
        ...axis,
        size: (_, texts) => 16 + 7 * Math.max(3, ...(texts ?? []).map((text) => text.length)),
        values: labels(exact),
      },
    ],
    series: [
      {},
      ...lines.map(({ index, series }) => ({
        stroke: colorAt(index),
        fill: lines.length === 1 ? `${colorAt(index)}14` : undefined,
        dash: index >= COLORS.length ? [6, 4] : undefined,
        width: 1.75,
        points: { show: series.points.length <= 12, size: 5, fill: colorAt(index) },
      })),
    ],
  };
}

/** On the side of the cursor where there is more room. */
function besideCursor({ cursor: { left = 0, top = 0 }, over }: uPlot) {
  const sideways = left > over.clientWidth / 2 ? "calc(-100% - 12px)" : "12px";
  const upwards = `${(-100 * top) / over.clientHeight}%`;
  return { left: `${over.offsetLeft + left}px`, top: `${over.offsetTop + top}px`, translate: `${sideways} ${upwards}` };
}

export function Chart(props: ChartProps) {
  const { lines, settings } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const isZoomed = useRef(false);
  const [spot, setSpot] = useState<{ index: number; style: ReturnType<typeof besideCursor> }>();
  const cursor = spot?.index;
  const look = JSON.stringify([
    useIsDark(),
    settings,
    lines.map(({ index, series }) => [index, series.points.length <= 12]),
  ]);
  const sources = useSameItems(lines.map((line) => line.series));
  const data = useMemo(
    () => uPlot.join(sources.map((series) => curveOf(series, settings)).map(({ xs, ys }) => [xs, ys])),
    [sources, settings],
  );

  // biome-ignore lint/correctness/useExhaustiveDependencies: `look` holds all that the options depend on
  useLayoutEffect(() => {
    const element = host.current as HTMLDivElement;
    const hooks = {
      setCursor: [
        (chart: uPlot) =>
          setSpot(chart.cursor.idx == null ? undefined : { index: chart.cursor.idx, style: besideCursor(chart) }),
      ],
      setSelect: [({ select }: uPlot) => (isZoomed.current ||= select.width > 0 && select.height > 0)],
    };
    isZoomed.current = false;
    const chart = new uPlot({ ...optionsFor(element, props), hooks }, data, element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: chart.height }));
    observer.observe(element);
    plot.current = chart;
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [look]);

  useLayoutEffect(() => {
    const chart = plot.current;
    if (!chart || chart.data[0] === data[0]) return;
    const zoom = ["x", "y"].map((name) => ({
      name,
      min: chart.scales[name]?.min ?? 0,
      max: chart.scales[name]?.max ?? 1,
    }));
    chart.batch(() => {
      chart.setData(data, !isZoomed.current);
      if (isZoomed.current) for (const { name, min, max } of zoom) chart.setScale(name, { min, max });
    });
  }, [data]);

  const highlighted = lines.findIndex((line) => line.label === props.highlight);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new look is a new chart
  useLayoutEffect(
    () => plot.current?.setSeries(highlighted < 0 ? null : highlighted + 1, { focus: true }),
    [highlighted, look],
  );

  const last = data[0].length - 1;
  const onKeyDown = (event: KeyboardEvent) => {
    const stride = event.shiftKey ? Math.ceil(last / 20) : 1;
    const step = { ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity }[event.key];
    if (!step || !plot.current) return;
    event.preventDefault();
    const index = Math.max(Math.min((cursor ?? last) + step, last), 0);
    plot.current.setCursor({ left: plot.current.valToPos(data[0][index] ?? 0, "x"), top: 0 });
    setSpot({ index, style: besideCursor(plot.current) });
  };

  const x = cursor === undefined ? undefined : data[0][cursor];
  const position = x === undefined ? "" : settings.axis === "time" ? duration(x, 4) : `step ${count(Math.ceil(x) + 0)}`;
  const readings = cursor === undefined ? [] : readingsAt(data, cursor, lines);
  return (
    <div
      class="chart"
      role="slider"
      tabIndex={0}
      aria-label={props.label}
      aria-valuemin={0}
      aria-valuemax={last}
      aria-valuenow={cursor ?? last}
      aria-valuetext={[position, ...readings.map(({ line, value }) => `${line.label} ${short(value)}`)].join(", ")}
      onKeyDown={onKeyDown}
      onDblClick={() => (isZoomed.current = false)}
      onBlur={() => plot.current?.setCursor({ left: -10, top: -10 })}
    >
      <div ref={host} class="plot" />
      {cursor !== undefined && position && (
        <div class="readout" style={spot?.style}>
          <strong>{position}</strong>
          {readings.map(({ line, value }) => (
            <div key={line.label}>
              <Swatch index={line.index} /> <span>{line.label}</span> <b>{short(value)}</b>
            </div>
          ))}
        </div>
      )}
    </div>
  );
}

// Lines need not share their steps, so each gives its last value at or before the cursor, unless it has ended.
function readingsAt(data: uPlot.AlignedData, cursor: number, lines: Line[]) {
  const readings = lines.flatMap((line, index) => {
    const values = (data[index + 1] ?? []) as (number | null | undefined)[];
    const isPoint = (value: unknown) => value !== undefined;
    const value = values.findLastIndex(isPoint) < cursor ? null : values.slice(0, cursor + 1).findLast(isPoint);
    return typeof value === "number" ? [{ line, value }] : [];
  });
  return readings.sort((a, b) => b.value - a.value).slice(0, READOUT_LIMIT);
}

export function Swatch({ index }: { index: number }) {
  return <i class={index >= COLORS.length ? "swatch dashed" : "swatch"} style={{ color: colorAt(index) }} />;
}

/** How the curves differ from their series. */
export function Remarks({ drawn, settings, more }: { drawn: Series[]; settings: ChartSettings; more?: string }) {
  const remarks = new Set([...drawn.flatMap((series) => curveOf(series, settings).remarks), ...(more ? [more] : [])]);
  return remarks.size > 0 ? <p class="remarks">{[...remarks].join(" ")}</p> : null;
}

/** The settings, and the controls that change them. */
export function useChartSettings() {
  const [settings, set] = useState<ChartSettings>({ axis: "step", isLogarithmic: false, isSmooth: false });
  const axes: [ChartSettings["axis"], string][] = [
    ["step", "By step"],
    ["time", "By time"],
  ];
  const controls = (
    <>
      <Toggle label="Smooth" checked={settings.isSmooth} onChange={(isSmooth) => set({ ...settings, isSmooth })} />
      <Toggle
        label="Log scale"
        checked={settings.isLogarithmic}
        onChange={(isLogarithmic) => set({ ...settings, isLogarithmic })}
      />
      <Choice
        label="Horizontal axis"
        value={settings.axis}
        options={axes}
        onChange={(axis) => set({ ...settings, axis })}
      />
    </>
  );
  return { settings, controls };
}
