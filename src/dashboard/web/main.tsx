// The frame around every page: navigation, the state of the connection, and shortcuts.
import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/grid.css";
import "./styles/job.css";
import { render } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Cluster, findRow, type Table, useCluster } from "./data/cluster";
import { go, type Route, useRoute } from "./data/route";
import { call, signIn } from "./data/server";
import { ComparePage } from "./pages/compare";
import { GpusPage } from "./pages/gpus";
import { JobPage, StoredJobPage } from "./pages/job";
import { JobsPage } from "./pages/jobs";
import { SweepPage } from "./pages/sweep";
import { SweepsPage } from "./pages/sweeps";
import { Dialog, Empty, Facts, Notice, Unread } from "./parts/basics";
import { creations, SubmitDialog } from "./parts/submit";
import { ThemeButton } from "./parts/theme";
import { Toasts } from "./parts/toasts";

const SECTIONS = { jobs: "Jobs", sweeps: "Sweeps", gpus: "GPUs" };
const TRAINING_ID = /.-[0-9a-f]{10}$/;

const KEYS: [string, string][] = [
  ["1  2  3", "Jobs, sweeps, GPUs"],
  ["n", "Submit a job or a sweep"],
  ["/", "Filter the jobs, or search the log"],
  ["↓ ↑  j k", "Move in a table; also PgDn, PgUp, Home and End"],
  ["Enter", "Open the row"],
  ["Space  x", "Select the row"],
  ["← →", "Read off a chart's values; faster with Shift"],
  ["Esc", "Close a dialog"],
];

interface MissingProps {
  cluster: Cluster;
  noun: "job" | "sweep";
  namespace?: string;
  name: string;
}

/** The lists lag behind the cluster, so only the API server can say that there is none. */
function Missing({ cluster, noun, namespace = "", name }: MissingProps) {
  const table: Table<unknown> = cluster[`${noun}s`];
  const isShown = cluster.allNamespaces || namespace === cluster.namespace;
  const [isAbsent, setAbsent] = useState(false);
  useEffect(() => {
    if (!isShown || isAbsent) return;
    const kind = noun === "job" ? "TrainingJob" : "TrainingSweep";
    const ask = () =>
      call("get", { kind, namespace, name }).catch(({ status }) => setAbsent(status === 400 || status === 404));
    const timer = setInterval(ask, 2000);
    void ask();
    return () => clearInterval(timer);
  }, [isShown, isAbsent, noun, namespace, name]);
  if (!table.synced || (isShown && !isAbsent)) return <Unread table={table} noun={table.synced ? name : `${noun}s`} />;
  if (noun === "job" && TRAINING_ID.test(name)) return <StoredJobPage namespace={namespace} id={name} />;
  return (
    <Empty title={isShown ? `There is no ${noun} ${name}` : `This dashboard does not show namespace ${namespace}`}>
      {isShown && <p>It may have been deleted.</p>}
      <a href={`#/${noun}s`}>All {noun}s</a>
    </Empty>
  );
}

function Page({ cluster, route, onSubmit }: { cluster: Cluster; route: Route; onSubmit: () => void }) {
  const [section, namespace, name] = route.path;
  const shared = { cluster, query: route.query };
  const asked = `${route.path} ${creations}`;
  if (section === "gpus") return <GpusPage cluster={cluster} />;
  if (section === "compare") return <ComparePage {...shared} />;
  if (section === "sweeps") {
    if (!name) return <SweepsPage cluster={cluster} onSubmit={onSubmit} />;
    const sweep = findRow(cluster.sweeps, namespace, name);
    return sweep ? (
      <SweepPage key={sweep.uid} sweep={sweep} {...shared} />
    ) : (
      <Missing key={asked} noun="sweep" {...{ cluster, namespace, name }} />
    );
  }
  if (!name) return <JobsPage onSubmit={onSubmit} {...shared} />;
  const job = findRow(cluster.jobs, namespace, name);
  return job ? (
    <JobPage key={job.uid} job={job} {...shared} />
  ) : (
    <Missing key={asked} noun="job" {...{ cluster, namespace, name }} />
  );
}

function useShortcuts(openDialog: (dialog: "submit" | "keys") => void): void {
  useEffect(() => {
    const focus = (selector: string) => document.querySelector<HTMLElement>(selector)?.focus();
    const shortcuts: Record<string, () => void> = {
      1: () => go("#/jobs"),
      2: () => go("#/sweeps"),
      3: () => go("#/gpus"),
      n: () => openDialog("submit"),
      "?": () => openDialog("keys"),
      "/": () => focus("input[type=search]"),
      j: () => focus("[role=grid]"),
    };
    addEventListener("keydown", (event) => {
      const target = event.target as Element;
      const isTyping = target.closest("dialog, select, textarea, input:not([type=checkbox])");
      const leavesSearch = event.key === "ArrowDown" && target.matches("input[type=search]");
      const shortcut = leavesSearch ? () => focus("[role=grid], [role=log]") : !isTyping && shortcuts[event.key];
      if (!shortcut || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      shortcut();
    });
  }, [openDialog]);
}

function App() {
  const { cluster, failure } = useCluster();
  const route = useRoute();
  const [dialog, setDialog] = useState<"submit" | "keys">();
  const closeDialog = () => setDialog(undefined);
  const onSubmit = () => setDialog("submit");
  useShortcuts(setDialog);

  // As after following a link to another document: start at the top, with the focus there.
  const main = useRef<HTMLElement>(null);
  const address = route.path.join("/");
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new address is the reason
  useLayoutEffect(() => {
    main.current?.scrollTo(0, 0);
    main.current?.focus();
  }, [address]);

  const isLockedOut = failure?.status === 401;
  const trouble = failure?.message ?? (cluster?.jobs.synced ? cluster.jobs.trouble : "");
  const isLive = cluster?.jobs.synced && !trouble;
  const section = route.path[0] === "sweeps" || route.path[0] === "gpus" ? route.path[0] : "jobs";
  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="/icon.svg" alt="" /> ffdl
        </span>
        <nav>
          {Object.entries(SECTIONS).map(([name, title]) => (
            <a key={name} href={`#/${name}`} aria-current={name === section ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        {cluster && (
          <span class="scope" title={cluster.server}>
            <span class="muted">{cluster.allNamespaces ? "all namespaces" : cluster.namespace}</span>
            <span class={`phase ${isLive ? "completed" : "waiting"}`}>{isLive ? "Live" : "Not live"}</span>
          </span>
        )}
        <ThemeButton />
        <button
          type="button"
          class="round"
          title="Keyboard shortcuts"
          aria-label="Keyboard shortcuts"
          onClick={() => setDialog("keys")}
        >
          ?
        </button>
        <button type="button" class="solid" disabled={!cluster || isLockedOut} onClick={onSubmit}>
          New job
        </button>
      </header>
      {trouble && !isLockedOut && (
        <Notice tone="failed" title="What is shown may be out of date.">
          {trouble}
        </Notice>
      )}
      <main ref={main} tabIndex={-1}>
        {isLockedOut ? (
          <Empty title="This page needs its token">
            <p>
              Open the whole address that <code>kubectl ffdl ui</code> printed. Each run has a new one.
            </p>
          </Empty>
        ) : (
          cluster && <Page cluster={cluster} route={route} onSubmit={onSubmit} />
        )}
      </main>
      {dialog === "submit" && cluster && <SubmitDialog cluster={cluster} onClose={closeDialog} />}
      {dialog === "keys" && (
        <Dialog title="Keyboard shortcuts" onClose={closeDialog}>
          <Facts facts={KEYS} />
          <footer>
            <button type="button" onClick={closeDialog}>
              Close
            </button>
          </footer>
        </Dialog>
      )}
      <Toasts />
    </>
  );
}

await signIn();
render(<App />, document.getElementById("app") as HTMLElement);
