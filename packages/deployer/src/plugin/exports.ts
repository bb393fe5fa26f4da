import { type InputIssue, is, isSecret } from "@longshore/core";
import type { LiveObject } from "@longshore/kube";
import { targetCluster } from "../actions/options.js";
import { exportFromObject, readFromObject, type StoredExport, toExportValues } from "../objects/exports.js";
import { exportPathIssues, exportValidators } from "../spec/validate.js";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { PluginContext, Operation } from "./context.js";

/** The exports that come from live objects, each with its cluster and with its namespace defaulted. */
function locateExports(operation: Operation, specs: ExportSpecs, namespace: string | undefined) {
  return Object.entries(specs).flatMap(([key, { from, ...spec }]) => {
    if (!from) return [];
    const context = { ...operation, cluster: targetCluster(operation, spec.target) };
    return { key, context, spec: { ...spec, from: { ...from, namespace: from.namespace ?? namespace } } };
  });
}

/** Reads the exports that come from live objects, and waits for those that are not there yet. */
export async function readExports(
  operation: Operation,
  specs: ExportSpecs = {},
  namespace?: string,
  secretPathsOf?: (object: LiveObject) => ReadonlySet<string> | undefined,
): Promise<ExportValues> {
  const read = locateExports(operation, specs, namespace).map(
    async ({ key, context, spec }) =>
      [key, await exportFromObject(context, key, spec, secretPathsOf)] as const,
  );
  return toExportValues(Object.fromEntries(await Promise.all(read)));
}

/** `known`, with what live objects say now. An export that has gone is null, and a secret stays one. */
export async function rereadExports(
  operation: Operation,
  known: ExportValues,
  specs: ExportSpecs = {},
  namespace?: string,
): Promise<ExportValues> {
  const reread = locateExports(operation, specs, namespace).map(async ({ key, context, spec }) => {
    const { found } = await readFromObject(context, key, spec);
    const current: StoredExport =
      found && isSecret(known[key]) ? { ...found, secret: true } : (found ?? { value: null });
    return [key, current] as const;
  });
  return { ...known, ...toExportValues(Object.fromEntries(await Promise.all(reread))) };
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
