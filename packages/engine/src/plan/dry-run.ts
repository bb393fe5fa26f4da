import { resolve } from "node:path";
import {
  type DryRun,
  holdsPlaceholder,
  isLongshoreError,
  messageOf,
  type Prior,
  type Sibling,
} from "@longshore/core";
import { snapshot } from "@longshore/core/internal";
import type { ResourceChange } from "../results.js";
import { call } from "../run/call.js";
import type { Declared, Run } from "../run/run.js";
import { isFinished, priorOf } from "../state/records.js";
import type { Decision } from "./decide.js";
import { describeFields, leavesOf } from "./fields.js";
import type { TrackedInstance } from "./ownership.js";

/** What is there now, if a change works on it in place. */
export function priorFor(
  { input }: Declared,
  { reuse, lookup }: Decision,
): Prior<unknown, unknown> | undefined {
  if (reuse && isFinished(reuse)) return priorOf(reuse);
  return !reuse && lookup?.found !== undefined
    ? priorOf({ input, output: lookup.found, rank: 0 })
    : undefined;
}

/** Adds to a change what the resource's `dryRun` finds. */
export async function dryRun(
  run: Run,
  declared: Declared,
  decision: Decision,
): Promise<{ change: ResourceChange } & Pick<DryRun, "digest" | "overwrites">> {
  const { name, resource, input } = declared;
  const result = await call(run, declared, { instance: decision.reuse }, (context) =>
    resource.dryRun?.(snapshot(input, name.address, "input"), priorFor(declared, decision), context),
  );
  if (run.preview) run.writes.push(...(result?.writes ?? []).map((path) => resolve(path)));
  const { digest, overwrites } = result ?? {};
  return { change: await withFindings(run, decision.change, result), digest, overwrites };
}

/** Adds to a change what the resource's `dryRunDelete` finds for an external resource that the change deletes. */
export async function dryRunDelete(
  run: Run,
  tracked: TrackedInstance,
  change: ResourceChange,
  untargeted: readonly Sibling[] = [],
): Promise<ResourceChange> {
  const { resource, instance } = tracked;
  if (!resource.dryRunDelete || instance.drift === "gone") return change;
  const { input, output } = priorOf(instance);
  const result = await call(run, tracked, { instance, untargeted }, (context) =>
    resource.dryRunDelete?.(input, context, output),
  ).catch((error: unknown) => {
    if (!run.preview || run.signal.aborted || isLongshoreError(error, "STACK_REFUSED")) throw error;
    // A preview may lack the credentials or the key that `up` has, and the deletion itself is certain without them.
    return { unchecked: [`what would be deleted is not known: ${messageOf(error)}`] };
  });
  return withFindings(run, change, result);
}

/** Whether it is certain that deleting an external resource would touch nothing, as for commands with no undo. */
export async function hasNothingToDelete(run: Run, tracked: TrackedInstance): Promise<boolean> {
  const { resource, instance } = tracked;
  if (!resource.delete) return true;
  if (!resource.dryRunDelete) return false;
  const { input, output } = priorOf(instance);
  // If it cannot be asked, the deletion itself says why.
  const { steps, warnings, unchecked }: DryRun =
    (await call(run, tracked, { instance }, (context) =>
      resource.dryRunDelete?.(input, context, output),
    ).catch(() => undefined)) ?? {};
  return steps?.length === 0 && !warnings?.length && !unchecked?.length;
}

async function withFindings(
  run: Run,
  change: ResourceChange,
  { steps = [], warnings = [], unchecked = [], assumed }: DryRun = {},
): Promise<ResourceChange> {
  run.secrets.add(steps);
  const redactor = run.secrets.redactor();
  const described = steps.map(async ({ action, subject, fields = [] }) => ({
    action,
    subject: redactor.text(subject),
    fields: await describeFields(fields, redactor),
  }));
  return {
    ...change,
    ...(assumed && { assumed }),
    ...(steps.length > 0 && { steps: [...(change.steps ?? []), ...(await Promise.all(described))] }),
    ...(warnings.length > 0 && { warnings: [...(change.warnings ?? []), ...redactor.data(warnings)] }),
    ...(unchecked.length > 0 && { unchecked: [...(change.unchecked ?? []), ...redactor.data(unchecked)] }),
  };
}

/** Adds the fields of the input that hold a placeholder, which a creation would not show otherwise. */
export async function withPlaceholders(
  run: Run,
  change: ResourceChange,
  input: unknown,
): Promise<ResourceChange> {
  if (change.action !== "create") return change;
  const unknown = [...leavesOf(input)].filter(
    ([path, leaf]) => holdsPlaceholder(leaf) && !change.paths.includes(path),
  );
  const fields = await describeFields(
    unknown.map(([path, after]) => ({ path, after })),
    run.secrets.redactor(),
  );
  return { ...change, fields: [...change.fields, ...fields] };
}
