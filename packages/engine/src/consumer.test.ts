// A downstream project that emits declarations, compiled against the built packages.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { beforeAll, expect, test } from "vitest";
import { scratchFolders } from "../test/scratch.js";

const project = scratchFolders()();
const repository = join(import.meta.dirname, "../../..");
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);

const kind = (n: number) => `kind${n}: defineResource({
  check: ${n % 5 ? `(input: { target: string; size${n}?: number }) => input` : `z.object({ target: z.string(), size${n}: z.number().default(1) })`},
  create: async (input) => ({ url: input.target, key${n}: secret(${n}) }),
})`;

const mistakes = {
  "a misspelled input": [`scope.p7.kind3("a", { target: "x", siez3: 1 })`, "'siez3' does not exist"],
  "a misspelled input of a schema": [
    `scope.p7.kind5("a", { taget: "x" })`,
    "Did you mean to write 'target'?",
  ],
  "an unknown kind": [`scope.p7.record("a", {})`, "Property 'record' does not exist"],
  "a missing plugin": [`scope.dns.record("a", {})`, "Property 'dns' does not exist"],
  "an unknown output": [`(await scope.p7.kind3("a", { target: "x" })).ip`, "Property 'ip' does not exist"],
};

const files = {
  "package.json": '{ "type": "module" }',
  "plugins.ts": `import { definePlugin, defineResource, secret } from "longshore";
    import { z } from "zod";
    ${upTo(50)
      .map(
        (n) =>
          `export const p${n} = () => definePlugin({ name: "p${n}", resources: { ${upTo(10).map(kind).join()} } });`,
      )
      .join("\n")}`,
  "stack.ts": `import { createStack, memoryState, type ProgramFor } from "longshore";
    import * as all from "./plugins.js";
    export const stack = createStack({ name: "s", plugins: [${upTo(50)
      .map((n) => `all.p${n}()`)
      .join()}], state: memoryState() });
    export const program: ProgramFor<typeof stack> = ({ p0 }) => p0.kind0("a", { target: "x" });
    export const result = await stack.up(({ p49 }) => p49.kind9("a", { target: "x" }));`,
  "mistakes.ts": `import { stack } from "./stack.js";
    ${Object.values(mistakes)
      .map(([code]) => `await stack.up(async (scope) => ${code});`)
      .join("\n")}`,
};

let errors: { file: string | undefined; line: number | undefined; text: string }[];

beforeAll(() => {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
  // As under pnpm, it can reach only what it depends on, and that is not @longshore/core.
  mkdirSync(join(project, "node_modules"));
  symlinkSync(join(repository, "packages/longshore"), join(project, "node_modules/longshore"));
  symlinkSync(join(repository, "node_modules/zod"), join(project, "node_modules/zod"));
  const program = ts.createProgram([join(project, "mistakes.ts")], {
    strict: true,
    declaration: true,
    emitDeclarationOnly: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
  });
  errors = [...program.getSemanticDiagnostics(), ...program.emit().diagnostics].map(
    ({ file, start = 0, messageText }) => ({
      file: file?.fileName.slice(project.length + 1),
      line: file?.getLineAndCharacterOfPosition(start).line,
      text: ts.flattenDiagnosticMessageText(messageText, "\n"),
    }),
  );
});

test("a stack of 50 plugins with 10 kinds each emits declarations, with outputs inferred", () => {
  expect(errors.filter(({ file }) => file !== "mistakes.ts")).toEqual([]);
  const declarations = readFileSync(join(project, "stack.d.ts"), "utf8");
  expect(declarations).toMatch(
    /UpResult<\{\s+url: string;\s+key9: import\("longshore"\).Secret<number>;\s+\}>/,
  );
});

test.each(Object.entries(mistakes).map(([name, [, says]], index) => [name, says, index + 1] as const))(
  "%s is one error of one line",
  (_, says, line) => {
    const found = errors.filter((error) => error.file === "mistakes.ts" && error.line === line);
    expect(found.map(({ text }) => text)).toEqual([expect.stringMatching(/^.{0,400}$/)]);
    expect(found[0]?.text).toContain(says);
  },
);
