import { type Event, parseEvents, type ScalarEvent, YAMLException } from "js-yaml";
import { invalidAt, type Origin } from "./text.js";

/** How deep mappings and sequences may nest. */
export const MAX_DEPTH = 200;
const MAX_REPAIRS = 2000;
const DEEP_INDENT = " ".repeat(256);

/**
 * Parses YAML's syntax. go-yaml lets pass two things that the specification forbids, and that published charts
 * are full of: a line inside quotes or brackets that is indented too little, and a comment with no space before
 * it. Each is repaired with spaces, which change neither the meaning nor the line numbers. The events' offsets
 * are into the returned `source`.
 */
export function readEvents(text: string, start: Required<Origin>): { source: string; events: Event[] } {
  let source = text;
  let first: YAMLException | undefined;
  for (let repairs = 0; ; repairs++) {
    try {
      return { source, events: parseEvents(source, { maxDepth: MAX_DEPTH }) };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      first ??= error;
      const repaired = repairs < MAX_REPAIRS ? repair(source, error) : undefined;
      if (repaired === undefined) throw syntaxError(error, first, source, start);
      source = repaired;
    }
  }
}

function repair(source: string, { reason, mark }: YAMLException): string | undefined {
  if (!mark) return undefined;
  const { position, column } = mark;
  if (reason === "deficient indentation" && column < DEEP_INDENT.length && position < source.length) {
    return insert(source, position - column, DEEP_INDENT);
  }
  const tightComment = source[position] === "#" && /["'\]}]/.test(source.charAt(position - 1));
  return tightComment ? insert(source, position, " ") : undefined;
}

const insert = (text: string, at: number, addition: string) => text.slice(0, at) + addition + text.slice(at);

function syntaxError(last: YAMLException, first: YAMLException, source: string, start: Required<Origin>) {
  // A quote or bracket that was left open shows on the next line, and only repairing took the parser further.
  const unclosed = first.reason === "deficient indentation";
  const line = (first.mark?.line ?? 0) + start.line;
  if (unclosed && (last.reason === first.reason || last.reason.startsWith("unexpected end"))) {
    const problem = "a quote or bracket on this line or before it is never closed.";
    return invalidAt({ file: start.file, line: line - 1 }, problem);
  }
  const row = last.mark?.line ?? 0;
  // Past a colon or a quote, a reason repeats the text.
  const reason = last.reason.replace(/(: | ").*/s, "");
  const opened = unclosed ? ` Check that the quote or bracket before line ${line} is closed.` : "";
  const lines = source.split("\n");
  // The parser takes many a faulty line for the start of a string, and stumbles only on the next one.
  const culprit = [row, row - 1, row - 2].find((near) => hint(lines[near]) !== undefined) ?? row;
  const templated = lines[row]?.includes("{{") ? "If it is a template, it belongs in a chart." : undefined;
  const advice = hint(lines[culprit]) ?? templated;
  const problem = `this is not valid YAML (${reason}).${advice ? ` ${advice}` : ""}${opened}`;
  return invalidAt({ file: start.file, line: start.line + culprit }, problem);
}

const NBSP = /^(?: *-? *\u00A0|[ -]*[\w./-]+:\u00A0)/;
const SLASHED_COMMENT = /^\s*\/[/*]|[,{[]\s+\/[/*]/;

function hint(line = ""): string | undefined {
  if (/^ *\t/.test(line)) return "Indent with spaces, not tabs.";
  if (NBSP.test(line))
    return "It has a no-break space where a plain one belongs. Retype it, or quote the string.";
  if (line.startsWith("```")) return "Remove the lines of Markdown's code fence.";
  return SLASHED_COMMENT.test(line) ? 'A comment starts with "#", also in a JSON file.' : undefined;
}

/** Why an unquoted string is valid YAML only by accident, and would silently give the document another structure. */
export function accidentIn(
  source: string,
  { valueStart, valueEnd }: ScalarEvent,
  isKey: boolean,
): string | undefined {
  const text = source.slice(valueStart, valueEnd);
  if (isKey && /^\/[/*].*\n/.test(text)) return hint(text);
  if (!text.includes("\u00A0")) return undefined;
  const line = source.slice(source.lastIndexOf("\n", valueStart) + 1, valueEnd);
  return NBSP.test(line) ? hint(line) : undefined;
}
