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
 * The fenced code blocks of a page. `note` is the word after the language, and `file` is the path in a comment
 * on the first line, such as `// longshore.config.ts`.
 */
export const codeBlocks = (text) =>
  [...text.matchAll(/^( *)```(\w*)(?: (\S+))?\n([\s\S]*?)^\1```/gm)].map(
    ({ index, 2: language, 3: note, 4: code }) => ({
      line: text.slice(0, index).split("\n").length,
      language,
      note,
      file: /^(?:\/\/|#) ([\w./-]+\.\w+)\n/.exec(code)?.[1],
      code,
    }),
  );

/**
 * The code blocks of all pages. The note `run` marks one that the tests run. A note that is a path names the file
 * of this repository that the block quotes.
 */
export const samples = pages.flatMap(({ path, text }) =>
  codeBlocks(text).map(({ note, ...block }) => ({
    ...block,
    page: path,
    run: note === "run",
    quotes: note?.includes("/") ? note : undefined,
  })),
);
