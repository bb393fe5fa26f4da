import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ESLint, Linter } from "eslint";
import ts from "typescript-eslint";
import { expect, onTestFinished, test } from "vitest";
import { importRules } from "../scripts/import-rules.js";
import { root } from "../scripts/packages.js";

/** What one rule says about a package made of these files. */
function lint(rule, files, layers?) {
  const src = mkdtempSync(join(tmpdir(), "longshore-lint-"));
  onTestFinished(() => rmSync(src, { recursive: true }));
  for (const [file, code] of Object.entries(files)) {
    mkdirSync(dirname(join(src, file)), { recursive: true });
    writeFileSync(join(src, file), code);
  }
  const config = {
    files: ["**/*.ts"],
    languageOptions: { parser: ts.parser },
    plugins: { longshore: { rules: importRules } },
    rules: { [`longshore/${rule}`]: ["error", { src, layers }] },
  };
  return Object.entries(files)
    .flatMap(([file, code]) => new Linter({ cwd: src }).verify(code, config, join(src, file)))
    .map(({ message }) => message);
}

test("a cycle of files is refused, also through a type or a dynamic import", () => {
  const files = { "x/a.ts": 'import type { B } from "./b.js";', "x/b.ts": 'import("./a.js");' };
  expect(lint("no-cycle", files)).toEqual([
    "Import cycle: x/a.ts → x/b.ts → x/a.ts",
    "Import cycle: x/b.ts → x/a.ts → x/b.ts",
  ]);
});

test("a cycle of directories is refused, although no file is in a cycle", () => {
  const files = {
    "x/a.ts": 'import "../y/b.js";',
    "x/b.ts": "",
    "y/a.ts": 'import "../x/b.js";',
    "y/b.ts": "",
  };
  expect(lint("no-cycle", files)).toEqual(["Import cycle: x/ → y/ → x/", "Import cycle: y/ → x/ → y/"]);
});

test("a directory imports only from the layers below it", () => {
  const files = {
    "x/a.ts": 'import "../y/a.js";',
    "y/a.ts": 'import "../x/a.js";',
    "z/a.ts": 'import "../y/a.js";',
  };
  expect(lint("layers", files, ["x", "y"])).toEqual([
    "y/ may not import x/, which is above it: x > y.",
    "Add z/ to this package's layers in scripts/architecture.js.",
  ]);
});

const withoutTypes = [ts.configs.disableTypeChecked, { rules: { "longshore/error-details": "off" } }];
const eslint = new ESLint({ cwd: root, overrideConfig: withoutTypes });

test.for([
  ["core/src/a.ts", 'import "node:fs";', "does no I/O"],
  ["core/src/a.ts", 'import("fs/promises");', "does no I/O"],
  ["core/src/a.ts", 'process.getBuiltinModule("node:fs");', "does no I/O"],
  ["engine/src/a.ts", 'import("@longshore/kube");', "may import only"],
  ["deployer/src/plugin/a.ts", 'import "@longshore/core/internal";', "downstream plugin"],
])("%s may not have %s", async ([file, code, expected]) => {
  const [{ messages }] = await eslint.lintText(code, { filePath: join(root, "packages", file) });
  expect(messages.map(({ message }) => message)).toEqual([expect.stringContaining(expected)]);
});
