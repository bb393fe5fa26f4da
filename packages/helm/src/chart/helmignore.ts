import { messageOf } from "@longshore/core";
import { invalidChart } from "./limits.js";

/** Whether a path in a chart is left out. */
export type Ignore = (path: string, isFolder: boolean) => boolean;

/** Reads a `.helmignore`. Its patterns are Go's `filepath.Match`, and not Git's. */
export function parseHelmignore(text: string, subject: string): Ignore {
  const rules = [...text.split("\n"), "templates/.?*"]
    .map((line) => line.trim())
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      try {
        return parseRule(line);
      } catch (error) {
        throw invalidChart(subject, `its .helmignore has the pattern "${line}" (${messageOf(error)}).`);
      }
    });
  return (path, isFolder) => {
    const name = path.slice(path.lastIndexOf("/") + 1);
    return rules.some((rule) => rule(path, name, isFolder));
  };
}

function parseRule(line: string): (path: string, name: string, isFolder: boolean) => boolean {
  if (line.includes("**")) throw new Error("Helm does not support **");
  const negated = line.startsWith("!");
  const foldersOnly = line.endsWith("/");
  const glob = line.slice(negated ? 1 : 0, foldersOnly ? -1 : undefined);
  const pattern = parseGlob(glob.replace(/^\//, ""));
  // Helm validates a pattern by matching this name. A syntax error beyond where that fails only never matches.
  if (matchGlob(pattern, "abc") === undefined) throw new Error("syntax error in pattern");
  const wholePath = glob.includes("/");
  return (path, name, isFolder) => {
    const matches = (isFolder || !foldersOnly) && matchGlob(pattern, wholePath ? path : name) === true;
    // To Helm, "!" takes nothing back: it leaves out whatever does not match.
    return matches !== negated;
  };
}

/** A run of a pattern up to the next `*`, with a test for each character. */
interface Chunk {
  afterStar: boolean;
  tests: ((character: string) => boolean)[];
  malformed?: boolean;
}

function parseGlob(glob: string): Chunk[] {
  const rest = Array.from(glob).reverse();
  const take = (character: string) => rest.at(-1) === character && rest.pop() !== undefined;
  let chunk: Chunk = { afterStar: false, tests: [] };
  const chunks = [chunk];

  function literal(inClass: boolean): number {
    const escaped = take("\\");
    const character = rest.pop();
    if (character === undefined || (inClass && !escaped && "-]".includes(character))) chunk.malformed = true;
    return codePoint(character ?? "");
  }

  while (rest.length > 0 && !chunk.malformed) {
    if (take("*")) chunks.push((chunk = { afterStar: true, tests: [] }));
    else if (take("?")) chunk.tests.push((character) => character !== "/");
    else if (take("[")) {
      const negated = take("^");
      const ranges: [low: number, high: number][] = [];
      do {
        const low = literal(true);
        ranges.push([low, take("-") ? literal(true) : low]);
      } while (rest.length > 0 && rest.at(-1) !== "]");
      if (!take("]")) chunk.malformed = true;
      const inRange = (code: number) => ranges.some(([low, high]) => low <= code && code <= high);
      chunk.tests.push((character) => inRange(codePoint(character)) !== negated);
    } else {
      const code = literal(false);
      chunk.tests.push((character) => codePoint(character) === code);
    }
  }
  return chunks;
}

const codePoint = (character: string) => character.codePointAt(0) ?? 0;

/** Each chunk takes the first place where it fits, with no backtracking. Undefined on reaching a malformed one. */
function matchGlob(chunks: readonly Chunk[], name: string): boolean | undefined {
  const characters = Array.from(name);
  let offset = 0;
  for (const [index, { afterStar, tests, malformed }] of chunks.entries()) {
    if (malformed) return undefined;
    const last = characters.length - tests.length;
    const fits = (start: number) =>
      (index < chunks.length - 1 ? start <= last : start === last) &&
      tests.every((test, position) => test(characters[start + position] ?? ""));
    for (; !fits(offset); offset++)
      if (!afterStar || offset >= last || characters[offset] === "/") return false;
    offset += tests.length;
  }
  return true;
}
