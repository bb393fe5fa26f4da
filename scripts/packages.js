import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { architecture } from "./architecture.js";

export const root = join(import.meta.dirname, "..");

export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** Every package of the workspace, with the entry points that its manifest exports. */
export const packages = readdirSync(join(root, "packages")).map((name) => {
  const dir = join(root, "packages", name);
  const manifest = readJson(join(dir, "package.json"));
  const entries = Object.entries(manifest.exports)
    .filter(([, target]) => typeof target === "object")
    .map(([subpath, target]) => ({
      specifier: manifest.name + subpath.slice(1),
      file: stem(target.default),
    }));
  return { name, dir, manifest, entries };
});

/** The package `longshore`, which re-exports the public ones. */
export const umbrella = packages.find(({ name }) => name === "longshore");

export const publicPackages = packages.filter(
  ({ name }) => name !== umbrella.name && !architecture[name].support,
);

/** `./dist/internal/index.js` is built from `src/internal/index.ts`; both have the stem `internal/index`. */
export function stem(built) {
  return built.replace(/^(\.\/)?dist\/|\.js$/g, "");
}
