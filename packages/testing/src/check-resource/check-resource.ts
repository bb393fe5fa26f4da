import { is, LongshoreError, type Resource } from "@longshore/core";
import { plural } from "@longshore/core/internal";
import { runLifecycle } from "./lifecycle.js";
import { createHarness } from "./harness.js";
import type { CheckResourceOptions } from "./types.js";

export type { CheckResourceOptions, ResourceViolation } from "./types.js";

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
  is.assert("checkResource", options, validOptions);
  const harness = createHarness(options);
  const cause = await runLifecycle(resource, options, harness);
  const { steps, violations } = harness;
  if (violations.length === 0) return { steps };

  const list = violations.map(({ step, message }) => `\n  - ${step}: ${message}`).join("");
  throw new LongshoreError(
    "TESTING_CONTRACT_BROKEN",
    `The resource breaks the contract in ${plural(violations.length, "place")}:${list}`,
    { subject: harness.id, cause, details: { violations: [...violations] } },
  );
}

const validOptions = is.object({
  input: is.anything,
  changes: is.arrayOf(is.anything),
  invalid: is.arrayOf(is.anything),
  observe: is.func,
  tamper: is.func,
  offline: is.func,
  contributes: is.arrayOf(is.anyObject),
  id: is.nonEmptyString,
  signal: is.signal,
} satisfies is.Validators<CheckResourceOptions<unknown, unknown>>);
