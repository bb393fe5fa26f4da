// Advice for the mistakes that editors, chat tools and web pages put into YAML.
import type { YamlSyntaxError } from "./cursor.js";
import { invalidAt, type Origin } from "./text.js";

const NBSP = /^(?: *-? *\u00A0|[ -]*[\w./-]+:\u00A0)/;
const SLASHED_COMMENT = /^\s*\/[/*]|[,{[]\s+\/[/*]/;

function hint(line = ""): string | undefined {
  if (/^ *\t/.test(line)) return "Indent with spaces, not tabs.";
  if (NBSP.test(line))
    return "It has a no-break space where a plain one belongs. Retype it, or quote the string.";
  if (line.startsWith("```")) return "Remove the lines of Markdown's code fence.";
  return SLASHED_COMMENT.test(line) ? 'A comment starts with "#", also in a JSON file.' : undefined;
}

/** The error for users. `start` is where `text` begins in its file. */
export function explainSyntaxError(
  { problem, line }: YamlSyntaxError,
  text: string,
  start: Required<Origin>,
) {
  const at = (row: number) => ({ file: start.file, line: start.line + row });
  if (/^found unexpected (end|document)/.test(problem))
    return invalidAt(at(line), "a quote on this line is never closed.");
  const lines = text.split("\n");
  // The parser takes many a faulty line for the start of a string, and fails only on the next one.
  const culprit = [line, line - 1, line - 2].find((near) => hint(lines[near]) !== undefined) ?? line;
  const templated = lines[line]?.includes("{{") ? "If it is a template, it belongs in a chart." : undefined;
  const unclosed = problem.includes("','") ? "A comma is missing, or a bracket is never closed." : undefined;
  const advice = hint(lines[culprit]) ?? templated ?? unclosed;
  return invalidAt(at(culprit), `this is not valid YAML (${problem}).${advice ? ` ${advice}` : ""}`);
}

/** Why an unquoted scalar is valid YAML only by accident, and would silently give the document another structure. */
export function accidentIn(source: string, scalar: { offset: number; value: string }): string | undefined {
  const { offset, value } = scalar;
  if (!value.includes("\u00A0")) return undefined;
  const line = source.slice(source.lastIndexOf("\n", offset) + 1, offset + value.length);
  return NBSP.test(line) ? hint(line) : undefined;
}
