// Calls to `kubectl ffdl ui`, and the subprocesses that it runs for the page.
import { commandWords, failureIn } from "./wording";

// Not a cookie, which would also go to every other port of this machine.
const TOKEN_KEY = "ffdl.v1.token";
let token = localStorage.getItem(TOKEN_KEY) ?? "";

export class CallError extends Error {
  /** 0 if there was no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

async function post(name: string, body: object, secret = token): Promise<Response> {
  const request = { method: "POST", headers: { Authorization: `Bearer ${secret}` }, body: JSON.stringify(body) };
  const reply = await fetch(`/api/${name}`, { ...request, keepalive: name === "stop" }).catch(() => {
    throw new CallError(0, "The dashboard's server does not answer. Is it still running in your terminal?");
  });
  if (reply.status === 401) token = localStorage.getItem(TOKEN_KEY) ?? ""; // another tab may have a newer one
  if (!reply.ok) throw new CallError(reply.status, await reply.text());
  return reply;
}

export async function call<Reply>(name: string, body: object): Promise<Reply> {
  return (await post(name, body)).json();
}

/** Takes the token out of the address. */
export async function signIn(): Promise<void> {
  const [, secret] = /^#token=(\w+)/.exec(location.hash) ?? [];
  if (!secret) return;
  history.replaceState(null, "", "#/");
  try {
    await post("changes", {}, secret); // or any site's link could wipe out the good token
    token = secret;
    localStorage.setItem(TOKEN_KEY, token);
  } catch {
    // The first call for changes fails too, and that is shown.
  }
}

export const sleep = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export interface SubprocessState {
  ended: boolean;
  failed: boolean;
  bytes: number;
  /** What the command wrote to stderr. */
  notes: string;
}

interface SubprocessListener {
  signal?: AbortSignal;
  onText?: (text: string) => void;
  onState?: (state: SubprocessState, id: string) => void;
  outlivesPage?: boolean;
}

const COMMAND_RETRIES = 5;

/** When to read again after so many failures in a row. A command may start a pod, so it is not run for ever. */
export function retryDelay(error: unknown, failures: number): number {
  const isCut = error instanceof CallError || error instanceof TypeError; // the second, in the middle of a reply
  if (isCut) return 1000;
  return failures <= COMMAND_RETRIES ? 1000 * 2 ** failures : Infinity;
}

const FIRST_PAUSE = 30;
const LONGEST_PAUSE = 400;

/** Runs one of the plugin's commands until it ends or is aborted, and returns its notes. */
export async function runSubprocess(name: string, body: object, listener: SubprocessListener): Promise<string> {
  const { task: id } = await call<{ task: string }>(name, body);
  const stop = () => void post("stop", { task: id }).catch(() => {});
  if (!listener.outlivesPage) addEventListener("pagehide", stop);
  const decoder = new TextDecoder();
  try {
    for (let pause = FIRST_PAUSE; !listener.signal?.aborted; ) {
      const reply = await post("read", { task: id });
      if (reply.headers.get("Content-Type") !== "application/json") {
        const text = decoder.decode(await reply.arrayBuffer(), { stream: true });
        if (!listener.signal?.aborted) listener.onText?.(text);
        pause = FIRST_PAUSE;
        continue;
      }
      const state: SubprocessState = await reply.json();
      if (listener.signal?.aborted) break;
      if (state.ended && state.failed) throw new Error(failureIn(state.notes));
      if (state.ended) return state.notes.trim();
      listener.onState?.(state, id);
      await sleep(pause);
      pause = Math.min(pause * 1.5, LONGEST_PAUSE);
    }
    return "";
  } finally {
    removeEventListener("pagehide", stop);
    stop();
  }
}

export async function subprocessOutput(name: string, body: object): Promise<{ output: string; notes: string }> {
  let output = "";
  const notes = await runSubprocess(name, body, { onText: (text) => (output += text) });
  return { output, notes };
}

export interface Created {
  kind: string;
  metadata: { namespace: string; name: string };
}

/** Runs a command that creates jobs or sweeps. */
export async function create(name: string, body: object): Promise<{ created: Created[]; notes: string }> {
  const { output, notes } = await subprocessOutput(name, body);
  const reply = JSON.parse(output);
  return { created: reply.items ?? [reply], notes: commandWords(notes) };
}
