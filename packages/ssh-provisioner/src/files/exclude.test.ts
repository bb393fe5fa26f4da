import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { run, scratch } from "../../test/hosts.js";
import { plant } from "../../test/trees.js";
import { excluding } from "./exclude.js";
import { scanLocal } from "./local.js";

const files = [
  "a.log",
  "keep.log",
  "a/b.log",
  "a/b/c",
  "a/x/b/c",
  "build/x",
  "src/build/y",
  "src/cache",
  "cache/z",
  "a+b",
  "[x]",
  "x",
  ".env",
  "a.1",
  "#x",
  "x ",
  "A.LOG",
  "...",
];
const root = plant(Object.fromEntries(files.map((name) => [name, ""])));
await run("git", "init", "-q", root);

async function expectSameAsGit(patterns: string[]) {
  const file = join(scratch(), "gitignore");
  writeFileSync(file, `${patterns.join("\n")}\n`);
  const kept = await run("git", "-C", root, "ls-files", "-z", "--others", "--exclude-from", file);
  const entries = await scanLocal(root, await excluding([...patterns, "/.git"]));
  const ours = entries.filter(({ kind }) => kind === "file").map(({ path }) => path);
  expect(ours.sort(), JSON.stringify(patterns)).toEqual(kept.split("\0").slice(0, -1).sort());
}

test.concurrent.for([
  ["*.log", "!keep.log"],
  ["/build", "cache/"],
  ["build", "!build/x"],
  ["a/**/c"],
  ["**/b", "a+b"],
  ["a/**", "!a/b.log"],
  ["a/*.log", "?", "\\[x\\]"],
  ["[!a-b]*", "!src"],
  ["*.[[:digit:]]"],
  ["x ", "#x"],
  ["x\\ ", "\\#x"],
  ["[z-a]", "..."],
])("agrees with git on %j", expectSameAsGit);

test("agrees with git on random patterns", async () => {
  const part = fc.constantFrom("a", "b", "x", "build", "*", "**", "*.log", "?", "[a-c]", "[!a]*", "c*e");
  const pattern = fc
    .tuple(
      fc.constantFrom("", "", "/", "!"),
      fc.array(part, { minLength: 1, maxLength: 3 }),
      fc.constantFrom("", "", "/"),
    )
    .map(([start, parts, end]) => start + parts.join("/") + end);
  const numRuns = Number(process.env.LONGSHORE_SSH_RUNS ?? 30);
  await fc.assert(fc.asyncProperty(fc.array(pattern, { maxLength: 3 }), expectSameAsGit), {
    seed: 1,
    numRuns,
  });
});

test("./ anchors a pattern, so that delete keeps sparing what it names", async () => {
  const excluded = await excluding(["./build"]);
  expect(["build", "src/build"].map((path) => excluded({ path, kind: "directory" }))).toEqual([true, false]);
});
