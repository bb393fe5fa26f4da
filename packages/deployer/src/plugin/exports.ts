import { type InputIssue, is, isLongshoreError, isSecret, secret } from "@longshore/core";
import { createDeadline } from "@longshore/waiter";
import { clusterOf } from "../actions/environment.js";
import { exportFromObject, toExportValues } from "../objects/exports.js";
import { exportPathIssues, exportShapes } from "../spec/check.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { Host, Job } from "./host.js";

/** The exports of an input that has none. */
export type NoExports = { [Key in never]: never };

/** How long a look at exports waits for one that is missing. */
const PATIENCE = "2s";

/** Reads the exports that come from live objects, and waits for those that are not there yet. */
export async function readExports(
  job: Job,
  specs: ExportSpecs = {},
  namespace?: string,
): Promise<ExportValues> {
  const read = Object.entries(specs).flatMap(([key, { from, ...spec }]) => {
    if (!from) return [];
    const placed = { ...spec, from: { ...from, namespace: from.namespace ?? namespace } };
    return exportFromObject({ ...job, cluster: clusterOf(job, spec.target) }, key, placed).then(
      (value) => [key, value] as const,
    );
  });
  return toExportValues(Object.fromEntries(await Promise.all(read)));
}

/** `known`, with what live objects say now. An export that has gone is null, and a secret stays one. */
export async function rereadExports(
  job: Job,
  known: ExportValues,
  specs: ExportSpecs = {},
  namespace?: string,
): Promise<ExportValues> {
  const deadline = createDeadline(PATIENCE, { signal: job.signal, clock: job.clock });
  const reread = Object.entries(specs).map(async ([key, spec]) => {
    try {
      const { [key]: value = known[key] } = await readExports(
        { ...job, signal: deadline.signal },
        { [key]: spec },
        namespace,
      );
      return [key, isSecret(known[key]) && !isSecret(value) ? secret(value) : value];
    } catch (error) {
      if (job.signal.aborted || !isLongshoreError(error, "TIMEOUT")) throw error;
      return [key, null];
    }
  });
  try {
    return Object.fromEntries(await Promise.all(reread)) as ExportValues;
  } finally {
    deadline.close();
  }
}

/** The shape of a `target`. */
export function targetShape({ settings }: Host): is.Validator {
  const names = Object.keys(settings.targets ?? {});
  return is.rule(
    (name) => names.includes(name as string),
    `one of the plugin's targets (${names.join(", ") || "it has none"})`,
  );
}

/** Every fault of an input's `exports`. Each must have `path`, and what `required` names. */
export async function exportIssues(host: Host, specs: unknown, ...required: string[]): Promise<InputIssue[]> {
  if (specs === undefined) return [];
  const one = is.object({ ...exportShapes, target: targetShape(host) }, "path", ...required);
  const issues = is.recordOf(one)(specs, "exports");
  return issues.length > 0 ? issues : exportPathIssues(specs as ExportSpecs);
}
