// The plugin and the operator write for a terminal. This puts their messages in the page's words.
import { capital } from "./format";

const WARNINGS_SHOWN = 3;

/** Where the page has what a command gives, that is named. Other commands stay, since they are the remedy. */
export function statusWords(message = ""): string {
  return message
    .replace("Set spec.suspend to false to go on.", "Resume it to go on.")
    .replace(" status.failure.logTail has its last output.", "")
    .replace("; see status.warnings.", ".")
    .replace("status.avoidedNodes and", "the nodes that it keeps off, and")
    .replace("status.trials says", "the list of trials says")
    .replace("spec.suspend was set.", "It was suspended.")
    .replace(
      /`kubectl ffdl (stacks|checkpoints|download|rerun)\b[^`]*`/g,
      (_, name) => `${capital(name)} on the job's page`,
    );
}

const OF_COMMANDS: [RegExp, string][] = [
  [/^(note: |warning: |standard input: )+/gm, ""],
  [/give another --name/g, "give it another name"],
  [/or run `kubectl delete [^`]*`/g, "or delete the old one"],
  [/give its folder or zip with --code, or set/g, "set"],
  [/, or name a Secret with --secret/g, ""],
  // Any other remedy that takes a flag, or another of the plugin's commands.
  [/; [^;\n]*(?<![^\s;])(--[a-z]|`kubectl (ffdl|get))[^;\n]*/g, ""],
];

export function commandWords(text: string): string {
  return OF_COMMANDS.reduce((words, [pattern, instead]) => words.replace(pattern, instead), text).trim();
}

export function failureIn(notes: string): string {
  const start = notes.search(/^error: /m);
  return commandWords(start < 0 ? notes : notes.slice(start + "error: ".length)) || "The command was killed.";
}

/** The line that says a trouble is over, and the warning that it withdraws. */
const RECOVERIES: [RegExp, string][] = [
  [/^\S+ is in sight again\.$/, "lost sight of "],
  [/^Pod \S+ can be read again\.$/, "cannot read pod "],
];

/** The last few that still hold, each once. They say what a command's output lacks. */
export function warningsIn(notes: string): string {
  let warnings: string[] = [];
  for (const line of notes.split("\n")) {
    const over = RECOVERIES.find(([pattern]) => pattern.test(line))?.[1];
    if (over) warnings = warnings.filter((warning) => !warning.startsWith(over));
    else if (line.startsWith("warning: ")) warnings.push(commandWords(line));
  }
  return [...new Set(warnings)].slice(-WARNINGS_SHOWN).join("\n");
}
