// A plan that is saved by a preview and holds a later `up` to it.
import { is, isSecret, LongshoreError } from "@longshore/core";
import { groupBy, sameValue, sha256 } from "@longshore/core/internal";
import type { ResourceChange } from "../results.js";
import type { StackSecrets } from "../run/secrets.js";
import type { Assumptions } from "./assumptions.js";
import { leavesOf } from "./fields.js";

/** What `stack.plan()` gives, for `up` to keep to. It is plain JSON, and holds no secret or digest of one. */
export interface Plan {
  readonly version: 1;
  readonly stack: string;
  readonly targets?: readonly string[];
  readonly refresh?: boolean;
  readonly changes: readonly PlannedChange[];
}

/** A change of a {@link Plan}. */
export interface PlannedChange extends ResourceChange {
  /** Opaque. What the change must have in `up`, beyond what it shows. */
  readonly pins?: {
    /** For each path of the input, a digest of its value. Null for a secret. */
    readonly input: Readonly<Record<string, string | null>>;
    /** The paths that hold an assumed value. The input is then pinned as declared, since `check` may derive more from it. */
    readonly assumed?: readonly string[];
    /** From `dryRun`. */
    readonly digest?: string;
  };
}

/** What a change was worked out from. */
export interface Basis {
  /** The input as the program gave it, and as `check` did. */
  readonly declared: unknown;
  readonly checked: unknown;
  readonly digest?: string | undefined;
  /** The input holds an assumed value. */
  readonly assumed: boolean;
}

/** Sees each change of a run before it is made or listed, and may refuse it. The basis of a deletion is the stored input. */
export type PlanHook = (change: ResourceChange, basis: Basis, context: PlanContext) => void;

interface PlanContext {
  readonly secrets: StackSecrets;
  readonly assumptions: Assumptions;
}

function digestOf(leaf: unknown): string {
  if (leaf instanceof Uint8Array) return sha256(leaf).slice(0, 24);
  return sha256(`${typeof leaf} ${typeof leaf === "bigint" ? String(leaf) : JSON.stringify(leaf)}`).slice(
    0,
    24,
  );
}

const maskedLeaves = (input: unknown, { secrets }: PlanContext) =>
  Array.from(leavesOf(input), ([path, leaf]) => [secrets.redactor().text(path), leaf] as const);

/** A hook that collects the changes of a preview into `changes`. */
export const recordInto =
  (changes: PlannedChange[]): PlanHook =>
  (change, { declared, checked, digest, assumed }, context) => {
    const leaves = maskedLeaves(assumed ? declared : checked, context);
    const isHidden = (leaf: unknown) => isSecret(leaf) || context.secrets.leaks(leaf);
    const input = Object.fromEntries(
      leaves.map(([path, leaf]) => [path, isHidden(leaf) ? null : digestOf(leaf)]),
    );
    const assumedPaths = () =>
      leaves.flatMap(([path, leaf]) => (context.assumptions.covers(leaf) ? path : []));
    changes.push({
      ...change,
      pins: { input, ...(assumed ? { assumed: assumedPaths() } : digest !== undefined && { digest }) },
    });
  };

/** A hook that refuses each change that `plan` lacks or shows otherwise. */
export function holdTo(plan: Plan): PlanHook {
  const byAddress = groupBy(plan.changes, ({ address }) => address);
  return (change, basis, context) => {
    // Forgetting leaves in place what a planned deletion would have removed.
    const differences = (byAddress.get(change.address) ?? [])
      .filter(({ action }) => action === change.action || (action === "delete" && change.action === "forget"))
      .map((planned) => differenceOf(planned, change, basis, context));
    if (differences.includes(undefined)) return;
    const [difference = "the plan does not have that change"] = differences;
    const message = `Refused to ${change.action} ${change.address}: ${difference}. Make a new plan.`;
    throw new LongshoreError("STACK_PLAN_MISMATCH", message, { subject: change.address });
  };
}

function differenceOf(
  planned: PlannedChange,
  actual: ResourceChange,
  basis: Basis,
  context: PlanContext,
): string | undefined {
  const { input = {}, assumed, digest } = planned.pins ?? {};
  const before = new Map(Object.entries(input));
  const now = new Map(
    maskedLeaves(assumed ? basis.declared : basis.checked, context).map(([path, leaf]) => [
      path,
      digestOf(leaf),
    ]),
  );
  // The preview before `up` assumes what the plan did, so there a value that only resembles an assumed one is held too.
  const free = [...before.keys()]
    .filter((path) => before.get(path) === null)
    .concat(context.assumptions.made() ? [] : (assumed ?? []));
  const isFree = (path: string) =>
    free.some((start) => path === start || path.startsWith(`${start}.`) || path.startsWith(`${start}[`));
  const changed = [...new Set([...before.keys(), ...now.keys()])].find(
    (path) => before.get(path) !== now.get(path) && !isFree(path),
  );
  if (changed !== undefined) return `its input differs from the plan's at ${changed || "its top"}`;
  if (actual.reason === "adopted" && planned.reason === "exists") return "the plan does not take it over";

  const loss = actual.steps?.find(
    ({ action, subject }) =>
      (action === "delete" || action === "replace") &&
      !planned.steps?.some((step) => step.action === action && step.subject === subject),
  );
  if (loss) return `it would also ${loss.action} ${loss.subject}`;
  if (assumed || basis.assumed) return undefined;
  if (digest !== undefined && digest !== basis.digest)
    return "what it is made from has changed since the plan";
  if (planned.unchecked ?? actual.unchecked) return undefined;
  const field = actual.fields.find((field) => !planned.fields.some((other) => sameValue(field, other)));
  return field && `it would change ${field.path} otherwise than the plan shows`;
}

const validChange = is.refined<Record<string, unknown>>(
  is.anyObject,
  ({ address, action, fields }) =>
    (typeof address !== "string" || typeof action !== "string" || !Array.isArray(fields)) &&
    "expected a change",
);

const validPlan = is.object(
  {
    version: is.oneOf(1),
    stack: is.nonEmptyString,
    targets: is.arrayOf(is.nonEmptyString),
    refresh: is.boolean,
    changes: is.arrayOf(validChange),
  } satisfies is.Validators<Plan>,
  "version",
  "stack",
  "changes",
);

/** Refuses a plan that is malformed, newer than this release, or for another stack. */
export function checkPlan(stack: string, plan: Plan): void {
  const version: unknown = plan.version;
  if (typeof version === "number" && version > 1) {
    const message = `The plan has version ${version}, and this release reads version 1. Upgrade Longshore, or make a new plan.`;
    throw new LongshoreError("STACK_PLAN_TOO_NEW", message, { subject: stack });
  }
  is.assert("the plan", plan, validPlan);
  if (plan.stack === stack) return;
  const message = `The plan is for stack "${plan.stack}", not "${stack}". Check the environment, or make a new plan.`;
  throw new LongshoreError("STACK_PLAN_MISMATCH", message, { subject: stack });
}
