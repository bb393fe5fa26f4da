import { createRedactor, isLongshoreError, type Redactor, secret } from "@longshore/core";
import { type Codec, wrapMatches } from "../state/codec.js";

/** Every secret that a run has met: in state, in inputs and in outputs. */
export interface StackSecrets {
  /** The tree is searched only once there is something to mask or store, which an unchanged run never has. */
  readonly add: (tree: unknown) => void;
  readonly redactor: () => Redactor;
  /** The stack has none, as most have not, and nothing needs to be searched. */
  readonly isEmpty: () => boolean;
  /** Whether a plain value contains one of them, or did when it was stored. */
  readonly leaks: (value: unknown) => boolean;
  /** The outputs, with what contains a secret wrapped in `secret()`. */
  readonly conceal: (outputs: unknown) => unknown;
}

/** A shorter value that equals a secret, such as a replica count, is much more likely to do so by coincidence. */
const MIN_CONCEALED_LENGTH = 6;

export function createStackSecrets(
  { secrets, unsealed }: Pick<Codec, "secrets" | "unsealed">,
  shared?: Redactor,
): StackSecrets {
  const known = shared ?? createRedactor();
  const unsearched: unknown[] = [secrets];
  let unsealedKnown = false;

  function redactor(): Redactor {
    for (const tree of unsearched.splice(0)) {
      try {
        known.add(tree);
      } catch (error) {
        // An input may hold an output that a preview does not know, which has then ended its own branch.
        if (!isLongshoreError(error, "STACK_OUTPUT_UNKNOWN")) throw error;
      }
    }
    // If the secret that such a value held has left the stack, nothing says which part of it that was.
    for (const value of unsealedKnown ? [] : unsealed)
      if (typeof value === "string" && !known.contains(value)) known.add(secret(value));
    unsealedKnown = true;
    return known;
  }

  function leaks(value: unknown): boolean {
    if (unsealed.has(value)) return true;
    if (typeof value === "string" || value instanceof Uint8Array) return redactor().contains(value);
    return (
      (typeof value === "number" || typeof value === "bigint") &&
      value > 999 &&
      redactor().contains(String(value))
    );
  }

  const mustConceal = (value: unknown) => leaks(value) && String(value).length >= MIN_CONCEALED_LENGTH;
  function add(tree: unknown): void {
    unsearched.push(tree);
    // Its owner may use it at any moment.
    if (shared) redactor();
  }

  return {
    add,
    redactor,
    isEmpty: () => unsealed.size === 0 && redactor().isEmpty(),
    leaks,
    conceal: (outputs) => wrapMatches(outputs, mustConceal, secret),
  };
}
