// A `secret({...})` in a manifest has keys such as `password` beside keys that are tokens. As with a chart's values, a
// key hides nothing if the rest of the input has each of its words.
import { isPlainObject, isSecret } from "@longshore/core";
import { MIN_REDACTED_LENGTH } from "./secrets.js";

export const wordsOf = (text: string): string[] => text.match(/[A-Za-z0-9\u0080-\uffff]+/g) ?? [];

/** The fields that frame any object, which a manifest that is a secret as a whole has too. */
const ENVELOPE = "apiVersion kind metadata name namespace labels annotations spec data stringData type items";

/** The keys inside each `secret()` of some manifests that have a word which is nowhere outside of one. */
export function secretKeysOf(manifests: unknown): string[] {
  const wrapped = new Set<string>();
  const plain = [ENVELOPE];
  function visit(value: unknown, hidden: boolean): void {
    if (isSecret(value)) visit(value.reveal(), true);
    else if (Array.isArray(value)) for (const item of value) visit(item, hidden);
    else if (isPlainObject(value)) {
      for (const [key, item] of Object.entries(value)) {
        if (hidden) wrapped.add(key);
        else plain.push(key);
        visit(item, hidden);
      }
    } else if (!hidden && typeof value === "string") plain.push(value);
  }
  visit(manifests, false);
  if (wrapped.size === 0) return [];
  const vocabulary = new Set(wordsOf(plain.join(" ").toLowerCase()));
  return [...wrapped].filter((key) => wordsOf(key.toLowerCase()).some((word) => !vocabulary.has(word)));
}

/** Those of the keys that are masked in messages too. One that reads like a field's name, as `replicas`, is in too many. */
export const redactableKeys = (keys: readonly string[]): string[] =>
  keys.filter((key) => key.length >= MIN_REDACTED_LENGTH && !/^[a-z]+([A-Z][a-z]+)*$/.test(key));
