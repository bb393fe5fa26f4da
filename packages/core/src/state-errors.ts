// The errors that every stored format and store has in common.
import { LongshoreError } from "./error.js";

/** `subject` completes "The state of …". */
export function stateCorrupt(
  subject: string,
  problem: string,
  advice = "Restore it from a backup",
): LongshoreError {
  const message = `The state of ${subject} is corrupt: ${problem}. It was left untouched. ${advice}.`;
  return new LongshoreError("STATE_CORRUPT", message, { subject });
}

export function stateTooNew(subject: string, version: number, newest = 1): LongshoreError {
  const message = `The state of ${subject} has version ${version}, and this release reads up to version ${newest}. It was left untouched. Upgrade Longshore.`;
  return new LongshoreError("STATE_TOO_NEW", message, { subject });
}

export function stateLocked(stack: string, holder: string): LongshoreError {
  const message = `Stack "${stack}" is locked by ${holder}. Wait for that run to end; if it has died, its lock expires by itself.`;
  return new LongshoreError("STATE_LOCKED", message, {
    subject: stack,
    retryable: true,
    details: { holder },
  });
}
