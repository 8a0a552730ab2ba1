// A job's checkpoints and stacks. Reading them may start a pod, so that waits to be asked for.
import { useRef, useState } from "preact/hooks";
import { bytes, count, moment } from "../data/format";
import type { Generation, Job, JobObject } from "../data/model";
import { messageOf, subprocessOutput } from "../data/server";
import { commandWords } from "../data/wording";
import { Card, Message, Notice } from "../parts/basics";

interface Reading {
  isBusy?: boolean;
  output?: string;
  notes?: string;
  time?: string;
  failure?: string;
}

function useReading(command: string, { namespace, name }: Job) {
  const [reading, setReading] = useState<Reading>({});
  const lastRequest = useRef(0);
  const read = async (more = {}) => {
    const request = ++lastRequest.current;
    setReading((old) => ({ ...old, isBusy: true, failure: undefined }));
    const result = await subprocessOutput(command, { namespace, name, ...more }).then(
      ({ output, notes }) => ({ output, notes: commandWords(notes), time: new Date().toLocaleTimeString() }),
      (error) => ({ failure: messageOf(error) }),
    );
    if (request === lastRequest.current) setReading(result);
  };
  return { ...reading, read };
}

interface Listing {
  resumesFrom?: number;
  lastBeforeDivergence?: number;
  generations: (Generation & { attempt?: number; confirmedBy?: string; cutShort?: boolean })[];
}

function CheckpointList({ resumesFrom, lastBeforeDivergence, generations }: Listing) {
  return (
    <ul class="entries">
      {generations
        .toSorted((a, b) => b.generation - a.generation)
        .map(({ generation, step, time, bytes: size, attempt, confirmedBy, cutShort }) => {
          const facts = [
            generation === 0 && "what the job started with",
            step && `step ${count(step)}`,
            size && bytes(size),
            moment(time),
            attempt && `attempt ${attempt}`,
            attempt && !confirmedBy && (cutShort ? "cut short" : "unconfirmed"),
            generation === lastBeforeDivergence && "the last before it diverged",
          ];
          return (
            <li key={generation}>
              <b>Generation {generation}</b>{" "}
              {generation === resumesFrom && <span class="phase completed">Resumes from here</span>}{" "}
              <small>{facts.filter(Boolean).join(" · ")}</small>
            </li>
          );
        })}
    </ul>
  );
}

export function Checkpoints({ job, latest }: { job: Job; latest?: Generation }) {
  const { isBusy, output, failure, read } = useReading("checkpoints", job);
  const listedAt = useRef<number>(undefined);
  if (!latest?.generation) return null;
  // A list from before the latest save names generations that may be gone.
  const listing: Listing | undefined =
    output && !isBusy && listedAt.current === latest.generation ? JSON.parse(output) : undefined;
  const list = () => {
    listedAt.current = latest.generation;
    void read();
  };
  const tools = !listing && (
    <button type="button" class="link" aria-disabled={isBusy} onClick={list}>
      {isBusy ? "Reading…" : "List all"}
    </button>
  );
  return (
    <Card title="Checkpoints" tools={tools}>
      {failure && <Notice tone="failed">{failure}</Notice>}
      {listing?.generations.length === 0 && <p class="padded muted">The store keeps none.</p>}
      <CheckpointList {...(listing ?? { resumesFrom: latest.generation, generations: [latest] })} />
    </Card>
  );
}

export function Stacks({ job, object }: { job: Job; object?: JobObject }) {
  const { isBusy, output, notes, time, failure, read } = useReading("stacks", job);
  const isRunning = job.phase === "Running";
  const hangs = (object?.status?.attempts ?? []).filter((attempt) => attempt.reason === "Hung");
  const hasStalled = !!object?.status?.goodput?.seconds?.stalled;
  if (!isRunning && hangs.length === 0 && !hasStalled && !output) return null;
  const [summary, ...rest] = output?.split("\n") ?? [];
  const tools = (
    <>
      <span class="muted">{isBusy ? "Reading…" : time && `Read at ${time}`}</span>
      {hangs.map(({ number }) => (
        <button key={number} type="button" onClick={() => read({ attempt: number })}>
          At the hang of attempt {number}
        </button>
      ))}
      {(isRunning || hangs.length === 0) && (
        <button type="button" onClick={() => read()}>
          {isRunning ? "Read now" : "When its steps stopped"}
        </button>
      )}
    </>
  );
  return (
    <Card title="Stacks" tools={tools}>
      {failure && <Notice tone="failed">{failure}</Notice>}
      {notes && <Notice tone="suspended">{notes}</Notice>}
      <p class={summary ? "padded" : "padded muted"}>
        <Message text={summary || "Where in its code each learner is. Reading that does not disturb them."} />
      </p>
      {output && <pre class="script stacks">{rest.join("\n").trim()}</pre>}
    </Card>
  );
}
