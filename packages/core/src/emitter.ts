import type { LongshoreEvent } from "./event.js";
import { messageOf } from "./error.js";

/**
 * Hands each event to the listeners that are given. A listener's bug must not come between a side effect and
 * its record, so what it throws or rejects with becomes a warning of the process.
 */
export function createEmitter<Event extends LongshoreEvent>(
  ...listeners: (((event: Event) => unknown) | undefined)[]
): (event: Event) => void {
  return (event) => {
    for (const listener of listeners) {
      try {
        const result = listener?.(event);
        if (result instanceof Promise) result.catch((error: unknown) => warn(event, error));
      } catch (error) {
        warn(event, error);
      }
    }
  };
}

function warn(event: LongshoreEvent, error: unknown): void {
  // eslint-disable-next-line no-restricted-globals -- Node decides whether and where a warning is shown.
  process.emitWarning(`onEvent threw on ${event.type}: ${messageOf(error)}`, "LongshoreWarning");
}
