// Go's regular expressions, on re2js: it has Go's syntax, and finds a match in linear time whatever the chart asks.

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
import { checkBytes, checkItems, LimitError } from "../go/limits.js";
import { nilSlice, STRING_SLICE, strings, type Value } from "../go/value.js";
import { lazy } from "./lazy.js";

const library = lazy(() => import("re2js"));

const MAX_CACHED = 256;
const compiled = new Map<string, RE2JS | Error>();

const stepsPerCharacter = (regex: RE2JS) => 0.25 + regex.programSize() / 200;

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
    caller.spend(subject.length * stepsPerCharacter(regex));
    return use(regex, toText(subject));
  });
}

/** The most steps that one call may spend on reading past its matches. It cannot pause, so this bounds an abort's delay. */
const MAX_LOOKAHEAD_STEPS = 1_000_000;
/** re2js reads a character several times, and a few around each match. The charge for one pass covers those. */
const READS_PER_CHARACTER = 8;
const READS_PER_MATCH = 64;

/** `text` as a String object that counts the characters read from it, since re2js does not say how far it scanned. */
function metered(text: string, meter: { reads: number }): string {
  const searches = new Map<string, { from: number; index: number }>();
  return Object.assign(Object(text) as string, {
    charCodeAt(index: number) {
      meter.reads++;
      return text.charCodeAt(index);
    },
    // Each find first searches for the pattern's literals, which would rescan the text for one that is absent.
    indexOf(literal: string, from = 0) {
      let last = searches.get(literal);
      if (!last || from < last.from || (last.index !== -1 && last.index < from))
        searches.set(literal, (last = { from, index: text.indexOf(literal, from) }));
      return last.index;
    },
  });
}

/** Visits up to `limit` matches. Unlike JavaScript, Go skips an empty match that touches the one before. */
function eachMatch(
  caller: Caller,
  regex: RE2JS,
  text: string,
  limit: number,
  visit: (match: Matcher) => void,
): void {
  const meter = { reads: 0 };
  const matcher = regex.matcher(metered(text, meter));
  let lookahead = 0;
  for (
    let from = 0, lastEnd = -1, count = 0;
    count !== limit && from <= text.length && matcher.find(from);
  ) {
    const [start, end] = [matcher.start(), matcher.end()];
    // A find may scan far past its match, as `a*b|a` does, and then finding all matches is quadratic.
    const excess = Math.max(0, meter.reads - (end - from) * READS_PER_CHARACTER - READS_PER_MATCH);
    const steps = (excess * stepsPerCharacter(regex)) / 4;
    meter.reads = 0;
    if ((lookahead += steps) > MAX_LOOKAHEAD_STEPS)
      throw new LimitError("a regular expression that rescans too much of its input for each match");
    caller.spend(steps);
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
      eachMatch(this, regex, text, -1, (match) => {
        this.spend(2 + template.length / 32);
        result += text.slice(end, match.start()) + substitute(template, match);
        end = match.end();
        checkBytes(result.length);
      });
      return toBytes(result + text.slice(end));
    });
  });

function findAll(caller: Caller, regex: RE2JS, text: string, limit: number): Value {
  const found: string[] = [];
  eachMatch(caller, regex, text, limit, (match) =>
    found.push(toBytes(text.slice(match.start(), match.end()))),
  );
  return found.length > 0 ? strings(found) : nilSlice(STRING_SLICE);
}

function split(caller: Caller, regex: RE2JS, text: string, limit: number): Value {
  if (limit === 0) return nilSlice(STRING_SLICE);
  if (text === "" && regex.pattern() !== "") return strings([""]);
  const parts: string[] = [];
  let [start, end] = [0, 0];
  eachMatch(caller, regex, text, limit, (match) => {
    if (parts.length === limit - 1) return;
    end = match.start();
    if (match.end() !== 0) parts.push(text.slice(start, end));
    start = match.end();
  });
  if (end !== text.length) parts.push(text.slice(start));
  return strings(parts.map(toBytes));
}

const limited = (run: (caller: Caller, regex: RE2JS, text: string, limit: number) => Value): Func =>
  func(["string", "string", "int"], function (pattern, subject, limit) {
    return withRegex(this, pattern, subject, (regex, text) => run(this, regex, text, limit));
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
