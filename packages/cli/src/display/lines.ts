import { formatDuration, isLongshoreError, messageOf } from "@longshore/core";
import { plural } from "@longshore/core/internal";
import { detailLines, type Drift, type ResourceChange, type StoredResource } from "@longshore/engine";
import type { Report } from "./display.js";
import { toJson } from "./json.js";
import type { Colour, Paint } from "./style.js";

const actions = {
  create: { sign: "+", done: "created", colour: "green" },
  update: { sign: "~", done: "updated", colour: "yellow" },
  replace: { sign: "±", done: "replaced", colour: "magenta" },
  delete: { sign: "-", done: "deleted", colour: "red" },
  forget: { sign: "/", done: "forgotten", colour: "cyan" },
} as const satisfies Record<ResourceChange["action"], { sign: string; done: string; colour: Colour }>;

const reasons = {
  interrupted: "an earlier run left it unfinished",
  drift: "it has drifted",
  replaced: "the one that was replaced",
  adopted: "it exists already, and is taken over",
  exists: "it exists already",
  unproven: "nothing proves that this stack created it, so it is kept",
  shared: "another resource manages it now, so it is kept",
};

/** A change and its diff: planned, or done in `elapsed` milliseconds. */
export function changeLines(paint: Paint, change: ResourceChange, elapsed?: number): string[] {
  const { sign, done, colour } = actions[change.action];
  const verb = elapsed === undefined ? change.action : done;
  const notes = [
    change.reason && reasons[change.reason],
    change.assumed && "assumed",
    elapsed !== undefined && formatDuration(elapsed),
  ];
  const note = notes.filter(Boolean).join(", ");
  const head = `${paint(`${sign} ${verb}`, colour)} ${paint(change.address)}${paint(note && ` (${note})`, "dim")}`;
  return [head, ...paintDetails(paint, change)];
}

/** An item of an output's `drift`, where a resource names the parts that differ. */
const isDriftedPart = ({ path }: Drift["fields"][number]) => /^drift\[\d+\]$/.test(path);

/** With `listParts` false, a change is about to show the parts that have drifted. */
export function driftLines(paint: Paint, drift: Drift, listParts: boolean): string[] {
  const { address, status } = drift;
  const parts = (listParts ? drift.fields.filter(isDriftedPart) : []).flatMap(({ after }) =>
    after === undefined ? [] : { path: after.startsWith('"') ? (JSON.parse(after) as string) : after },
  );
  const fields = [...parts, ...drift.fields.filter((field) => !isDriftedPart(field))];
  const word = status === "gone" ? paint("! gone", "red") : paint("! drifted", "yellow");
  return [`${word} ${paint(address)}`, ...paintDetails(paint, { fields })];
}

const DETAIL_COLOURS: [RegExp, Colour][] = [
  [/^\s*\+/, "green"],
  [/^\s*-/, "red"],
  [/^\s*@@/, "dim"],
  [/^ {4}(~|±|warning:|not checked:) /, "yellow"],
];

const paintDetails = (paint: Paint, change: Parameters<typeof detailLines>[0]) =>
  detailLines(change).map((line) => paint(line, DETAIL_COLOURS.find(([start]) => start.test(line))?.[1]));

function tally(changes: readonly ResourceChange[], unchanged: number, tense: "planned" | "done"): string {
  const counts = Object.entries(actions).flatMap(([action, { done }]) => {
    const count = changes.filter((change) => change.action === action).length;
    return count === 0 ? [] : `${count} ${tense === "done" ? done : `to ${action}`}`;
  });
  return `${counts.join(", ") || "No changes"}${unchanged > 0 ? `, ${unchanged} unchanged` : ""}.`;
}

export function reportLines(paint: Paint, report: Report): string[] {
  const summary = (text: string) => [paint(text, "bold")];
  switch (report.command) {
    case "up": {
      const outputs = report.outputs === undefined ? [] : [paint(`Outputs: ${toJson(report.outputs, 2)}`)];
      return [...summary(tally(report.changes, report.unchanged, "done")), ...outputs];
    }
    case "preview": {
      const unreached = report.unreached.map((address) => paint(`? not reached ${address}`, "dim"));
      const unchecked = (report.unchecked ?? []).map(({ address, message }) =>
        paint(`? ${address}: ${message}`, "yellow"),
      );
      const partial =
        "This plan is partial: it rests on values that only up can know. What is marked as assumed may differ, and more may change.";
      const total = summary(tally(report.changes, report.unchanged, "planned"));
      return [...unreached, ...unchecked, ...total, ...(report.partial ? [paint(partial, "yellow")] : [])];
    }
    case "refresh": {
      const next = report.recorded ? 'Recorded: "longshore up" repairs it' : "Not recorded";
      const { length } = report.drift;
      return summary(length === 0 ? "No drift." : `Drift in ${plural(length, "resource")}. ${next}.`);
    }
    case "destroy":
      return summary(tally(report.changes, 0, "done"));
    case "outputs":
      return [paint(report.outputs === undefined ? "No outputs are stored." : toJson(report.outputs, 2))];
    case "state":
      return stateLines(paint, report.resources);
    case "forget":
      return report.addresses.map((address) => `${paint("/ forgotten", "cyan")} ${paint(address)}`);
    case "export":
      return [JSON.stringify(report.state, null, 2)];
    default:
      return [paint(report.text.replace(/\n$/, ""))];
  }
}

function stateLines(paint: Paint, resources: readonly StoredResource[]): string[] {
  if (resources.length === 0) return ["No resources are stored."];
  const width = resources.reduce((widest, { address }) => Math.max(widest, address.length), 0);
  return resources.map(({ address, status, protect, retainOnDelete, replaced }) => {
    const notes = [
      protect && "protected",
      retainOnDelete && "retained",
      replaced && `${replaced} replaced to delete`,
    ];
    const note = notes.filter(Boolean).join(", ");
    const state = paint(status, status === "ready" ? "green" : "yellow");
    return `${paint(address.padEnd(width))}  ${state}${paint(note && `  ${note}`, "dim")}`;
  });
}

/** An error of ours explains itself. One from the user's own code also needs the place that threw it. */
export function errorLines(paint: Paint, error: unknown, verbose: boolean): string[] {
  const head = `${paint("error:", "red")} ${paint(messageOf(error))}`;
  if (!isLongshoreError(error)) return [head, ...frames(paint, error, true)];
  const failed = isLongshoreError(error, "STACK_FAILED") ? error.details : undefined;
  const foreign = failed
    ? failed.failures
        .filter(({ address }) => verbose || address === undefined)
        .map((failure) => failure.error)
    : [error.cause].filter(() => verbose || error.code.startsWith("CLI_"));
  const done = failed?.changes.length ? [`Before that: ${tally(failed.changes, 0, "done")}`] : [];
  return [head, ...foreign.flatMap((cause) => frames(paint, cause, verbose)), ...done];
}

function frames(paint: Paint, error: unknown, all: boolean): string[] {
  const lines = error instanceof Error ? (error.stack ?? "").split("\n") : [];
  return lines
    .filter(
      (line) =>
        /^\s+at /.test(line) && (all || !/node_modules|node:|[/\\]dist[/\\]|<anonymous>\)$/.test(line)),
    )
    .map((line) => paint(line, "dim"));
}
