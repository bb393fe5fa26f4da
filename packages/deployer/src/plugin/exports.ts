import { type InputIssue, is, isLongshoreError, isSecret, secret } from "@longshore/core";
import type { LiveObject } from "@longshore/kube";
import { createDeadline } from "@longshore/waiter";
import { targetCluster } from "../actions/options.js";
import { exportFromObject, toExportValues } from "../objects/exports.js";
import { exportPathIssues, exportValidators } from "../spec/validate.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { PluginContext, Operation } from "./context.js";

/** How long a refresh waits for an export that is missing. */
const REREAD_TIMEOUT = "2s";

/** Reads the exports that come from live objects, and waits for those that are not there yet. */
export async function readExports(
  operation: Operation,
  specs: ExportSpecs = {},
  namespace?: string,
  secretPathsOf?: (object: LiveObject) => ReadonlySet<string> | undefined,
): Promise<ExportValues> {
  const read = Object.entries(specs).flatMap(([key, { from, ...spec }]) => {
    if (!from) return [];
    const placed = { ...spec, from: { ...from, namespace: from.namespace ?? namespace } };
    return exportFromObject(
      { ...operation, cluster: targetCluster(operation, spec.target) },
      key,
      placed,
      secretPathsOf,
    ).then((value) => [key, value] as const);
  });
  return toExportValues(Object.fromEntries(await Promise.all(read)));
}

/** `known`, with what live objects say now. An export that has gone is null, and a secret stays one. */
export async function rereadExports(
  operation: Operation,
  known: ExportValues,
  specs: ExportSpecs = {},
  namespace?: string,
): Promise<ExportValues> {
  const deadline = createDeadline(REREAD_TIMEOUT, { signal: operation.signal, clock: operation.clock });
  const reread = Object.entries(specs).map(async ([key, spec]) => {
    try {
      const { [key]: value = known[key] } = await readExports(
        { ...operation, signal: deadline.signal },
        { [key]: spec },
        namespace,
      );
      return [key, isSecret(known[key]) && !isSecret(value) ? secret(value) : value];
    } catch (error) {
      if (operation.signal.aborted || !isLongshoreError(error, "TIMEOUT")) throw error;
      return [key, null];
    }
  });
  try {
    return Object.fromEntries(await Promise.all(reread)) as ExportValues;
  } finally {
    deadline.close();
  }
}

/** Validates a `target`. */
export function targetValidator({ settings }: PluginContext): is.Validator {
  const names = Object.keys(settings.targets ?? {});
  return is.rule(
    (name) => names.includes(name as string),
    `one of the plugin's targets (${names.join(", ") || "it has none"})`,
  );
}

/** Every issue of an input's `exports`. Each must have `path`, and what `required` names. */
export async function exportIssues(
  plugin: PluginContext,
  specs: unknown,
  ...required: string[]
): Promise<InputIssue[]> {
  if (specs === undefined) return [];
  const one = is.object({ ...exportValidators, target: targetValidator(plugin) }, "path", ...required);
  const issues = is.recordOf(one)(specs, "exports");
  return issues.length > 0 ? issues : exportPathIssues(specs as ExportSpecs);
}
