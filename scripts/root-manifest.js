// `npm install git+…` installs the root of the repository, so its manifest must be the umbrella's, with the
// dependencies of every package. Run this when those change, or the umbrella's version or exports do.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { packages, readJson, root, umbrella } from "./packages.js";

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

export function umbrellaFields() {
  const { version, sideEffects, exports, bin } = umbrella.manifest;
  const dependencies = mergeDependencies(packages.map(({ manifest }) => manifest));
  return { version, sideEffects, exports, bin, files: ["dist"], dependencies };
}

if (process.argv[1] === import.meta.filename) {
  const path = join(root, "package.json");
  writeFileSync(path, `${JSON.stringify({ ...readJson(path), ...umbrellaFields() }, null, 2)}\n`);
}
