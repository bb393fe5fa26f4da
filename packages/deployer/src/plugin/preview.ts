// What the plugin's resources tell a preview.
import {
  type DryRun,
  holdsPlaceholder,
  isLongshoreError,
  knownAfterApply,
  type LongshoreEvent,
  messageOf,
  type ResourceContext,
  secret,
} from "@longshore/core";
import { describeObject, keyOf } from "@longshore/kube";
import type { ExportSpecs, ExportValues } from "../spec/exports.js";
import type { ObjectChange, ObjectDiff, PreviewedObject, ReleaseDiff } from "../spec/results.js";
import type { PluginContext } from "./context.js";
import { findHeirs } from "./hand-over.js";
import { forecastOf } from "./forecast.js";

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

/** For programs that listen. People see the same values in a preview's steps, so the command does not print it. */
export function diffEvent({
  predicted,
  ...change
}: PreviewedObject): LongshoreEvent & { change: ObjectDiff } {
  const subject = describeObject(change);
  const message = `${subject} differs: ${change.fields.map(({ path }) => path).join(", ")}`;
  return { type: "release.diff", level: "debug", subject, message, change };
}

const STEP_ACTIONS = {
  created: "create",
  updated: "update",
  recreated: "replace",
  deleted: "delete",
} as const;
const MASKED = secret("");

/** A step for each object that would be written or deleted. */
export function dryRunOf(
  changes: readonly PreviewedObject[],
): Required<Pick<DryRun, "steps" | "warnings" | "unchecked" | "overwrites">> {
  const unmask = (value: unknown) => (value === MASKED.toJSON() ? MASKED : value);
  const steps = changes.flatMap(({ action, fields, ...ref }) => {
    if (action === "unchanged" || action === "skipped" || action === "orphaned") return [];
    const values = fields.map(({ path, before, after }) => ({
      path,
      before: unmask(before),
      after: unmask(after),
    }));
    return { action: STEP_ACTIONS[action], subject: describeObject(ref), fields: values };
  });
  const warnings = changes.flatMap(({ action, reason = "", ...ref }) =>
    action === "orphaned" ? `${describeObject(ref)} leaves the release and is not deleted: ${reason}` : [],
  );
  // Without write permission every object has the same reason, which is worth one line.
  const unchecked = [...new Set(changes.flatMap(({ unchecked }) => unchecked ?? []))].map((reason) => {
    const [first = "", ...others] = changes
      .filter(({ unchecked }) => unchecked === reason)
      .map(describeObject);
    return `${first}${others.length > 0 ? ` and ${others.length} more` : ""}: ${reason}`;
  });
  const overwrites = changes.flatMap(({ predicted = [], ...ref }) =>
    predicted.map(({ path, before }) => ({ subject: describeObject(ref), path, before })),
  );
  return { steps, warnings, unchecked, overwrites };
}

/** A step for each hook that would run. */
export const hookSteps = (hooks: ReleaseDiff["hooks"] = []) =>
  hooks.map((hook) => ({ action: "run" as const, subject: `${hook.event} hook ${describeObject(hook)}` }));

/** A step for each object that a resource's deletion would delete, and a warning for each that would stay. */
export async function dryRunOfDeletion(
  plugin: PluginContext,
  context: ResourceContext,
  changes: readonly Omit<ObjectDiff, "fields">[],
): Promise<Required<Pick<DryRun, "steps" | "warnings" | "unchecked">>> {
  const heirs = await findHeirs(plugin, context, changes);
  function whyKept(change: ObjectChange): string | undefined {
    const key = keyOf(change);
    if (change.action === "orphaned") return change.reason ?? "";
    const heir = heirs.find(({ declared }) => declared.some((ref) => keyOf(ref) === key));
    return heir && `"${heir.id}" declares it too`;
  }
  const deleted = changes.filter((change) => whyKept(change) === undefined);
  const warnings = changes.flatMap((change) => {
    const reason = whyKept(change);
    return reason === undefined ? [] : `${describeObject(change)} is not deleted: ${reason}`;
  });
  forecastOf(context)?.noteRemoved(deleted.map(keyOf));
  return { ...dryRunOf(deleted.map((change) => ({ ...change, fields: [] }))), warnings };
}

/**
 * Why an error in a preview need not happen in `up`, if so: the input has values that are not known yet, or an
 * earlier change of the same preview may bring a namespace, a custom kind or what the chart looks up.
 */
export function whyPremature(context: ResourceContext, input: unknown, error: unknown): string | undefined {
  if (!context.preview || context.signal.aborted) return undefined;
  if (holdsPlaceholder(input) && !isIndependentOfValues(input, error))
    return `its input is not known yet. With placeholders: ${messageOf(error)}`;
  const forecast = forecastOf(context);
  if (!forecast?.hasChanges) return undefined;
  if (isLongshoreError(error, "CHART_RENDER_FAILED")) {
    if (
      forecast.lookupMissed &&
      /nil pointer|index of (untyped )?nil|can't evaluate field/.test(error.message)
    )
      forecast.doubts.add("the chart looks up an object that does not exist yet");
    if (forecast.doubts.size > 0) return `the chart does not render yet: ${error.message}`;
  }
  if (
    isLongshoreError(error, "RELEASE_NOT_OWNER") &&
    forecast.isUntried((error.details as { owner?: string } | undefined)?.owner)
  ) {
    forecast.doubts.add("an earlier change, which could not be checked, may prune an object that it needs");
    return error.message;
  }
  const mayAppear =
    isLongshoreError(error, "KUBE_NOT_FOUND") ||
    (isLongshoreError(error, "KUBE_FORBIDDEN") && /not found|was found/.test(error.message)) ||
    // The group of a custom kind has a dot.
    (isLongshoreError(error, "KUBE_UNKNOWN_KIND") && /\w\.[\w-]+\/v\d/.test(error.message));
  if (!mayAppear) return undefined;
  return `an earlier change may bring what it needs. Now: ${messageOf(error)}`;
}

/** Whether a release fails for its chart or its owner, which no placeholder in its values can be the cause of. */
function isIndependentOfValues(input: unknown, error: unknown): boolean {
  const { chart, name, namespace } = input as Record<string, unknown>;
  if (chart === undefined || holdsPlaceholder([chart, name, namespace]) || !isLongshoreError(error))
    return false;
  return (
    error.code === "RELEASE_NOT_OWNER" ||
    (/^(CHART|REGISTRY)_/.test(error.code) && !VALUE_ERRORS.includes(error.code))
  );
}

const VALUE_ERRORS = ["CHART_RENDER_FAILED", "CHART_VALUES_INVALID"];

/** Runs a dry run and adds it to the preview's forecast. A premature failure is reported as not checked. */
export async function tryDryRun(
  context: ResourceContext,
  input: unknown,
  dryRun: () => Promise<DryRun>,
): Promise<DryRun> {
  const result = await dryRun().catch((error: unknown): DryRun => {
    const reason = whyPremature(context, input, error);
    if (reason === undefined) throw error;
    return { unchecked: [reason] };
  });
  const forecast = forecastOf(context);
  if (forecast?.mayTakeOver && result.steps?.some(({ action }) => action === "delete"))
    forecast.doubts.add("an earlier change, which could not be checked, may take over what it prunes");
  forecast?.commit();
  if (!forecast?.doubts.size) return result;
  return { ...result, assumed: true, unchecked: [...forecast.doubts, ...(result.unchecked ?? [])] };
}

/** Placeholders for the exports that have no stored value. Nothing if all have one, since the engine assumes those. */
export function plannedExports(
  specs: ExportSpecs = {},
  { priorOutput }: ResourceContext,
): { exports?: ExportValues } {
  const stored = (priorOutput as { exports: ExportValues } | undefined)?.exports;
  if (stored && Object.keys(specs).every((key) => key in stored)) return {};
  const entries = Object.entries(specs).map(([key, { from, via, ...spec }]) => {
    const isSecretExport = spec.secret === true || (via ?? from)?.kind === "Secret";
    return [key, stored?.[key] ?? (isSecretExport ? secret(knownAfterApply()) : knownAfterApply())] as const;
  });
  return { exports: Object.fromEntries(entries) };
}
