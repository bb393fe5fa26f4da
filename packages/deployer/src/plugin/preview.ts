import { isLongshoreError, type Json, type LongshoreEvent } from "@longshore/core";
import { describeObject } from "@longshore/kube";
import { bulleted } from "../objects/errors.js";
import type { ObjectDiff } from "../spec/results.js";

/** `Deployment shop/web: spec.replicas` for each field that would change, and `…: to be deleted` for any other action. */
export function pathsOf(changes: readonly ObjectDiff[]): string[] {
  return changes.flatMap((change) => {
    const { action, fields } = change;
    if (action === "unchanged" || action === "skipped") return [];
    const paths = fields.map(({ path }) => path);
    if (action !== "updated" || paths.length === 0) paths.unshift(`to be ${action}`);
    return paths.map((path) => `${describeObject(change)}: ${path}`);
  });
}

const SHOWN = 60;

function show(value: Json | undefined): string {
  const text = value === undefined ? "nothing" : JSON.stringify(value);
  return text.length > SHOWN ? `${text.slice(0, SHOWN - 1)}…` : text;
}

/** One event for each object whose fields would change. A stack's own list has values only for inputs. */
export function fieldEvents(changes: readonly ObjectDiff[]): LongshoreEvent[] {
  return changes.flatMap((change) => {
    const subject = describeObject(change);
    const lines = change.fields.map(({ path, before, after }) => `${path}: ${show(before)} → ${show(after)}`);
    return lines.length === 0
      ? []
      : { type: "release.diff", subject, message: `${subject} differs:${bulleted(lines)}`, change };
  });
}

/** In a preview, the kind or the namespace that a dry run needs may come from an earlier resource that has not run. */
export const lacksPrerequisite = (error: unknown): boolean =>
  isLongshoreError(error, "KUBE_UNKNOWN_KIND") || isLongshoreError(error, "KUBE_NOT_FOUND");
