// The tarball and an install from git are one package, which holds the others in a node_modules of its own.
// No code is rewritten: what is installed is what was tested.
import { cpSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packages, readJson, root, umbrella } from "./packages.js";

/**
 * ssh2 is copied in too. As a dependency it would run an install script, and bring two packages that compile
 * native code, all of which it works without.
 */
const ssh2 = () => realpathSync(join(root, "packages/ssh-provisioner/node_modules/ssh2"));

function ssh2Manifest() {
  const { name, version, main, licenses, repository, dependencies } = readJson(join(ssh2(), "package.json"));
  return { name, version, main, licenses, repository, dependencies };
}

/** The third-party dependencies of these manifests. Throws if two of them ask for different versions of one. */
export function mergeDependencies(manifests) {
  const merged = new Map();
  for (const { name: dependent, dependencies = {} } of manifests) {
    for (const [name, range] of Object.entries(dependencies)) {
      const first = merged.get(name) ?? { range, dependent };
      if (first.range !== range)
        throw new Error(
          `${first.dependent} needs ${name} ${first.range}, but ${dependent} needs ${range}. Give both the same version.`,
        );
      if (!name.startsWith("@longshore/")) merged.set(name, first);
    }
  }
  return Object.fromEntries([...merged.keys()].sort().map((name) => [name, merged.get(name).range]));
}

/** What the assembled package leaves for the package manager to install. */
export function assembledDependencies() {
  const dependencies = mergeDependencies([...packages.map(({ manifest }) => manifest), ssh2Manifest()]);
  delete dependencies.ssh2;
  return dependencies;
}

/** Replaces the folder `dist` with the umbrella's build and all that it holds. */
export function assemble(dist) {
  rmSync(dist, { recursive: true, force: true });
  copy(join(umbrella.dir, "dist"), dist);
  for (const { dir, manifest } of packages.filter((pkg) => pkg !== umbrella)) {
    for (const entry of ["package.json", "dist"])
      copy(join(dir, entry), join(dist, "node_modules", manifest.name, entry));
  }
  for (const entry of ["LICENSE", "lib", "util"])
    copy(join(ssh2(), entry), join(dist, "node_modules/ssh2", entry));
  writeFileSync(join(dist, "node_modules/ssh2/package.json"), JSON.stringify(ssh2Manifest(), null, 2));
}

function copy(from, to) {
  cpSync(from, to, { recursive: true, filter: (path) => !/\.(tsbuildinfo|gyp|cc|node)$/.test(path) });
}
