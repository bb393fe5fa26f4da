import { invalidInput, messageOf } from "@longshore/core";

/** Gives every value that a path matches in a document, in order. */
export type JsonPathQuery = (document: unknown) => unknown[];

/**
 * Compiles a path in kubectl's syntax (`{.a.b}`, `.a.b`, `a.b`, `.labels.app\.kubernetes\.io/name`), or in that of
 * RFC 9535 (`$.a.b`). Rejects with `INVALID_INPUT`.
 */
export async function compileJsonPath(path: string): Promise<JsonPathQuery> {
  const message = await jsonPathError(path);
  if (message) throw invalidInput("a JSONPath", [{ path: "", message }]);
  const { query } = await import("jsonpath-rfc9535");
  const standard = toStandard(path);
  return (document) => query(document as Parameters<typeof query>[0], standard);
}

/** What is wrong with a path, if anything. */
export async function jsonPathError(path: string): Promise<string | undefined> {
  const { query } = await import("jsonpath-rfc9535");
  try {
    query(null, toStandard(path));
    return undefined;
  } catch (error) {
    const found = /but (.+) found/.exec(messageOf(error))?.[1];
    const problem = found ? `unexpected ${found}` : messageOf(error);
    return `${JSON.stringify(path)} is not a JSONPath such as ".status.phase": ${problem}`;
  }
}

const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/;
const NUMBER = /(?<=[\s=<>(])-?\d+\.\d+/;
const DOTTED_NAME = /(\.\.?)((?:[^\s.,[\]()$@{}=!<>&|*'"\\]|\\.)+)/;
const DOT_BEFORE_BRACKET = /(?<!\.)\.(?=\[)/;
const TOKEN = new RegExp(
  [QUOTED, NUMBER, DOTTED_NAME, DOT_BEFORE_BRACKET].map((part) => part.source).join("|"),
  "g",
);

/** kubectl allows more in a dotted name than the RFC does, so each becomes a quoted one. */
function toStandard(path: string): string {
  const bare = path
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim();
  if (bare === "") return "";
  if (bare === ".") return "$";
  const rooted = bare.startsWith("$") ? bare : /^[.[]/.test(bare) ? `$${bare}` : `$.${bare}`;
  return rooted.replace(TOKEN, (token, dots?: string, name?: string) => {
    if (name !== undefined)
      return `${dots === ".." ? dots : ""}[${JSON.stringify(name.replace(/\\(.)/g, "$1"))}]`;
    // kubectl wants dots escaped between quotes as well.
    return token === "." ? "" : token.replace(/\\(.)/g, (escape, next) => (next === "." ? "." : escape));
  });
}
