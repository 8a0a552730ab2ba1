// Small pieces that every page uses.
import type { ComponentChildren } from "preact";
import { useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Table } from "../data/cluster";
import { count } from "../data/format";
import { type Tone, toneOf } from "../data/model";
import { statusWords } from "../data/wording";

type Children = { children?: ComponentChildren };

export function Phase({ phase }: { phase: string }) {
  return <span class={`phase ${toneOf(phase)}`}>{phase}</span>;
}

/** A message of a job's or a sweep's status. */
export function Message({ text }: { text?: string }) {
  const pieces = statusWords(text).split(/`([^`]+)`/);
  return <>{pieces.map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece))}</>;
}

export function Progress({ percent, step, tone }: { percent?: number; step?: number; tone: Tone }) {
  if (percent === undefined) return step ? <span class="progress">step {count(step)}</span> : null;
  return (
    <span class={`progress ${tone}`}>
      <progress max={100} value={percent} aria-label="Progress" />
      {percent}%
    </span>
  );
}

export function Heading({
  title,
  badge,
  note,
  children,
}: Children & { title: string; badge?: ComponentChildren; note?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} · ffdl`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        <div class="row">
          <h1>{title}</h1>
          {badge}
        </div>
        {note && <p class="muted">{note}</p>}
      </div>
      <div class="row">{children}</div>
    </div>
  );
}

export function Card({ title, tools, children }: Children & { title: string; tools?: ComponentChildren }) {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        <div class="row">{tools}</div>
      </header>
      {children}
    </section>
  );
}

export function Figure({ label, note, children }: Children & { label: string; note?: ComponentChildren }) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd>
        <strong>{children}</strong> <span class="muted">{note}</span>
      </dd>
    </div>
  );
}

/** Leaves out the facts that have no value. */
export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  const shown = facts.filter(([, value]) => value);
  return (
    <dl class="facts">
      {shown.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Notice({ tone, title, children }: Children & { tone: Tone; title?: string }) {
  return (
    <div class={`notice ${tone}`} role={tone === "failed" ? "alert" : "status"}>
      {title && <strong>{title} </strong>}
      {children}
    </div>
  );
}

export function Empty({ title, children }: Children & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

interface FailureProps {
  tone?: Tone;
  title?: string;
  message: string;
  retry: () => void;
}

export function Failure({ tone = "failed", title, message, retry }: FailureProps) {
  return (
    <Notice tone={tone} title={title}>
      {message}{" "}
      <button type="button" class="link" onClick={retry}>
        Try again
      </button>
    </Notice>
  );
}

function remedyFor(trouble: string): string {
  if (trouble.includes("at the cluster scope")) return "Start the dashboard with -n NAMESPACE in place of -A.";
  if (trouble.includes("forbidden")) return "Ask for the view role here, or choose another namespace with -n.";
  if (/could not find the requested|404/.test(trouble)) return "Install or upgrade ffdl-operator in this cluster.";
  return "The dashboard keeps trying.";
}

/** In place of a table that has never been read. */
export function Unread({ table, noun }: { table: Table<unknown>; noun: string }) {
  if (!table.trouble) return <Empty title={`Loading ${noun}…`} />;
  return (
    <Empty title={`Cannot read ${noun}`}>
      <p role="alert">{table.trouble}</p>
      <p>{remedyFor(table.trouble)}</p>
    </Empty>
  );
}

export function Toggle({
  label,
  checked,
  onChange,
}: {
  label: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}) {
  return (
    <label class="toggle">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

interface ChoiceProps<Value> {
  label: string;
  value: Value;
  options: [value: Value, text: string][];
  onChange: (value: Value) => void;
}

export function Choice<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value as Value)}>
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Search({ label, value, onInput }: { label: string; value: string; onInput: (value: string) => void }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={`${label}  ( / )`}
      spellcheck={false}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}

interface DialogProps extends Children {
  title: string;
  /** While what it has begun cannot be taken back. It then stays open. */
  isCommitted?: boolean;
  onClose: () => void;
}

/** The browser keeps the focus inside it, closes it on Escape, and gives the focus back. */
export function Dialog({ title, isCommitted, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  // A browser lets a page refuse only the first of its "cancel" events, so the key itself is stopped.
  useLayoutEffect(() => {
    const stay = (event: KeyboardEvent) => isCommitted && event.key === "Escape" && event.preventDefault();
    addEventListener("keydown", stay);
    return () => removeEventListener("keydown", stay);
  }, [isCommitted]);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}
