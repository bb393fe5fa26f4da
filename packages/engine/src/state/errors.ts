import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";

export function corrupt(
  subject: string,
  problem: string,
  advice = "Restore it from a backup",
): LongshoreError {
  const message = `The state of ${subject} is corrupt: ${problem}. It was left untouched. ${advice}.`;
  return new LongshoreError("STATE_CORRUPT", message, { subject });
}

export function tooNew(subject: string, version: number, newest = 1): LongshoreError {
  const message = `The state of ${subject} has version ${version}, and this release reads up to version ${newest}. It was left untouched. Upgrade Longshore.`;
  return new LongshoreError("STATE_TOO_NEW", message, { subject });
}

export function locked(stack: string, holder: string): LongshoreError {
  const message = `Stack "${stack}" is locked by ${holder}. Wait for that run to end; if it has died, its lock expires by itself.`;
  return new LongshoreError("STATE_LOCKED", message, {
    subject: stack,
    retryable: true,
    details: { holder },
  });
}

export function lockLost(stack: string): LongshoreError {
  const message = `This run no longer holds the lock of stack "${stack}", so it stopped. Run it again once the other run has ended.`;
  return new LongshoreError("STATE_LOCK_LOST", message, { subject: stack, retryable: true });
}

export function cipherFailed(stack: string, cause: unknown): LongshoreError {
  if (isLongshoreError(cause)) return cause;
  const message = `The cipher of stack "${stack}" failed: ${messageOf(cause)}. Check that it has the key that wrote the state.`;
  return new LongshoreError("STATE_CIPHER_FAILED", message, { subject: stack, retryable: true, cause });
}
