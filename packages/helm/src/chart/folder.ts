// A chart is hundreds of small files. Synchronous calls read them several times faster than the thread pool does.
import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { parseHelmignore } from "./helmignore.js";
import { type Budget, invalidChart } from "./limits.js";
import { createPacer } from "./pacer.js";
import type { ChartFiles } from "./types.js";

/** The files of a chart's folder that its `.helmignore` leaves in. Links are followed, as Helm follows them. */
export async function readFolder(root: string, budget: Budget, signal?: AbortSignal): Promise<ChartFiles> {
  const names = readdirSync(root);
  // Checked first, so that a wrong path is not walked to the limit.
  if (!names.includes("Chart.yaml")) throw invalidChart(root, "the folder has no Chart.yaml.");
  const rules = names.includes(".helmignore") ? readFileSync(join(root, ".helmignore"), "utf8") : "";
  const ignored = parseHelmignore(rules, root);
  const pace = createPacer(signal);
  const files = new Map<string, Uint8Array>();

  async function walk(folder: string, parents: readonly string[]): Promise<void> {
    const real = realpathSync.native(join(root, folder));
    if (parents.includes(real)) throw invalidChart(root, `${folder} is a link to a folder that holds it.`);
    for (const name of readdirSync(real)) {
      await pace();
      const path = folder + name;
      // An editor's lock is a link to nowhere, and must not matter where it is ignored.
      const ignoredFile = ignored(path, false);
      if (ignoredFile && ignored(path, true)) continue;
      const location = real + sep + name;
      const info = statSync(location);
      if (info.isDirectory() ? ignored(path, true) : ignoredFile) continue;
      if (!info.isDirectory() && !info.isFile()) throw invalidChart(root, `${path} is not a regular file.`);
      budget.spend(info.isFile() ? info.size : 0);
      if (info.isFile()) files.set(path, readFileSync(location));
      else await walk(`${path}/`, [...parents, real]);
    }
  }

  await walk("", []);
  return files;
}
