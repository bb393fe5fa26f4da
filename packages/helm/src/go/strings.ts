// The parts of Go's `strings`, `unicode` and `path` whose rules are not JavaScript's. All take byte strings.

import { isAscii, splitRunes, toBytes, toText } from "./bytes.js";
import { checkBytes, checkItems } from "./limits.js";

/** Whether a character of ordinary text is white space to Go. */
export const isSpace = (character: string): boolean => /^\p{White_Space}$/u.test(character);

const WIDE_SPACE = String.raw`\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f|\xe3\x80\x80`;
const LEADING_WIDE_SPACE = new RegExp(`^(?:${WIDE_SPACE})`);
const TRAILING_WIDE_SPACE = new RegExp(`(?:${WIDE_SPACE})$`);

/** How many bytes the white space character takes that starts, or with `step` -1 ends, at `index`. */
function spaceLength(bytes: string, index: number, step: 1 | -1): number {
  const code = bytes.charCodeAt(index);
  if (code < 0x80) return code === 32 || (code >= 9 && code <= 13) ? 1 : 0;
  const match =
    step > 0
      ? LEADING_WIDE_SPACE.exec(bytes.slice(index, index + 3))
      : TRAILING_WIDE_SPACE.exec(bytes.slice(Math.max(0, index - 2), index + 1));
  return match?.[0].length ?? 0;
}

export function trimSpace(bytes: string): string {
  let [start, end] = [0, bytes.length];
  for (let length; start < end && (length = spaceLength(bytes, start, 1)) > 0; ) start += length;
  for (let length; start < end && (length = spaceLength(bytes, end - 1, -1)) > 0; ) end -= length;
  return bytes.slice(start, end);
}

/** Removes the runes of `cutset` from both ends. */
export function trim(bytes: string, cutset: string): string {
  const cut = new Set(splitRunes(cutset));
  const runes = isAscii(cutset) ? bytes : splitRunes(bytes);
  let [start, end] = [0, runes.length];
  while (start < end && cut.has(runes[start] ?? "")) start++;
  while (start < end && cut.has(runes[end - 1] ?? "")) end--;
  const kept = runes.slice(start, end);
  return typeof kept === "string" ? kept : kept.join("");
}

export function count(bytes: string, part: string): number {
  if (part === "") return bytes.length + 1;
  let found = 0;
  for (let at = bytes.indexOf(part); at >= 0; at = bytes.indexOf(part, at + part.length)) found++;
  return found;
}

/** At most `limit` parts, the last with all the rest. A negative limit is none. */
export function split(bytes: string, separator: string, limit = -1): string[] {
  if (bytes.length > 65_536) checkItems(count(bytes, separator));
  const parts = separator === "" ? splitRunes(bytes) : bytes.split(separator);
  if (limit < 0 || limit >= parts.length) return parts;
  return limit === 0 ? [] : [...parts.slice(0, limit - 1), parts.slice(limit - 1).join(separator)];
}

export function replaceAll(bytes: string, old: string, replacement: string): string {
  const parts = old === "" ? (bytes ? ["", ...split(bytes, ""), ""] : ["", ""]) : split(bytes, old);
  return join(parts, replacement);
}

export function join(parts: readonly string[], separator: string): string {
  checkBytes(parts.reduce((length, part) => length + part.length + separator.length, 0));
  return parts.join(separator);
}

export function repeat(bytes: string, times: number): string {
  if (times < 0) throw new Error("strings: negative Repeat count");
  checkBytes(bytes.length * times);
  return bytes.repeat(times);
}

/** Go's `s[start:end]`, which fails out of range. */
export function slice<T extends { length: number; slice(start: number, end: number): T }>(
  whole: T,
  start: number,
  end = whole.length,
): T {
  if (start < 0 || start > end || end > whole.length) {
    throw new Error(`slice bounds out of range [${start}:${end}] with length ${whole.length}`);
  }
  return whole.slice(start, end);
}

/** Go maps each character alone and to one character, so `ß` has no upper case. These take ordinary text. */
export function upperCharacter(character: string): string {
  const upper = character.toUpperCase();
  return Array.from(upper).length === 1 ? upper : character;
}

export const lowerCharacter = (character: string): string => Array.from(character.toLowerCase())[0] ?? "";

/** Edits a byte string as ordinary text. */
export const asText = (bytes: string, edit: (text: string) => string): string => toBytes(edit(toText(bytes)));

export const toUpper = (bytes: string): string =>
  isAscii(bytes) ? bytes.toUpperCase() : asText(bytes, (text) => text.replace(/./gu, upperCharacter));

export const toLower = (bytes: string): string =>
  isAscii(bytes) ? bytes.toLowerCase() : asText(bytes, (text) => text.replace(/./gu, lowerCharacter));

export function cleanPath(path: string): string {
  const isRooted = path.startsWith("/");
  const kept: string[] = [];
  for (const part of split(path, "/")) {
    if (part === "" || part === ".") continue;
    if (part === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (part !== ".." || !isRooted) kept.push(part);
  }
  return (isRooted ? "/" : "") + kept.join("/") || ".";
}

export const basePath = (path: string): string =>
  path === "" ? "." : (split(path, "/").findLast((part) => part !== "") ?? "/");
