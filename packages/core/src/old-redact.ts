import { isSecret, MASK } from "./secret.js";
import { isPlainObject } from "./values.js";

/** The texts of all secrets in a tree, to hand to {@link redact}. */
export function secretTexts(value: unknown): string[] {
  const texts = new Set<string>();
  const visit = (item: unknown, hidden: boolean): void => {
    if (isSecret(item)) visit(item.reveal(), true);
    else if (Array.isArray(item) || isPlainObject(item))
      for (const child of Object.values(item)) visit(child, hidden);
    else if (hidden && (typeof item === "string" || typeof item === "number")) texts.add(String(item));
  };
  visit(value, false);
  return [...texts];
}

/** Every form in which {@link redact} recognises the secrets. */
export function spellingsOf(secrets: readonly string[]): string[] {
  // One that was read from a file ends in a newline, which most programs drop before they quote it.
  const spellings = [...new Set(secrets.flatMap((value) => [value, value.trim()]))]
    .filter((value) => value !== "")
    .flatMap((value) => {
      const bytes = Buffer.from(value);
      // Through its bytes, since encodeURIComponent throws on half of a surrogate pair.
      const inUrl = encodeURIComponent(bytes.toString());
      return [value, JSON.stringify(value).slice(1, -1), inUrl, bytes.toString("base64")];
    });
  return [...new Set(spellings)];
}

/** Masks each of `secrets` in a text that came from elsewhere, also where it is trimmed, JSON-escaped, URL-encoded or in base64. */
export function redact(text: string, secrets: readonly string[]): string {
  // Marking before replacing covers secrets that overlap, and never matches inside a mask.
  let hidden: Uint8Array | undefined;
  for (const spelling of spellingsOf(secrets)) {
    for (let at = text.indexOf(spelling); at !== -1; at = text.indexOf(spelling, at + 1)) {
      (hidden ??= new Uint8Array(text.length)).fill(1, at, at + spelling.length);
    }
  }
  if (!hidden) return text;

  let result = "";
  let shown = 0;
  for (let start = hidden.indexOf(1); start !== -1; start = hidden.indexOf(1, shown)) {
    result += text.slice(shown, start) + MASK;
    const end = hidden.indexOf(0, start);
    shown = end === -1 ? text.length : end;
  }
  return result + text.slice(shown);
}
