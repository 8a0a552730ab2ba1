import { useState } from "preact/hooks";
import type { Cluster } from "../data/cluster";
import type { Tone } from "../data/model";
import { go, jobAddress, sweepAddress } from "../data/route";
import { messageOf, subprocessOutput } from "../data/server";
import { Dialog, Notice } from "./basics";
import { toast } from "./toasts";

const MANIFEST_LIMIT = 1024 * 1024;
const TOO_LARGE = "The manifest is over 1 MiB; put code and data in a source instead.";

// Kept while the dialog is closed, but never stored: it may hold a Secret.
let draft = `apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: hello
spec:
  image: docker.io/library/busybox
  script: |
    for step in $(seq 20); do
      echo "step $step"
      echo "{\\"step\\": $step, \\"totalSteps\\": 20, \\"loss\\": $((1000 / step))}" >>"$FFDL_METRICS_FILE"
      sleep 1
    done
`;

// PowerShell and Notepad save UTF-16, which File.text() would garble.
async function textOf(file: File): Promise<string> {
  if (file.size > MANIFEST_LIMIT) throw new Error(TOO_LARGE);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0] ?? "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

export function SubmitDialog({ cluster, onClose }: { cluster: Cluster; onClose: () => void }) {
  const [manifest, setManifest] = useState(draft);
  const [chosenNamespace, setNamespace] = useState(cluster.namespace);
  const [outcome, setOutcome] = useState<{ tone: Tone; text: string }>();
  const namespace = chosenNamespace.trim();
  const edit = (text: string) => {
    draft = text;
    setManifest(text);
    setOutcome(undefined);
  };
  const fail = (error: unknown) => setOutcome({ tone: "failed", text: messageOf(error) });

  const send = async (dryRun: boolean) => {
    if (outcome?.tone === "running") return;
    if (new Blob([manifest]).size > MANIFEST_LIMIT) throw new Error(TOO_LARGE);
    setOutcome({ tone: "running", text: dryRun ? "Checking…" : "Submitting…" });
    const { output, notes } = await subprocessOutput("submit", { namespace, manifest, dryRun });
    if (dryRun) return setOutcome({ tone: "completed", text: `The cluster accepts this manifest.\n${notes}` });
    const created = [...output.matchAll(/^training(job|sweep)\.ffdl\.dev\/(\S+)/gm)];
    const [, kind, name] = created[0] ?? [];
    toast("completed", `Submitted ${created.map((match) => match[2]).join(", ")}\n${notes}`);
    onClose();
    if (name) go(created.length > 1 ? "#/" : (kind === "job" ? jobAddress : sweepAddress)({ namespace, name }));
  };

  const open = (input: HTMLInputElement) => {
    if (input.files?.[0]) textOf(input.files[0]).then(edit, fail);
    input.value = ""; // so that the same file can be opened again
  };

  return (
    <Dialog title="Submit a job or a sweep" onClose={onClose}>
      <p class="muted">A TrainingJob, a TrainingSweep or an FfDL manifest, as YAML or JSON. Ctrl+Enter submits it.</p>
      <textarea
        aria-label="Manifest"
        rows={18}
        wrap="off"
        spellcheck={false}
        value={manifest}
        onInput={(event) => edit(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send(false).catch(fail);
        }}
      />
      {outcome && <Notice tone={outcome.tone}>{outcome.text.trim()}</Notice>}
      <footer>
        <label class="button">
          Open a file…
          <input type="file" class="unseen" accept=".yaml,.yml,.json" onChange={(event) => open(event.currentTarget)} />
        </label>
        <label class="toggle grow">
          Namespace
          <input
            type="text"
            value={chosenNamespace}
            readOnly={!cluster.allNamespaces}
            onInput={(event) => setNamespace(event.currentTarget.value)}
          />
        </label>
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button type="button" onClick={() => send(true).catch(fail)}>
          Check
        </button>
        <button type="button" class="solid" onClick={() => send(false).catch(fail)}>
          Submit
        </button>
      </footer>
    </Dialog>
  );
}
