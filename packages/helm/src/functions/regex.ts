// Go's regular expressions, on re2js: it has Go's syntax, and takes linear time whatever the chart asks.

import type { Matcher, RE2JS } from "re2js";
import { toBytes, toText } from "../go/bytes.js";
import {
  andThen,
  type Caller,
  type Func,
  func,
  type Functions,
  type MaybePromise,
  reader,
} from "../go/func.js";
import { checkBytes, checkItems } from "../go/limits.js";
import { nilSlice, STRING_SLICE, strings, type Value } from "../go/value.js";
import { lazy } from "./lazy.js";

const library = lazy(() => import("re2js"));

const MAX_CACHED = 256;
const compiled = new Map<string, RE2JS | Error>();

/** Calls `use` with the expression and the subject as ordinary text. An invalid expression fails, unless there is a `fallback`. */
export function withRegex<T>(
  caller: Caller,
  pattern: string,
  subject: string,
  use: (regex: RE2JS, text: string) => T,
  fallback?: T,
): MaybePromise<T> {
  return andThen(library(), ({ RE2JS }) => {
    let regex = compiled.get(pattern);
    if (!regex) {
      caller.spend(100 + pattern.length * 10);
      try {
        regex = RE2JS.compile(toText(pattern));
      } catch (error) {
        regex = new Error(toBytes((error as Error).message));
      }
      if (compiled.size >= MAX_CACHED) compiled.clear();
      compiled.set(pattern, regex);
    }
    if (regex instanceof Error) {
      if (fallback === undefined) throw regex;
      return fallback;
    }
    caller.spend(subject.length * (0.25 + regex.programSize() / 200));
    return use(regex, toText(subject));
  });
}

/** Visits up to `limit` matches. Unlike JavaScript, Go skips an empty match that touches the one before. */
function eachMatch(regex: RE2JS, text: string, limit: number, visit: (match: Matcher) => void): void {
  const matcher = regex.matcher(text);
  for (
    let from = 0, lastEnd = -1, count = 0;
    count !== limit && from <= text.length && matcher.find(from);
  ) {
    const [start, end] = [matcher.start(), matcher.end()];
    if (end > start || start !== lastEnd) {
      checkItems(++count);
      visit(matcher);
    }
    from = end > start ? end : end + ((text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1);
    lastEnd = end;
  }
}

/** Fills in `$1`, `${name}` and `$$`. A name is as long as it can be, so `$1x` is the group `1x`, which is empty. */
function expand(template: string, match: Matcher): string {
  let length = 0;
  return template.replace(
    /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu,
    (_whole, braced?: string, bare?: string) => {
      const name = braced ?? bare;
      if (name === undefined) return "$";
      const group = /^(0|[1-9]\d*)$/.test(name)
        ? Number(name)
        : Object.hasOwn(match.namedGroups, name)
          ? name
          : Infinity;
      const text = typeof group === "number" && group > match.groupCount() ? "" : (match.group(group) ?? "");
      checkBytes((length += text.length));
      return text;
    },
  );
}

const replacer = (substitute: (template: string, match: Matcher) => string): Func =>
  func(["string", "string", "string"], function (pattern, subject, replacement) {
    const template = toText(replacement);
    return withRegex(this, pattern, subject, (regex, text) => {
      let [result, end] = ["", 0];
      eachMatch(regex, text, -1, (match) => {
        this.spend(2 + template.length / 32);
        result += text.slice(end, match.start()) + substitute(template, match);
        end = match.end();
        checkBytes(result.length);
      });
      return toBytes(result + text.slice(end));
    });
  });

function findAll(regex: RE2JS, text: string, limit: number): Value {
  const found: string[] = [];
  eachMatch(regex, text, limit, (match) => found.push(toBytes(text.slice(match.start(), match.end()))));
  return found.length > 0 ? strings(found) : nilSlice(STRING_SLICE);
}

function split(regex: RE2JS, text: string, limit: number): Value {
  if (limit === 0) return nilSlice(STRING_SLICE);
  if (text === "" && regex.pattern() !== "") return strings([""]);
  const parts: string[] = [];
  let [start, end] = [0, 0];
  eachMatch(regex, text, limit, (match) => {
    if (parts.length === limit - 1) return;
    end = match.start();
    if (match.end() !== 0) parts.push(text.slice(start, end));
    start = match.end();
  });
  if (end !== text.length) parts.push(text.slice(start));
  return strings(parts.map(toBytes));
}

const limited = (run: (regex: RE2JS, text: string, limit: number) => Value): Func =>
  func(["string", "string", "int"], function (pattern, subject, limit) {
    return withRegex(this, pattern, subject, (regex, text) => run(regex, text, limit));
  });

const matcher = (ifInvalid?: boolean): Func =>
  func(["string", "string"], function (pattern, subject) {
    return withRegex(this, pattern, subject, (regex, text) => regex.test(text), ifInvalid);
  });

const find = func(["string", "string"], function (pattern, subject) {
  return withRegex(this, pattern, subject, (regex, text) => {
    const match = regex.matcher(text);
    return match.find() ? toBytes(text.slice(match.start(), match.end())) : "";
  });
});

export const regex: Functions = {
  regexMatch: matcher(false),
  mustRegexMatch: matcher(),
  regexFind: find,
  mustRegexFind: find,
  regexFindAll: limited(findAll),
  mustRegexFindAll: limited(findAll),
  regexSplit: limited(split),
  mustRegexSplit: limited(split),
  regexReplaceAll: replacer(expand),
  mustRegexReplaceAll: replacer(expand),
  regexReplaceAllLiteral: replacer((template) => template),
  mustRegexReplaceAllLiteral: replacer((template) => template),
  regexQuoteMeta: reader(8, (bytes) => bytes.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")),
};
