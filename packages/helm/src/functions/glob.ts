const escape = (character: string): string => `\\x{${(character.codePointAt(0) ?? 0).toString(16)}}`;

const TOKEN = /\*\*|\[(!?)(?:(.)-(.)|((?:\\.|[^\]\\])+))\]|\\(.?)|./gsu;

/**
 * Translates a pattern of `.Files.Glob` to an RE2 expression: `*` and `?` stop at `/`, `**` does not, `[a-z]` and
 * `[!abc]` are classes, and `{a,b}` are alternatives. As in Helm, an invalid pattern matches everything.
 */
export function globToRegex(pattern: string): string {
  // With one `**` and no other wildcard, Helm's library checks the two ends apart, so they may overlap.
  const [, prefix, suffix] = /^([^*?[{\\]{1,255})\*\*([^*?[{\\]{1,255})$/.exec(pattern) ?? [];
  if (prefix && suffix) {
    const literal = (text: string) => text.replace(/./gsu, escape);
    const overlapping = Array.from(suffix, (_, index) => index + 1)
      .filter((length) => prefix.endsWith(suffix.slice(0, length)))
      .map((length) => `|${literal(suffix.slice(length))}`);
    return `(?s)^${literal(prefix)}(?:.*${literal(suffix)}${overlapping.join("")})$`;
  }
  const everything = "";
  let result = "";
  let open = 0;
  for (const [token, negated, low, high, listed, escaped] of pattern.matchAll(TOKEN)) {
    if (token === "[") return everything;
    if (negated !== undefined) {
      const isRange = low !== undefined && high !== undefined;
      if (isRange ? high < low : /^.-/su.test(listed ?? "")) return everything;
      const members = isRange
        ? `${escape(low)}-${escape(high)}`
        : listed?.replace(/\\?(.)/gsu, (_, each: string) => escape(each));
      result += `[${negated && "^"}${members ?? ""}]`;
    } else if (token === "**") result += ".*";
    else if (token === "*") result += "[^/]*";
    else if (token === "?") result += "[^/]";
    else if (token === "{") [result, open] = [`${result}(?:`, open + 1];
    else if (token === "}" && open > 0) [result, open] = [`${result})`, open - 1];
    else if (token === "," && open > 0) result += "|";
    else if (escaped !== "") result += escape(escaped ?? token);
  }
  return `(?s)^${result}${")".repeat(open)}$`;
}
