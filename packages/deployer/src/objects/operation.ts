import type { Duration, Redactor } from "@longshore/core";
import { createEmitter } from "@longshore/core/internal";
import { createDeadline } from "@longshore/waiter";
import type { ObjectContext } from "./context.js";
import { redactEvent, safeError } from "./secrets.js";

/** The settings of one operation that has no release behind it. */
export interface OperationOptions extends Omit<ObjectContext, "emit"> {
  readonly subject: string;
  readonly timeout: Duration;
  readonly redactor: Redactor;
  readonly listeners: readonly (ObjectContext["emit"] | undefined)[];
}

/** Runs `body` under one deadline, and keeps secrets out of its events and errors. */
export async function withObjectContext<T>(
  { subject, timeout, redactor, listeners, signal, ...shared }: OperationOptions,
  body: (context: ObjectContext) => Promise<T>,
): Promise<T> {
  const deadline = createDeadline(timeout, { subject, signal, clock: shared.clock });
  const emit = createEmitter(...listeners);
  try {
    return await body({
      ...shared,
      signal: deadline.signal,
      emit: (event) => emit(redactEvent(event, redactor)),
    });
  } catch (error) {
    throw signal.aborted ? error : safeError(error, redactor, subject);
  } finally {
    deadline.close();
  }
}
