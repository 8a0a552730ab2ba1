import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import { count, counted } from "../data/format";
import { Log } from "../data/log";
import { isOver, type Job, type Learner, learnerArguments } from "../data/model";
import { CallError, messageOf, retryDelay, runSubprocess, sleep } from "../data/server";
import { warningsIn } from "../data/wording";
import { Card, Failure, Notice, Search, Toggle } from "./basics";
import { useWindow } from "./window";

const LINE_HEIGHT = 20; // as in styles/job.css

interface Stream {
  log: Log;
  hasEnded?: boolean;
  warnings?: string;
  failure?: string;
}

/** Each reading is from the start, so the lines of a reading that was cut stay until the next has caught up. */
async function follow(target: object, stream: Stream, signal: AbortSignal, redraw: () => void): Promise<void> {
  const update = (changes: Partial<Stream>) => {
    if (signal.aborted || Object.entries(changes).every(([key, value]) => stream[key as keyof Stream] === value))
      return;
    Object.assign(stream, changes);
    redraw();
  };
  for (let failures = 0, wasCut = false; !signal.aborted; ) {
    const log = new Log();
    const onText = (text: string) => {
      log.append(text);
      if (log.dropped + log.length >= stream.log.dropped + stream.log.length) update({ log, failure: undefined });
      redraw();
    };
    const onState = ({ notes }: { notes: string }) => {
      update({ warnings: warningsIn(notes) });
      if (wasCut || log.length > 0) update({ failure: undefined });
      if (log.length > 0) update({ log });
    };
    try {
      const notes = await runSubprocess("logs", target, { signal, onText, onState });
      return update({ log, hasEnded: true, warnings: warningsIn(notes), failure: undefined });
    } catch (error) {
      update({ failure: messageOf(error), warnings: undefined });
      wasCut = error instanceof CallError;
      const delay = retryDelay(error, wasCut ? failures : ++failures);
      if (delay === Infinity) return;
      await sleep(delay);
    }
  }
}

function useLog({ namespace, name }: Job, learner: Learner) {
  const [stream, setStream] = useState<Stream>(() => ({ log: new Log() }));
  const [, redraw] = useReducer<number, void>((draws) => draws + 1, 0);
  useEffect(() => {
    const stopper = new AbortController();
    void follow({ namespace, name, ...learnerArguments(learner) }, stream, stopper.signal, redraw);
    return () => stopper.abort();
  }, [namespace, name, learner, stream]);
  return { ...stream, restart: () => setStream({ log: new Log() }) };
}

function Marked({ text, needle }: { text: string; needle: string }) {
  const start = needle ? text.toLowerCase().indexOf(needle.toLowerCase()) : -1;
  if (start < 0) return <span>{text}</span>;
  return (
    <span>
      {text.slice(0, start)}
      <mark>{text.slice(start, start + needle.length)}</mark>
      {text.slice(start + needle.length)}
    </span>
  );
}

/** Give it a key, so that it starts afresh for another learner. */
export function LogView({ job, learner, chooser }: { job: Job; learner: Learner; chooser?: ComponentChildren }) {
  const { log, hasEnded, warnings, failure, restart } = useLog(job, learner);
  const [needle, setNeedle] = useState("");
  const [follows, setFollows] = useState(true);
  const view = log.view(needle);
  const { scroller, indexes, above, below } = useWindow<HTMLDivElement>(view.length, LINE_HEIGHT);
  const lastTop = useRef(0);

  // biome-ignore lint/correctness/useExhaustiveDependencies: the end moves with the length
  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && follows) element.scrollTop = element.scrollHeight;
  }, [follows, view.length]);

  // Scrolling up stops following, and reaching the end starts it again.
  const onScroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current as HTMLDivElement;
    if (scrollHeight - scrollTop - clientHeight < 2) setFollows(true);
    else if (scrollTop < lastTop.current) setFollows(false);
    lastTop.current = scrollTop;
  };

  const size = needle ? `${count(view.length)} of ${counted(log.length, "line")}` : counted(log.length, "line");
  const waiting = isOver(job.phase) ? "Reading the log…" : "Waiting for output…";
  const nothing = log.length > 0 ? "No line holds that text." : hasEnded ? "There is no output." : waiting;
  const tools = (
    <>
      <span class="muted">
        {size}
        {log.dropped > 0 && `; download the job for the first ${count(log.dropped)}`}
      </span>
      <Search label="Search the log" value={needle} onInput={setNeedle} />
      <Toggle label="Follow" checked={follows} onChange={setFollows} />
      {chooser}
    </>
  );
  return (
    <Card title="Log" tools={tools}>
      {failure && <Failure title="Cannot read the log." message={failure} retry={restart} />}
      {warnings && <Notice tone="waiting">{warnings}</Notice>}
      <div
        class="log"
        role="log"
        aria-live="off"
        aria-label="Log lines"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it must have the focus to be scrolled by keys
        tabIndex={0}
        ref={scroller}
        onScroll={onScroll}
      >
        {view.length === 0 && !failure && <p>{nothing}</p>}
        <div style={{ paddingTop: above, paddingBottom: below, minWidth: `${log.longest + 11}ch` }}>
          {indexes.map(view.at).map(({ number, text }) => (
            <div key={number} class={text.startsWith("[ffdl] ") ? "line marker" : "line"} data-number={number}>
              <Marked text={text} needle={needle} />
            </div>
          ))}
        </div>
      </div>
    </Card>
  );
}
