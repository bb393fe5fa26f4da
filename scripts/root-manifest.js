// `npm install git+…` installs the root of the repository, so its manifest must have the umbrella's subpaths, and the
// dependencies of every package. Run this when those change, or the umbrella's version does.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { assembledDependencies } from "./assemble.js";
import { readJson, root, stem, umbrella } from "./packages.js";

export function umbrellaFields() {
  const { version, exports } = umbrella.manifest;
  const fromGit = (file) => ({ types: `./from-git/dist/${file}.d.ts`, default: `./from-git/${file}.js` });
  return {
    version,
    exports: Object.fromEntries(
      Object.entries(exports).map(([subpath, target]) => [
        subpath,
        typeof target === "object" ? fromGit(stem(target.default)) : target,
      ]),
    ),
    dependencies: assembledDependencies(),
  };
}

/** The file that each subpath names, by its path from the root. */
export const entryFiles = Object.fromEntries(
  umbrella.entries.map(({ file }) => [`from-git/${file}.js`, `export * from "#build/${file}";\n`]),
);

if (process.argv[1] === import.meta.filename) {
  const path = join(root, "package.json");
  writeFileSync(path, `${JSON.stringify({ ...readJson(path), ...umbrellaFields() }, null, 2)}\n`);
  for (const [file, text] of Object.entries(entryFiles)) writeFileSync(join(root, file), text);
}
