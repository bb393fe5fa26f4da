import { expect, test } from "vitest";
import { parseHelmignore } from "./helmignore.js";

test.for([
  [`${"*a".repeat(14)}*b`, "a".repeat(200), false],
  [`${"*a".repeat(14)}*b`, `${"a".repeat(200)}b`, true],
  ["*.tmp", "files/a.tmp.tmp", true],
  ["a*", "a", true],
  ["a", "ab", false],
  ["files/*", "files/a/b", false],
  ["files/*/b", "files/a/b", true],
  ["/a?b", "a/b", false],
  ["?", "😀", true],
  ["[^a-c]x", "dx", true],
  ["[!a]", "b", false],
  [String.raw`[\]]\*`, "]*", true],
  [String.raw`[\d]`, "1", false],
  ["*.tmp", ".tmp", true],
  ["templates/b", "templates/.a.swp", true],
] as const)("the pattern %s against %s is %s", ([pattern, path, ignored]) => {
  expect(parseHelmignore(pattern, "web")(path, false)).toBe(ignored);
});

test.for(["[", "[]", "[a", "[a-]", "a\\"])("the pattern %s is refused", (pattern) => {
  expect(() => parseHelmignore(pattern, "web")).toThrow("syntax error in pattern");
});
