import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";

export function lockLost(stack: string): LongshoreError {
  const message = `This run no longer holds the lock of stack "${stack}", so it stopped. Run it again once the other run has ended.`;
  return new LongshoreError("STATE_LOCK_LOST", message, { subject: stack, retryable: true });
}

export function cipherFailed(stack: string, cause: unknown): LongshoreError {
  if (isLongshoreError(cause)) return cause;
  const message = `The cipher of stack "${stack}" failed: ${messageOf(cause)}. Check that it has the key that wrote the state.`;
  return new LongshoreError("STATE_CIPHER_FAILED", message, { subject: stack, retryable: true, cause });
}
