// Suspend, resume, delete and download.
import { useState } from "preact/hooks";
import { counted } from "../data/format";
import { groupBy, isOver, type Job, type Kind, type Row } from "../data/model";
import { call, messageOf, runSubprocess } from "../data/server";
import { Dialog } from "./basics";
import { toast } from "./toasts";

const DONE = { suspend: "Suspended", resume: "Resumed", delete: "Deleted" };

interface Target extends Row {
  suspend?: boolean;
  phase?: string;
  /** Why it cannot be resumed, if so. */
  hold?: string;
}

const describe = (targets: Target[]) => (targets.length === 1 ? targets[0]?.name : counted(targets.length, "job"));

/** Goes on after a failure, and returns whether there was none. */
async function perform(verb: keyof typeof DONE, kind: Kind, targets: Target[]): Promise<boolean> {
  const done: Target[] = [];
  let failure = "";
  for (const target of targets) {
    const { namespace, name, uid, hold } = target;
    if (verb === "resume" && hold) failure ||= hold;
    else
      await call(verb, { kind, namespace, name, uid }).then(
        () => done.push(target),
        (error) => (failure ||= messageOf(error)),
      );
  }
  if (done.length > 0) toast("completed", `${DONE[verb]} ${describe(done)}`);
  const left = targets.filter((target) => !done.includes(target));
  if (left.length > 0) toast("failed", `Cannot ${verb} ${describe(left)}: ${failure}`);
  return left.length === 0;
}

export function Actions({ kind, targets, onDeleted }: { kind: Kind; targets: Target[]; onDeleted: () => void }) {
  // What was shown when the question was asked is what is deleted, whatever changes meanwhile.
  const [doomed, setDoomed] = useState<Target[]>();
  const unfinished = targets.filter((target) => !isOver(target.phase));
  const running = unfinished.filter((target) => !target.suspend);
  const suspended = unfinished.filter((target) => target.suspend);
  const close = () => setDoomed(undefined);
  const confirm = async (confirmed: Target[]) => {
    close();
    if (await perform("delete", kind, confirmed)) onDeleted();
  };
  const switches = [
    { verb: "suspend" as const, label: "Suspend", chosen: running },
    { verb: "resume" as const, label: "Resume", chosen: suspended },
  ].filter(({ verb, chosen }) => chosen.some((target) => verb === "suspend" || !target.hold));
  return (
    <>
      {switches.map(({ verb, label, chosen }, index) => (
        // Keyed by index, so that the button keeps the focus when Suspend turns into Resume.
        <button key={index} type="button" onClick={() => perform(verb, kind, chosen)}>
          {label}
        </button>
      ))}
      <button type="button" class="danger" onClick={() => setDoomed(targets)}>
        Delete
      </button>
      {doomed && (
        <Dialog title={`Delete ${describe(doomed)}?`} onClose={close}>
          <ul class="doomed">
            {[...groupBy(doomed, (target) => target.namespace)].map(([namespace, group]) => (
              <li key={namespace}>
                In namespace <b>{namespace}</b>:{" "}
                <span class="code">{group.map((target) => target.name).join(", ")}</span>
              </li>
            ))}
          </ul>
          <p>
            {kind === "TrainingSweep" && "Its trials are deleted too. "}
            Training stops and the pods are removed. Results that are in a store stay there.
          </p>
          <footer>
            <button type="button" onClick={close}>
              Cancel
            </button>
            <button type="button" class="danger solid" onClick={() => confirm(doomed)}>
              Delete
            </button>
          </footer>
        </Dialog>
      )}
    </>
  );
}

// The browser is sent to the file only once it has begun, so that an early failure is told in words.
async function download({ namespace, name }: Job): Promise<void> {
  let hasBegun = false;
  const onState = ({ bytes }: { bytes: number }, id: string) => {
    if (hasBegun || bytes === 0) return;
    hasBegun = true;
    Object.assign(document.createElement("a"), { href: `/download/${id}`, download: `${name}.tar` }).click();
  };
  try {
    await runSubprocess("download", { namespace, name }, { onState, outlivesPage: true });
    toast("completed", `Downloaded ${name}.tar`);
  } catch (error) {
    toast("failed", `Cannot download ${name}: ${messageOf(error)}`);
  }
}

export function DownloadButton({ job }: { job: Job }) {
  const [isBusy, setBusy] = useState(false);
  const start = async () => {
    if (isBusy) return;
    setBusy(true);
    await download(job);
    setBusy(false);
  };
  return (
    <button type="button" aria-disabled={isBusy} onClick={start}>
      {isBusy ? "Downloading…" : "Download"}
    </button>
  );
}
