import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { mergeDependencies } from "../scripts/assemble.js";
import { packages, publicPackages, readJson, root, umbrella } from "../scripts/packages.js";
import { entryFiles, umbrellaFields } from "../scripts/root-manifest.js";

const packageOf = (specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0];

/** The packages that the built files with this ending import. */
function importsOf(dir, ending) {
  const files = readdirSync(join(dir, "dist"), { recursive: true }).filter((file) => file.endsWith(ending));
  const imports = [];
  // Parsed, since TypeScript's quick scan loses its place after some regular expressions.
  function visit(node) {
    const isDynamic = ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword;
    const specifier = isDynamic
      ? node.arguments[0]
      : ts.isImportTypeNode(node)
        ? node.argument.literal
        : node.moduleSpecifier;
    if (specifier && ts.isStringLiteral(specifier)) imports.push(specifier.text);
    ts.forEachChild(node, visit);
  }
  for (const file of files)
    visit(ts.createSourceFile(file, readFileSync(join(dir, "dist", file), "utf8"), ts.ScriptTarget.Latest));
  return new Set(imports.filter((name) => !/^(\.|node:)/.test(name)).map(packageOf));
}

describe.for(packages)("$name", ({ dir, manifest }) => {
  test("depends on what it imports, and on nothing else", () => {
    const imported = new Set([...importsOf(dir, ".js"), ...importsOf(dir, ".d.ts")]);
    expect(Object.keys(manifest.dependencies ?? {}).sort()).toEqual([...imported].sort());
  });

  test("has a README, source maps, and the fields that all packages share", () => {
    expect(["README.md", "dist/index.js.map"].filter((file) => !existsSync(join(dir, file)))).toEqual([]);
    const { version } = umbrella.manifest;
    expect(manifest).toMatchObject({
      version,
      license: "MIT",
      type: "module",
      sideEffects: false,
      engines: { node: ">=20.19" },
    });
  });
});

test("the root's manifest describes the umbrella (if not: node scripts/root-manifest.js)", () => {
  const manifest = readJson(join(root, "package.json"));
  expect(manifest).toEqual({ ...manifest, ...umbrellaFields() });
  for (const [file, text] of Object.entries(entryFiles))
    expect(readFileSync(join(root, file), "utf8")).toBe(text);
});

test("two versions of one dependency are an error", () => {
  const manifests = [
    { name: "one", dependencies: { tar: "^7.0.0" } },
    { name: "two", dependencies: { tar: "^8.0.0" } },
  ];
  expect(() => mergeDependencies(manifests)).toThrow("one needs tar ^7.0.0, but two needs ^8.0.0");
});

test.for(packages)("the build of $name holds no code of another package", ({ dir }) => {
  const maps = readdirSync(join(dir, "dist"), { recursive: true }).filter((file) => file.endsWith(".js.map"));
  const sources = maps.flatMap((map) =>
    readJson(join(dir, "dist", map)).sources.map((source) => join(dir, "dist", map, "..", source)),
  );
  expect(sources.filter((source) => !source.startsWith(join(dir, "src")))).toEqual([]);
});

test("the lockfile names no download address", () => {
  expect(readFileSync(join(root, "pnpm-lock.yaml"), "utf8")).not.toMatch(/tarball:/);
});

test("importing a public package loads no third-party code", async () => {
  const built = new Map(
    packages.flatMap(({ name, entries }) =>
      entries.map(({ specifier, file }) => [specifier, `packages/${name}/dist/${file}.js`]),
    ),
  );
  const { metafile } = await build({
    entryPoints: [...built.values()],
    outdir: "unwritten",
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    metafile: true,
    write: false,
    absWorkingDir: root,
    logLevel: "error",
  });
  const eager = new Set(publicPackages.map(({ manifest }) => built.get(manifest.name)));
  for (const file of eager) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? [])
      if (kind === "import-statement") eager.add(built.get(path) ?? path);
  }
  expect([...eager].filter((path) => !/^(packages\/|node:)/.test(path))).toEqual([]);
});

test("the public declarations need no third-party types", () => {
  const reached = new Set(publicPackages.map(({ dir }) => join(dir, "dist/index.d.ts")));
  const leaks = [];
  for (const file of reached) {
    for (const { fileName } of ts.preProcessFile(readFileSync(file, "utf8")).importedFiles) {
      if (fileName.startsWith(".")) reached.add(join(dirname(file), fileName.replace(/js$/, "d.ts")));
      else if (!/^(node:|@longshore\/)/.test(fileName)) leaks.push(`${file}: ${fileName}`);
    }
  }
  expect(leaks).toEqual([]);
});

// TypeScript names an inferred type only through a module that the program has loaded. Without `longshore/core`, it
// would name a `Secret` by its path into a nested node_modules, and fail with TS2742 (TS2883 since version 6).
test.for(umbrella.entries)(
  "the types of $specifier load the subpath of each package that they reach",
  ({ file }) => {
    const declarations = new Map(
      packages.flatMap(({ dir, entries }) =>
        entries.map(({ specifier, file }) => [specifier, join(dir, "dist", `${file}.d.ts`)]),
      ),
    );
    const reached = new Set([join(umbrella.dir, "dist", `${file}.d.ts`)]);
    for (const from of reached) {
      for (const { fileName } of ts.preProcessFile(readFileSync(from, "utf8")).importedFiles) {
        if (fileName.startsWith(".")) reached.add(join(dirname(from), fileName.replace(/js$/, "d.ts")));
        else if (declarations.has(fileName)) reached.add(declarations.get(fileName));
      }
    }
    const missing = publicPackages
      .filter(({ dir }) => [...reached].some((path) => path.startsWith(join(dir, "dist"))))
      .filter(({ name }) => !reached.has(declarations.get(`longshore/${name}`)))
      .map(({ name }) => `export type {} from "./${name}.js";`);
    expect(missing).toEqual([]);
  },
);
