import type { Contribution } from "@longshore/core";

/** What `checkResource` tries. Only `input` is needed, and each further option checks more. */
export interface CheckResourceOptions<Input, Output> {
  /** What to create. */
  input: Input;
  /** Inputs to go through next. Each must differ from the one before. */
  changes?: readonly Input[];
  /** Inputs that `check` must refuse. */
  invalid?: readonly unknown[];
  /** Describes the world as plain data, such as a directory's listing. It shows stray writes and leftovers. */
  observe?: () => unknown;
  /** Alters or removes the external resource behind the resource's back, for `read` to notice. */
  tamper?: (output: Output) => unknown;
  /** Runs `work` while the service cannot be reached, and then brings the service back. */
  offline?: (work: () => Promise<void>) => unknown;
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
