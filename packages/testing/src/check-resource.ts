import { type Contribution, is, LongshoreError, type Resource } from "@longshore/core";
import { plural } from "@longshore/core/internal";
import { runLifecycle } from "./check-resource-lifecycle.js";
import { createTrial } from "./check-resource-trial.js";

/** What {@link checkResource} tries. Only `input` is needed, and each further option checks more. */
export interface CheckResourceOptions<Input, Output> {
  /** What to create. */
  input: Input;
  /** Inputs to go through next. Each must differ from the one before. */
  changes?: readonly Input[];
  /** Inputs that `check` must refuse. */
  invalid?: readonly unknown[];
  /** Describes the world as plain data, such as a folder's listing. It shows stray writes and leftovers. */
  observe?: () => unknown;
  /** Alters or removes the thing behind the resource's back, for `read` to notice. */
  tamper?: (output: Output) => unknown;
  /** What other plugins of a stack would contribute. */
  contributes?: readonly Contribution[];
  /** The resource's id. Default: `checked`. */
  id?: string;
  signal?: AbortSignal;
}

/** One place where a resource breaks the contract. */
export interface ResourceViolation {
  /** Where in the lifecycle, such as `create, repeated`. */
  readonly step: string;
  readonly message: string;
}

/** What {@link checkResource} went through. */
export interface ResourceReport {
  readonly steps: readonly string[];
}

/**
 * Takes a resource through its whole lifecycle for real, repeating each side effect as a run does after a kill.
 * Rejects with `TESTING_CONTRACT_BROKEN`, with every violation in `details.violations`.
 */
export async function checkResource<Input, Checked, Output>(
  resource: Resource<Input, Checked, Output>,
  options: CheckResourceOptions<NoInfer<Input>, NoInfer<Output>>,
): Promise<ResourceReport> {
  is.assert("checkResource", options, optionsShape);
  const trial = createTrial(options);
  const cause = await runLifecycle(resource, options, trial);
  const { steps, violations } = trial;
  if (violations.length === 0) return { steps };

  const list = violations.map(({ step, message }) => `\n  - ${step}: ${message}`).join("");
  throw new LongshoreError(
    "TESTING_CONTRACT_BROKEN",
    `The resource breaks the contract in ${plural(violations.length, "place")}:${list}`,
    { subject: trial.id, cause, details: { violations } },
  );
}

const optionsShape = is.object({
  input: is.anything,
  changes: is.arrayOf(is.anything),
  invalid: is.arrayOf(is.anything),
  observe: is.func,
  tamper: is.func,
  contributes: is.arrayOf(is.anyObject),
  id: is.nonEmptyString,
  signal: is.signal,
} satisfies is.Validators<CheckResourceOptions<unknown, unknown>>);
