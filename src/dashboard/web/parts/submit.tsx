import { useRef, useState } from "preact/hooks";
import type { Cluster } from "../data/cluster";
import type { Tone } from "../data/model";
import { go, jobAddress, sweepAddress } from "../data/route";
import { type Created, create, messageOf } from "../data/server";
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

interface Outcome {
  tone: Tone;
  text: string;
  isCommitted?: boolean;
}

/** How often something was created. What was missing before may be there after. */
export let creations = 0;

/** Says what was created, and goes there. */
export function showCreated(created: Created[], notes: string): void {
  creations++;
  toast("completed", `Submitted ${created.map(({ metadata }) => metadata.name).join(", ")}\n${notes}`);
  const only = created.length === 1 ? created[0] : undefined;
  go(only ? (only.kind === "TrainingJob" ? jobAddress : sweepAddress)(only.metadata) : "#/");
}

export function SubmitDialog({ cluster, onClose }: { cluster: Cluster; onClose: () => void }) {
  const [manifest, setManifest] = useState(draft);
  const [chosenNamespace, setNamespace] = useState(cluster.namespace);
  const [outcome, setOutcome] = useState<Outcome>();
  const isCommitted = outcome?.isCommitted;
  const lastRequest = useRef(0);
  const namespace = chosenNamespace.trim();
  const edit = (text: string) => {
    lastRequest.current++;
    draft = text;
    setManifest(text);
    setOutcome(undefined);
  };
  const fail = (error: unknown) => setOutcome({ tone: "failed", text: messageOf(error) });

  const send = async (dryRun: boolean) => {
    if (isCommitted) return;
    if (new Blob([manifest]).size > MANIFEST_LIMIT) return fail(TOO_LARGE);
    const request = ++lastRequest.current; // an answer about an earlier text is not shown
    setOutcome({ tone: "running", text: dryRun ? "Checking…" : "Submitting…", isCommitted: !dryRun });
    try {
      const { created, notes } = await create("submit", { namespace, manifest, dryRun });
      if (request !== lastRequest.current) return;
      const text = `The cluster accepts this manifest, in namespace ${created[0]?.metadata.namespace}.\n${notes}`;
      if (dryRun) return setOutcome({ tone: "completed", text });
      onClose();
      showCreated(created, notes);
    } catch (error) {
      if (request === lastRequest.current) fail(error);
    }
  };

  const open = (input: HTMLInputElement) => {
    if (input.files?.[0]) textOf(input.files[0]).then(edit, fail);
    input.value = ""; // so that the same file can be opened again
  };

  return (
    <Dialog title="Submit a job or a sweep" isCommitted={isCommitted} onClose={onClose}>
      <p class="muted">A TrainingJob, a TrainingSweep or an FfDL manifest, as YAML or JSON. Ctrl+Enter submits it.</p>
      <textarea
        aria-label="Manifest"
        rows={18}
        wrap="off"
        spellcheck={false}
        readOnly={isCommitted}
        value={manifest}
        onInput={(event) => edit(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send(false);
        }}
      />
      {outcome && <Notice tone={outcome.tone}>{outcome.text.trim()}</Notice>}
      <footer>
        <label class="button">
          Open a file…
          <input
            type="file"
            disabled={isCommitted}
            class="unseen"
            accept=".yaml,.yml,.json"
            onChange={(event) => open(event.currentTarget)}
          />
        </label>
        <label class="toggle grow">
          {cluster.allNamespaces ? "Namespace, if it names none" : "Namespace"}
          <input
            type="text"
            value={chosenNamespace}
            readOnly={!cluster.allNamespaces}
            onInput={(event) => setNamespace(event.currentTarget.value)}
          />
        </label>
        <button type="button" disabled={isCommitted} onClick={onClose}>
          Cancel
        </button>
        <button type="button" aria-disabled={isCommitted} onClick={() => send(true)}>
          Check
        </button>
        <button type="button" class="solid" aria-disabled={isCommitted} onClick={() => send(false)}>
          Submit
        </button>
      </footer>
    </Dialog>
  );
}
