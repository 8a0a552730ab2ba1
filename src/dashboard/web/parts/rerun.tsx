import { useState } from "preact/hooks";
import { count } from "../data/format";
import { type Generation, isOver, type Job } from "../data/model";
import { create, messageOf } from "../data/server";
import { Choice, Dialog, Notice } from "./basics";
import { showCreated } from "./submit";

interface RerunProps {
  job: Job;
  checkpoint?: Generation;
}

function RerunDialog({ job, checkpoint, onClose }: RerunProps & { onClose: () => void }) {
  const step = checkpoint?.step ? `, at step ${count(checkpoint.step)}` : "";
  const starts: [string, string][] = [
    ["checkpoint", checkpoint ? `Its checkpoint${step}` : "Its checkpoint, if it stored one"],
    ["fresh", "The beginning"],
  ];
  const [start, setStart] = useState("checkpoint");
  const [newName, setNewName] = useState("");
  const [isCommitted, setCommitted] = useState(false);
  const [failure, setFailure] = useState<string>();
  const send = async () => {
    if (isCommitted) return;
    setCommitted(true);
    setFailure(undefined);
    try {
      const { namespace, name } = job;
      const wanted = {
        namespace,
        name,
        newName: newName.trim() || undefined,
        fresh: start === "fresh",
      };
      const { created, notes } = await create("rerun", wanted);
      onClose();
      showCreated(created, notes);
    } catch (error) {
      setFailure(messageOf(error).replace('"newName"', "The name"));
      setCommitted(false);
    }
  };
  return (
    <Dialog title={`Rerun ${job.name}`} isCommitted={isCommitted} onClose={onClose}>
      <p class="muted">A new job with the same spec and code. This one and its results stay as they are.</p>
      <label class="field">
        Name
        <input
          type="text"
          placeholder="The same, with the next number"
          spellcheck={false}
          value={newName}
          onInput={(event) => setNewName(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && send()}
        />
      </label>
      <div class="field">
        Start from
        <Choice label="Start from" value={start} options={starts} onChange={setStart} />
      </div>
      {isCommitted && <Notice tone="running">Submitting…</Notice>}
      {failure && <Notice tone="failed">{failure}</Notice>}
      <footer>
        <button type="button" disabled={isCommitted} onClick={onClose}>
          Cancel
        </button>
        <button type="button" class="solid" aria-disabled={isCommitted} onClick={send}>
          Rerun
        </button>
      </footer>
    </Dialog>
  );
}

export function RerunButton(props: RerunProps) {
  const [isOpen, setOpen] = useState(false);
  if (!isOver(props.job.phase)) return null;
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Rerun
      </button>
      {isOpen && <RerunDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
