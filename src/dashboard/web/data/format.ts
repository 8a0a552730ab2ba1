const SECONDS_IN = { d: 86400, h: 3600, m: 60, s: 1 };

/** Its largest units: "3h 20m". */
export function duration(seconds: number, units = 2): string {
  let rest = Math.max(Math.round(seconds), 0);
  const parts = Object.entries(SECONDS_IN).map(([unit, size]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count > 0 ? `${count}${unit}` : "";
  });
  const first = parts.findIndex(Boolean);
  return first < 0
    ? "0s"
    : parts
        .slice(first, first + units)
        .filter(Boolean)
        .join(" ");
}

/** Between two RFC 3339 times, either of which may be the present. */
export function between(start?: string, end?: string): string {
  const time = (text?: string) => (text ? Date.parse(text) : Date.now());
  return duration((time(end) - time(start)) / 1000);
}

export const age = (time: string) => between(time).split(" ")[0] ?? "";
export const moment = (time?: string) => (time ? new Date(time).toLocaleString() : "");
export const count = (number: number) => number.toLocaleString("en");
export const counted = (number: number, noun: string) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Undefined for what cannot be drawn or ranked, such as "NaN" or a word. */
export function finite(value: unknown): number | undefined {
  const number = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

/** Four significant digits. Text that is no number stays as it is. */
export function short(value: number | string | undefined): string {
  const number = finite(value);
  if (number === undefined) return String(value ?? "");
  const size = Math.abs(number);
  if (size !== 0 && (size < 1e-4 || size >= 1e7)) return Number(number.toPrecision(3)).toExponential();
  return size >= 1000 ? count(Math.round(number)) : String(Number(number.toPrecision(4)));
}

/** With all its digits, but for the noise of floating point. */
export function exact(value: number): string {
  const number = Number(value.toPrecision(14));
  const size = Math.abs(number);
  if (size !== 0 && (size < 1e-4 || size >= 1e7)) return number.toExponential();
  return number.toLocaleString("en", { maximumSignificantDigits: 14 });
}

export function bytes(number: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(number, 1)) / 10), 4);
  return `${(number / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
