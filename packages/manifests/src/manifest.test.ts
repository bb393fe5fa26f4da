import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { publicPackages, root } from "../../../scripts/packages.js";
import { generateKinds, KINDS_FILE } from "../scripts/kinds.js";
import { manifest, manifestWith } from "./index.js";

const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [], lib: ["lib.es2023.d.ts"] };

test("it returns its argument", () => {
  const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } } as const;
  expect(manifest(object)).toBe(object);
  expect(manifestWith()(object)).toBe(object);
});

test("the kinds match client-node's models (if not: node packages/manifests/scripts/kinds.js)", () => {
  expect(readFileSync(KINDS_FILE, "utf8")).toBe(generateKinds());
});

test("the compiler points at a misspelled field, and suggests the right one", () => {
  const file = join(import.meta.dirname, "../dist/sample.ts");
  const text = `import { manifest } from "./index.js";
    manifest({ apiVersion: "apps/v1", kind: "Deployment", metadata: {}, spec: { replicaz: "three" } });`;
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => (path === file ? text : ts.sys.readFile(path));
  const program = ts.createProgram([file], options, host);
  const errors = program
    .getSemanticDiagnostics(program.getSourceFile(file))
    .map(({ start, length, messageText }) => [text.slice(start, start + length), messageText]);
  expect(errors).toEqual([
    [
      "replicaz",
      expect.stringContaining("does not exist in type 'V1DeploymentSpec'. Did you mean to write 'replicas'?"),
    ],
  ]);
});

test("no other entry point makes the compiler read these types", () => {
  const others = ["index", ...publicPackages.map(({ name }) => name).filter((name) => name !== "manifests")];
  const entries = others.map((name) => join(root, "packages/longshore/dist", `${name}.d.ts`));
  const program = ts.createProgram(entries, { ...options, lib: undefined, noLib: true });
  const files = program.getSourceFiles().map(({ fileName }) => fileName);
  expect(files).toContain(join(root, "packages/kube/dist/cluster.d.ts"));
  expect(files.filter((file) => /packages\/manifests\/|client-node/.test(file))).toEqual([]);
});
