// An install from git packs the root of the repository, and cannot fetch the packages that the umbrella depends on.
// So the root's dist/ gets the umbrella's build, with the other packages in a node_modules of its own.
// No file is rewritten: what is installed is what was tested.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { packages, root, umbrella } from "./packages.js";

const dist = join(root, "dist");
const copy = (from, to) =>
  cpSync(from, to, { recursive: true, filter: (path) => !path.endsWith(".tsbuildinfo") });

rmSync(dist, { recursive: true, force: true });
copy(join(umbrella.dir, "dist"), dist);
for (const { dir, manifest } of packages.filter((pkg) => pkg !== umbrella)) {
  for (const entry of ["package.json", "dist"])
    copy(join(dir, entry), join(dist, "node_modules", manifest.name, entry));
}
