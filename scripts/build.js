// Installs the locked dependencies, and builds the packages that have changed. It needs only Node and npm.
// `tsc -b` checks the types and writes the declarations, and tsup writes the JavaScript beside them.
// `--no-check` skips the type check, which is half of the time and which someone who only installs has no use for.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packages, readJson, root, stem } from "./packages.js";

const stamps = join(root, "node_modules/.cache/longshore");
const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : undefined);
const filesIn = (folder) => (existsSync(folder) ? readdirSync(folder, { recursive: true }).sort() : []);

function run(program, ...args) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: ["ignore", 2, 2] });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

function install() {
  if (read(join(root, "node_modules/.pnpm/lock.yaml")) === read(join(root, "pnpm-lock.yaml"))) return;
  const { packageManager } = readJson(join(root, "package.json"));
  const flags = [
    "--frozen-lockfile",
    "--ignore-scripts",
    "--prod=false",
    "--config.confirm-modules-purge=false",
  ];
  run("npx", "--yes", packageManager, "install", ...flags);
}

/** A digest of all that a package's build depends on. */
function digestOf({ dir }) {
  const sources = filesIn(join(dir, "src")).filter((file) => /(?<!\.test|\.test-d)\.(ts|json)$/.test(file));
  const inputs = [
    ...["pnpm-lock.yaml", "tsconfig.base.json", "scripts/build.js"].map((file) => join(root, file)),
    ...["package.json", "tsconfig.json"].map((file) => join(dir, file)),
    ...sources.map((file) => join(dir, "src", file)),
  ];
  const hash = createHash("sha256");
  for (const path of inputs) hash.update(`${path}\0`).update(readFileSync(path));
  return hash.digest("hex");
}

/** Removes the JavaScript, and the declarations of sources that are gone. tsup's `clean` would take them all. */
function clean({ dir }) {
  for (const file of filesIn(join(dir, "dist"))) {
    const isOrphan = file.endsWith(".d.ts") && !existsSync(join(dir, "src", file.replace(/d\.ts$/, "ts")));
    if (isOrphan || /\.js(\.map)?$/.test(file)) rmSync(join(dir, "dist", file));
  }
}

async function bundle({ dir, manifest, entries }) {
  const { build } = await import("tsup");
  const files = [...entries.map((entry) => entry.file), ...Object.values(manifest.bin ?? {}).map(stem)];
  await build({
    entry: Object.fromEntries(files.map((file) => [file, join(dir, "src", `${file}.ts`)])),
    outDir: join(dir, "dist"),
    tsconfig: join(dir, "tsconfig.json"),
    external: [/^[^./]/],
    format: "esm",
    target: "node20",
    sourcemap: true,
    removeNodeProtocol: false,
    silent: true,
    config: false,
  });
}

install();
const stale = packages
  .map((pkg) => ({ ...pkg, digest: digestOf(pkg), stamp: join(stamps, pkg.name) }))
  .filter(({ dir, digest, stamp }) => read(stamp) !== digest || !existsSync(join(dir, "dist/index.js")));

const check = !process.argv.includes("--no-check");
const checked = join(stamps, "types-checked");
mkdirSync(stamps, { recursive: true });
if (stale.length > 0 || (check && !existsSync(checked))) {
  rmSync(checked, { force: true });
  run(process.execPath, "node_modules/typescript/bin/tsc", "-b", ...(check ? [] : ["--noCheck"]));
  if (check) writeFileSync(checked, "");
}
for (const pkg of stale) {
  rmSync(pkg.stamp, { force: true });
  clean(pkg);
  await bundle(pkg);
  writeFileSync(pkg.stamp, pkg.digest);
}
