import { type Change, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { codeOf, type Limiter, plural } from "@longshore/core/internal";
import type { Clock } from "@longshore/waiter";
import type { ResourceName } from "../address.js";
import type { StackEvent } from "../events.js";
import type { AnyResource, PluginSet } from "../plugins.js";
import type { Failure, FailureDetails, ResourceChange } from "../results.js";
import type { Instance, ResourceRecord } from "../state/records.js";
import type { WorkingCopy } from "../state/working-copy.js";
import type { StackSecrets } from "./secrets.js";

/** What the steps of one operation share. */
export interface Run {
  readonly stack: string;
  readonly preview: boolean;
  /** For each plugin, what stands for the run in the contexts of its calls. It gives no access to the run. */
  readonly keys: Map<string, object>;
  readonly keepGoing: boolean;
  readonly plugins: PluginSet;
  /** A preview edits it as `up` would, and never stores it. */
  readonly state: WorkingCopy;
  readonly secrets: StackSecrets;
  /** Fires on cancellation, and when state can no longer be written. */
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly concurrency: number;
  readonly limit: Limiter;
  readonly isTarget: (address: string) => boolean;
  readonly approve: ((change: Change) => boolean | Promise<boolean>) | undefined;
  /** Absent when nobody listens, so that `emit?.(…)` does not even build the event. */
  readonly emit: ((event: StackEvent) => void) | undefined;
  /** What the run has decided to delete. */
  readonly leaving: Set<Instance>;
  /** What it drops from state and leaves in place, by address. Later deletions must not take these with them. */
  readonly leftInPlace: Map<Instance, string>;
  /** In a preview: the absolute local paths that its changes would write. */
  readonly writes: string[];
  readonly changes: ResourceChange[];
  readonly warnings: string[];
  readonly failures: Failure[];
}

/** The resource that a step works on. */
export interface Subject {
  readonly name: ResourceName;
  readonly resource: AnyResource;
  readonly record: ResourceRecord;
}

/** One that the program declares. */
export interface Declared extends Subject {
  /** As `check` gave it. */
  readonly input: unknown;
  readonly adopt: boolean;
}

export function warn({ emit, secrets, warnings }: Run, subject: string, text: string): void {
  const message = secrets.redactor().text(text);
  warnings.push(message);
  emit?.({ type: "stack.warning", level: "warning", subject, message });
}

/** Records a failure. The run goes on to finish what is in flight. */
export function fail(run: Run, address: string, thrown: unknown): void {
  const error = run.secrets.redactor().error(thrown);
  const message = describe({ address, error });
  // A refresh and then a change may both fail for one reason.
  if (run.failures.some((earlier) => earlier.address === address && describe(earlier) === message)) return;
  run.failures.push({ address, error });
  run.emit?.({ type: "stack.failed", level: "warning", subject: address, message, error });
}

/** These say that something must stay, so whatever it depends on must stay too, even with `keepGoing`. */
const REFUSALS: unknown[] = ["STACK_PROTECTED", "STACK_REFUSED", "STACK_PLAN_MISMATCH", "STACK_ENDED"];

/** Whether a failure keeps the run from starting its next phase. */
export const mustStop = ({ failures, keepGoing }: Run): boolean =>
  failures.some(({ error }) => !keepGoing || REFUSALS.includes(codeOf(error)));

function describe({ address, error }: Failure): string {
  const message = messageOf(error);
  if (address === undefined) return `The program threw: ${message}`;
  return message.includes(address) ? message : `${address}: ${message}`;
}

const MAX_LISTED = 20;

/** The first few of many, for a message. */
export function listSome(items: readonly string[]): string[] {
  return items.length > MAX_LISTED
    ? [...items.slice(0, MAX_LISTED), `and ${items.length - MAX_LISTED} more`]
    : [...items];
}

/**
 * One error for all that went wrong. `unreached` are the stored resources that the run did not get to. It is
 * retryable if each failure is, and an error that does not say counts as such.
 */
export function stackFailed(run: Run, unreached: readonly string[]): LongshoreError<FailureDetails> {
  // Again, since a secret may have been declared after the failure that shows it.
  const failures = run.secrets.redactor().data([...run.failures]);
  const errors = failures.map(({ error }) => error);
  const failed = failures.flatMap(({ address }) => address ?? []);
  const left = [...new Set([...failed, ...unreached])];

  const lines = listSome(failures.map(describe));
  const list = lines.map((line) => `\n  - ${line.replaceAll("\n", "\n    ")}`).join("");
  const causes =
    errors.length === 1 ? `. ${lines.join("")}` : ` with ${plural(errors.length, "error")}:${list}`;
  const heldUp = left.length - new Set(failed).size;
  let advice = "";
  if (run.keepGoing && left.length > 0) advice = `\nLeft undone: ${listSome(left).join(", ")}.`;
  else if (heldUp > 0 && failed.length > 0 && !run.preview)
    advice = `\nThis held up ${plural(heldUp, "other resource")}. With keepGoing (--keep-going), a run goes on past a failure.`;

  return new LongshoreError("STACK_FAILED", `Stack "${run.stack}" failed${causes}${advice}`, {
    subject: run.stack,
    retryable: errors.every((error) => !isLongshoreError(error) || error.retryable),
    cause: errors.length === 1 ? errors[0] : new AggregateError(errors),
    details: { failures, changes: run.changes, ...(run.keepGoing && { left }) },
  });
}
