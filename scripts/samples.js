import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packages, root } from "./packages.js";

const markdownIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((file) => file.endsWith(".md"))
    .map((file) => join(folder, file));

/** Every page that users read, with its path from the root. */
export const pages = [
  ".",
  "docs",
  "docs/guides",
  "examples",
  ...packages.map(({ name }) => join("packages", name)),
]
  .flatMap(markdownIn)
  .filter((path) => !path.endsWith("CHANGELOG.md"))
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));

/**
 * The TypeScript blocks of those pages. A word after `ts` says more: `run` for one that the tests run, or the
 * path of the file that it quotes.
 */
export const samples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/^( *)```(?:ts|typescript)(?: (\S+))?\n([\s\S]*?)^\1```/gm)].map((match) => ({
    page: path,
    line: text.slice(0, match.index).split("\n").length,
    run: match[2] === "run",
    quotes: match[2]?.endsWith(".ts") ? match[2] : undefined,
    code: match[3],
  })),
);
