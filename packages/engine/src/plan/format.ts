import type { FieldChange, ResourceChange } from "../results.js";

const SIGNS = { create: "+", update: "~", replace: "±", delete: "-", run: ">" };

/**
 * The lines that go under a change or a drift: its fields with their diffs, its steps, its warnings and what was not
 * checked. Each starts with its indentation.
 */
export function detailLines(
  change: Pick<ResourceChange, "fields" | "steps" | "warnings" | "unchecked">,
): string[] {
  const { fields, steps = [], warnings = [], unchecked = [] } = change;
  // A path with no values names a part, which the steps show in full.
  const shown =
    steps.length > 0 ? fields.filter(({ before, after }) => (before ?? after) !== undefined) : fields;
  return indent([
    ...shown.flatMap(fieldLines),
    ...steps.flatMap(({ action, subject, fields }) => [
      `${SIGNS[action]} ${action} ${subject}`,
      ...indent(fields.flatMap(fieldLines)),
    ]),
    ...warnings.map((message) => `warning: ${message}`),
    ...unchecked.map((message) => `not checked: ${message}`),
  ]);
}

function fieldLines({ path, before, after, diff }: FieldChange): string[] {
  const name = path || "(all of it)";
  if (diff !== undefined) return [`${name}:`, ...indent(diff.split("\n"))];
  return [(before ?? after) === undefined ? name : `${name}: ${before ?? "(none)"} → ${after ?? "(none)"}`];
}

const indent = (lines: readonly string[]) => lines.map((line) => `    ${line}`);
