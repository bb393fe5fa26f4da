// The syntax of ssh_config(5): lines, quoting, patterns, globs and tokens.
import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { homedir, hostname, userInfo } from "node:os";
import { LongshoreError, messageOf } from "@longshore/core";
import { ignoreCodes } from "@longshore/core/internal";

/** Makes the error for a problem with a config. */
export type Refuse = (
  why: string,
  code?: "SSH_CONFIG_INVALID" | "SSH_UNSUPPORTED" | "SSH_AUTH_FAILED",
) => Error;

/** One line of a config. */
export interface Directive {
  /** In lower case. */
  keyword: string;
  args: string[];
  /** The arguments as they were written, which is how `ProxyCommand` and `ProxyJump` take them. */
  raw: string;
}

/** Undefined for a blank line or a comment. */
export function parseLine(line: string, refuse: Refuse): Directive | undefined {
  if (/^\s*(#|$)/.test(line)) return undefined;
  const [, quoted, plain, raw = ""] = /^\s*(?:"([^"]*)"|([^\s="]+))[\s=]*(.*?)\s*$/s.exec(line) ?? [];
  const keyword = quoted ?? plain ?? "";
  if (raw === "") throw refuse("expected a keyword and a value");
  return { keyword: keyword.toLowerCase(), args: splitArguments(raw, refuse), raw };
}

function splitArguments(text: string, refuse: Refuse): string[] {
  const args: string[] = [];
  let current: string | undefined;
  let quote: string | undefined;
  for (let at = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (current === undefined && char === "#") break;
    if (quote === undefined && (char === " " || char === "\t")) {
      if (current !== undefined) args.push(current);
      current = undefined;
      continue;
    }
    current ??= "";
    if (char === "\\" && (quote ? /['"\\]/ : /['"\\ ]/).test(text.charAt(at + 1)))
      current += text.charAt(++at);
    else if (char === quote) quote = undefined;
    else if (quote === undefined && (char === '"' || char === "'")) quote = char;
    else current += char;
  }
  if (quote !== undefined) throw refuse("a quote is not closed");
  return current === undefined ? args : [...args, current];
}

const literal = (text: string) => text.replace(/[\\^$.|+*?()[\]{}]/g, "\\$&");
const wildcard = (token: string) => (token === "?" ? "." : token.startsWith("*") ? ".*" : literal(token));

/** OpenSSH's rule for a list: some pattern matches, and none that starts with `!` does (ssh_config(5), PATTERNS). */
export function matchesList(text: string, patterns: readonly string[]): boolean {
  const matching = patterns.filter((pattern) =>
    new RegExp(`^${pattern.replace(/^!/, "").replace(/\*+|[^]/g, wildcard)}$`, "s").test(text),
  );
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

const CHARACTER_CLASSES: Record<string, string | undefined> = {
  alnum: "a-zA-Z0-9",
  alpha: "a-zA-Z",
  digit: "0-9",
  lower: "a-z",
  upper: "A-Z",
  xdigit: "0-9a-fA-F",
};

/** One part of a path in glob(7) as a regular expression. */
function globPart(part: string, refuse: Refuse): RegExp {
  const source = part.replace(/\[([!^]?)(\]?(?:\[:\w+:\]|[^\]])*)\]|\\(.)|\*+|[^]/g, translate);
  function translate(token: string, negated?: string, members?: string, escaped?: string) {
    if (!members) return escaped === undefined ? wildcard(token) : literal(escaped);
    const set = members.replace(/\[:(\w+):\]|[\\\]^]/g, (member, name?: string) => {
      const range = name === undefined ? `\\${member}` : CHARACTER_CLASSES[name];
      if (range === undefined) throw refuse(`${member} is not supported in Include`, "SSH_UNSUPPORTED");
      return range;
    });
    return `[${negated ? "^" : ""}${set}]`;
  }
  try {
    return new RegExp(`^${part.startsWith(".") ? "" : "(?!\\.)"}${source}$`, "s");
  } catch {
    throw refuse(`${part} is not a valid pattern`);
  }
}

/** The paths that an absolute pattern may match, in byte order. A part with no wildcard is not looked up. */
export async function glob(pattern: string, refuse: Refuse): Promise<string[]> {
  const [root = "", ...parts] = pattern.split("/");
  let paths = [root];
  for (const part of parts) {
    const matcher = /[*?[\\]/.test(part) ? globPart(part, refuse) : undefined;
    const below = async (folder: string) => {
      const names = matcher ? await unlessMissing(folder, readdir(`${folder}/`)) : [part];
      return (names ?? []).filter((name) => matcher?.test(name) ?? true).map((name) => `${folder}/${name}`);
    };
    paths = (await Promise.all(paths.map(below))).flat();
  }
  return paths.sort();
}

/** What the tokens stand for. */
export interface TokenValues {
  alias: string;
  host: string;
  port: number;
  username: string;
  keyAlias: string;
  /** The name of the jump host that is nearest to the host. */
  jumpHost: string | undefined;
}

/** What each keyword accepts (ssh_config(5), TOKENS and ENVIRONMENT VARIABLES). */
const ALL_TOKENS = "CdhijkLlnpru";
const EXPANSIONS = {
  path: { tokens: ALL_TOKENS, variables: true, shell: false },
  user: { tokens: "dhijkLlnpu", variables: true, shell: false },
  hostname: { tokens: "h", variables: false, shell: false },
  exec: { tokens: ALL_TOKENS, variables: false, shell: true },
  proxy: { tokens: "hknpr", variables: false, shell: true },
};

/** Expands `%` tokens and `${NAME}`. As in OpenSSH, one that has no value is an error. */
export function expandTokens(
  text: string,
  use: keyof typeof EXPANSIONS,
  values: TokenValues,
  refuse: Refuse,
): string {
  const { alias, host, port, username, keyAlias, jumpHost = "" } = values;
  const { tokens, variables, shell } = EXPANSIONS[use];
  const known: Record<string, (() => string | undefined) | undefined> = {
    C: () => createHash("sha1").update(`${hostname()}${host}${port}${username}${jumpHost}`).digest("hex"),
    d: homedir,
    h: () => host,
    i: () => process.getuid?.().toString(),
    j: () => jumpHost,
    k: () => keyAlias,
    L: () => hostname().split(".")[0],
    l: hostname,
    n: () => alias,
    p: () => String(port),
    r: () => username,
    u: localUser,
  };
  return text.replace(/%(.?)|\$\{([^}]*)\}?/gs, (whole, token?: string, variable?: string) => {
    if (token === "%") return token;
    if (token === undefined && !variables)
      return whole.replace(/%.?/gs, (inner) => expandTokens(inner, use, values, refuse));
    const value =
      token === undefined
        ? process.env[variable ?? ""]
        : tokens.includes(token)
          ? known[token]?.()
          : undefined;
    if (value === undefined) throw refuse(`${whole} has no value in "${text}"`);
    // The names of the host and the user may come from an inventory, and must not be read as shell syntax.
    if (shell && /[hjknr]/.test(token ?? "") && !/^(?!-)[\w.@:+=/%-]*$/.test(value))
      throw refuse(`${JSON.stringify(value)} has characters that are not safe in the command "${text}"`);
    return value;
  });
}

export function localUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user that /etc/passwd does not list.
    return process.env.USER ?? "";
  }
}

export const expandHome = (path: string): string =>
  path.replace(/^~([^/\\]*)/, (whole, user: string) =>
    user === "" || user === localUser() ? homedir() : whole,
  );

async function unlessMissing<T>(
  path: string,
  reading: Promise<T>,
  ...alsoMissing: string[]
): Promise<T | undefined> {
  try {
    return await reading.catch(ignoreCodes("ENOENT", "ENOTDIR", ...alsoMissing));
  } catch (cause) {
    const message = `Cannot read ${path}: ${messageOf(cause)}. Make it readable, or name another file.`;
    throw new LongshoreError("SSH_CONFIG_INVALID", message, { subject: path, cause });
  }
}

/** The text of one of OpenSSH's files, or undefined if there is none. One that cannot be read is an error. */
export const readUserFile = (path: string, ...alsoMissing: string[]): Promise<string | undefined> =>
  unlessMissing(path, readFile(path, "utf8"), ...alsoMissing);
