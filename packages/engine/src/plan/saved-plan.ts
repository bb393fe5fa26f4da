// A plan that is saved by a preview and holds a later `up` to it.
import { type DryRun, is, isSecret, LongshoreError } from "@longshore/core";
import { groupBy, sameValue, sha256 } from "@longshore/core/internal";
import type { ResourceName } from "../address.js";
import type { ChangeStep, FieldChange, ResourceChange } from "../results.js";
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
    /** For each path of the input, a digest of its value with secrets masked. Null for a secret. */
    readonly input: Readonly<Record<string, string | null>>;
    /** The paths that hold an assumed value. The input is then pinned as declared, since `check` may derive more from it. */
    readonly assumed?: readonly string[];
    /** From `dryRun`. */
    readonly digest?: string;
    /** A digest of each live value that `dryRun` would overwrite, with secrets masked. */
    readonly overwrites?: readonly string[];
  };
}

/** What a change was worked out from. */
export interface Basis {
  /** The input as the program gave it, and as `check` did. */
  readonly declared: unknown;
  readonly checked: unknown;
  readonly digest?: string | undefined;
  readonly overwrites?: DryRun["overwrites"];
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

/** A string that contains a secret is pinned with the secret masked. */
function pinOf(leaf: unknown, { secrets }: PlanContext): string | null {
  if (isSecret(leaf)) return null;
  if (!secrets.leaks(leaf)) return digestOf(leaf);
  return typeof leaf === "string" ? digestOf(secrets.redactor().text(leaf)) : null;
}

type Overwrite = NonNullable<DryRun["overwrites"]>[number];

function pinOfOverwrite({ subject, path, before }: Overwrite, pin: (leaf: unknown) => string | null): string {
  const leaves = [subject, path, ...[...leavesOf(before)].flat()];
  return digestOf(leaves.map(pin));
}

/** The change that stands in a plan for giving up a safeguard. `up` only stores it, so a preview does not list it. */
export function optionChange(name: ResourceName, option: Safeguard): [ResourceChange, Basis] {
  const change = { ...name, action: "update", paths: [OPTIONS + option], fields: [] } as const;
  return [change, { declared: undefined, checked: undefined, assumed: false }];
}

/** The resource options whose change lets a later run delete more. */
export type Safeguard = "protect" | "retainOnDelete" | "adopt";

const OPTIONS = "(options).";
const optionOf = ({ paths }: ResourceChange) =>
  paths.find((path) => path.startsWith(OPTIONS))?.slice(OPTIONS.length);

/** A hook that collects the changes of a preview into `changes`. */
export const recordInto =
  (changes: PlannedChange[]): PlanHook =>
  (change, { declared, checked, digest, overwrites, assumed }, context) => {
    const leaves = maskedLeaves(assumed ? declared : checked, context);
    const input = Object.fromEntries(leaves.map(([path, leaf]) => [path, pinOf(leaf, context)]));
    const assumedPaths = () =>
      leaves.flatMap(([path, leaf]) => (context.assumptions.covers(leaf) ? path : []));
    changes.push({
      ...change,
      pins: {
        input,
        ...(assumed && { assumed: assumedPaths() }),
        ...(digest !== undefined && { digest }),
        ...(overwrites && {
          overwrites: overwrites.map((each) => pinOfOverwrite(each, (leaf) => pinOf(leaf, context))),
        }),
      },
    });
  };

/**
 * A hook that refuses each change that `plan` lacks or shows otherwise. Steps and assumed values are compared only in
 * the preview that comes before `up`. During `up`, earlier changes may rightly alter both.
 */
export function holdTo(plan: Plan, pass: "preview" | "up"): PlanHook {
  const byAddress = groupBy(plan.changes, ({ address }) => address);
  return (change, basis, context) => {
    const option = optionOf(change);
    // Forgetting leaves in place what a planned deletion would have removed.
    const differences = (byAddress.get(change.address) ?? [])
      .filter(({ action }) => action === change.action || (action === "delete" && change.action === "forget"))
      .filter((planned) => optionOf(planned) === option)
      .map((planned) => differenceOf(planned, change, basis, { ...context, pass }));
    if (differences.includes(undefined)) return;
    const [difference = `the plan does not ${option ? `change its option ${option}` : "have that change"}`] =
      differences;
    const message = `Refused to ${change.action} ${change.address}: ${difference}. Make a new plan.`;
    throw new LongshoreError("STACK_PLAN_MISMATCH", message, { subject: change.address });
  };
}

function differenceOf(
  planned: PlannedChange,
  actual: ResourceChange,
  basis: Basis,
  context: PlanContext & { pass: "preview" | "up" },
): string | undefined {
  const { input = {}, assumed, digest } = planned.pins ?? {};
  const changed = changedInputs(input, assumed ? basis.declared : basis.checked, context);
  // A preview assumes the same values as the plan did, so it can compare the assumed paths too.
  const free = context.assumptions.made() ? [] : (assumed ?? []);
  const unexpected = changed.find((path) => !isUnder(path, free));
  if (unexpected !== undefined) return `its input differs from the plan's at ${unexpected || "its top"}`;
  if (actual.reason === "adopted" && planned.reason === "exists") return "the plan does not take it over";

  // The plan has the whole deletion, and could not look at its parts.
  if (planned.action === "delete" && planned.unchecked) return undefined;
  const loss = actual.steps?.find(
    (step) => (step.action === "delete" || step.action === "replace") && !counterpartIn(planned, step),
  );
  if (loss) return `it would also ${loss.action} ${loss.subject}`;

  // All else follows from the input, so it may differ where an assumed value has turned out otherwise.
  const mayDiffer = changed.length > 0 || free.some((path) => input[path] === null);
  if (mayDiffer || (basis.assumed && !assumed)) return undefined;
  if (digest !== undefined && digest !== basis.digest)
    return "what it is made from has changed since the plan";
  if (assumed && !(context.pass === "preview" && basis.assumed)) return undefined;
  // Steps that were worked out in different ways, such as with and without a server's defaults, cannot be compared.
  if (planned.unchecked ?? actual.unchecked) return differenceInOverwrites(planned, basis, context);
  const field = actual.fields.find((field) => !planned.fields.some((other) => sameValue(field, other)));
  if (field) return `it would change ${field.path} otherwise than the plan shows`;
  return context.pass === "preview" ? differenceInSteps(planned, actual, digest !== undefined) : undefined;
}

/** The paths at which an input is not what was pinned. Secrets are not pinned. */
function changedInputs(pins: Readonly<Record<string, string | null>>, input: unknown, context: PlanContext) {
  const [before, now] = [new Map(Object.entries(pins)), new Map(maskedLeaves(input, context))];
  const secrets = [...before.keys()].filter((path) => before.get(path) === null);
  // The plan may have met a string before the secret that is in it.
  const matches = (pin: string | null | undefined, leaf: unknown) =>
    pin === digestOf(leaf) || pin === pinOf(leaf, context);
  return [...new Set([...before.keys(), ...now.keys()])].filter(
    (path) => !(now.has(path) && matches(before.get(path), now.get(path))) && !isUnder(path, secrets),
  );
}

const isUnder = (path: string, parents: readonly string[]) =>
  parents.some((parent) => path === parent || path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`));

const counterpartIn = ({ steps }: ResourceChange, { action, subject }: ChangeStep) =>
  steps?.find((step) => step.action === action && step.subject === subject);

/**
 * A digest vouches for what is written, which may have random names and values in it. So with one, only what would be
 * overwritten is compared.
 */
function differenceInSteps(planned: ResourceChange, actual: ResourceChange, hasDigest: boolean) {
  const compared = (field: FieldChange) =>
    hasDigest ? [field.path, field.before, field.diff?.match(/^-.*/gm)] : field;
  for (const step of actual.steps ?? []) {
    if (hasDigest && step.action !== "update") continue;
    const shown = counterpartIn(planned, step)?.fields.map(compared);
    if (!shown) return `it would also ${step.action} ${step.subject}`;
    const field = step.fields.find((field) => !shown.some((other) => sameValue(compared(field), other)));
    if (field) return `it would change ${field.path} of ${step.subject} otherwise than the plan shows`;
  }
  return undefined;
}

function differenceInOverwrites({ pins }: PlannedChange, { overwrites }: Basis, context: PlanContext) {
  if (!pins?.overwrites) return undefined;
  const pinned = new Set(pins.overwrites);
  // The plan may have met a string before the secret that is in it.
  const ways = [digestOf, (leaf: unknown) => pinOf(leaf, context)];
  const other = overwrites?.find((each) => !ways.some((pin) => pinned.has(pinOfOverwrite(each, pin))));
  const what = other && context.secrets.redactor().text(`${other.path} of ${other.subject}`);
  return what && `it would change ${what} otherwise than the plan shows`;
}

const validChange = is.refined<Record<string, unknown>>(
  is.anyObject,
  ({ address, action, paths, fields }) =>
    (typeof address !== "string" || typeof action !== "string" || ![paths, fields].every(Array.isArray)) &&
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
