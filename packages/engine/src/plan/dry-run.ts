import { resolve } from "node:path";
import { holdsPlaceholder, type Prior } from "@longshore/core";
import { snapshot } from "@longshore/core/internal";
import type { ResourceChange } from "../results.js";
import { call } from "../run/call.js";
import type { Declared, Run } from "../run/run.js";
import { isFinished, priorOf } from "../state/records.js";
import type { Decision } from "./decide.js";
import { describeFields, leavesOf } from "./fields.js";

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
): Promise<{ change: ResourceChange; digest?: string }> {
  const { name, resource, input } = declared;
  const result = await call(run, declared, { instance: decision.reuse }, (context) =>
    resource.dryRun?.(snapshot(input, name.address, "input"), priorFor(declared, decision), context),
  );
  const { steps = [], warnings = [], unchecked = [], writes = [], digest } = result ?? {};
  if (run.preview) run.writes.push(...writes.map((path) => resolve(path)));

  run.secrets.add(steps);
  const redactor = run.secrets.redactor();
  const described = steps.map(async ({ action, subject, fields = [] }) => ({
    action,
    subject: redactor.text(subject),
    fields: await describeFields(fields, redactor),
  }));
  const change = {
    ...decision.change,
    ...(steps.length > 0 && { steps: await Promise.all(described) }),
    ...(warnings.length > 0 && { warnings: redactor.data(warnings) }),
    ...(unchecked.length > 0 && { unchecked: redactor.data(unchecked) }),
  };
  return { change, digest };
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
