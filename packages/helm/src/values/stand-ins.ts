// What a chart derives from a `secret()`, through whatever function, shows when it is rendered again with a stand-in for
// each secret: it is all that comes out otherwise.
import { isPlainObject, isSecret } from "@longshore/core";
import { MASK, mapValues } from "@longshore/core/internal";

/** A secret value. */
export type Leaf = string | number;
export type Replace = (leaf: Leaf) => Leaf;

/** A tree of values in the clear, with each string and number in a `secret()` replaced. */
export function withStandIns(value: unknown, replace: Replace, hidden = false): unknown {
  if (isSecret(value)) return withStandIns(value.reveal(), replace, true);
  if (Array.isArray(value)) return value.map((item) => withStandIns(item, replace, hidden));
  if (isPlainObject(value)) {
    const defined = Object.fromEntries(Object.entries(value).filter(([, item]) => item !== undefined));
    return mapValues(defined, (item) => withStandIns(item, replace, hidden));
  }
  return hidden && (typeof value === "string" || typeof value === "number") ? replace(value) : value;
}

const ALPHABETS = ["abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"];

/** Another value of the same form: each letter and digit from `start` on becomes the next, and punctuation stays. */
export function standIn(value: string | number, start = 0): string | number {
  if (typeof value === "number") return value + 1;
  // A chart may decode base64, and must then get printable text again.
  const decoded = Buffer.from(value, "base64").toString();
  if (
    start === 0 &&
    value.length >= 8 &&
    /^[\s!-~]+$/.test(decoded) &&
    Buffer.from(decoded).toString("base64") === value
  )
    return Buffer.from(String(standIn(decoded))).toString("base64");

  const rest = value.slice(start);
  const shifted = rest.replace(/[\p{L}\p{N}]/gu, (character) => {
    const alphabet = ALPHABETS.find((one) => one.includes(character));
    return alphabet?.charAt((alphabet.indexOf(character) + 1) % alphabet.length) ?? "x";
  });
  return value.slice(0, start) + (shifted === rest ? rest.replace(/\S/gu, "x") : shifted);
}

/** Masks each line of `text` from its first to its last difference from `other`, widened to whole words. */
export function maskDifferences(text: string, other: string): { masked: string; parts: string[] } {
  const [lines, otherLines] = [text.split("\n"), other.split("\n")];
  const common = new Set(otherLines);
  const parts: string[] = [];
  const masked = lines.map((line, index) => {
    if (common.has(line)) return line;
    const against = lines.length === otherLines.length ? (otherLines[index] ?? "") : "";
    let [start, end] = [0, line.length];
    while (start < end && line[start] === against[start]) start++;
    while (end > start && line[end - 1] === against[against.length - line.length + end - 1]) end--;
    while (/[\p{L}\p{N}]/u.test(line.charAt(start - 1))) start--;
    while (/[\p{L}\p{N}]/u.test(line.charAt(end))) end++;
    if (start === end) return line;
    parts.push(line.slice(start, end).trim());
    return line.slice(0, start) + MASK + line.slice(end);
  });
  return { masked: masked.join("\n"), parts };
}
