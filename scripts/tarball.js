// Packs the build as longshore-VERSION.tgz, which installs with no build and no install script, and prints its path.
// It goes in the folder that the first argument names, or else in the root of the repository.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { assemble, assembledDependencies } from "./assemble.js";
import { root, umbrella } from "./packages.js";

const destination = resolve(process.argv[2] ?? root);
const folder = mkdtempSync(join(tmpdir(), "longshore-tarball-"));
try {
  assemble(join(folder, "dist"));
  cpSync(join(root, "LICENSE"), join(folder, "LICENSE"));
  cpSync(join(umbrella.dir, "README.md"), join(folder, "README.md"));
  const manifest = { ...umbrella.manifest, dependencies: assembledDependencies() };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest, null, 2));

  mkdirSync(destination, { recursive: true });
  execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", destination], { cwd: folder });
  console.log(join(destination, `${manifest.name}-${manifest.version}.tgz`));
} finally {
  rmSync(folder, { recursive: true });
}
