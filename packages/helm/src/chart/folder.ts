// A chart is hundreds of small files. Synchronous calls read them several times faster than the thread pool does.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { parseHelmignore } from "./helmignore.js";
import { type Budget, invalidChart } from "./limits.js";
import { createPacer } from "./pacer.js";
import { isStackFile, isStackFolder } from "./stack-files.js";
import type { ChartFiles } from "./types.js";

/**
 * The files of a chart's directory that its `.helmignore` leaves in, without a stack's state and plans. A link is followed
 * if it stays inside the chart's Git work tree or, without one, the chart's parent directory.
 */
export async function readFolder(root: string, budget: Budget, signal?: AbortSignal): Promise<ChartFiles> {
  const names = readdirSync(root);
  // Checked first, so that a wrong path is not walked to the limit.
  if (!names.includes("Chart.yaml")) throw invalidChart(root, "the directory has no Chart.yaml.");
  if (names.includes(".helmignore")) checkLink(root, ".helmignore");
  const rules = names.includes(".helmignore") ? readFileSync(join(root, ".helmignore"), "utf8") : "";
  const ignored = parseHelmignore(rules, root);
  const pace = createPacer(signal);
  const files = new Map<string, Uint8Array>();

  async function walk(folder: string, parents: readonly string[], linked: boolean): Promise<void> {
    const real = realpathSync.native(join(root, folder));
    if (parents.includes(real)) throw invalidChart(root, `${folder} is a link to a directory that holds it.`);
    for (const entry of readdirSync(real, { withFileTypes: true })) {
      await pace();
      const { name } = entry;
      // A linked directory may be a repository or a submodule.
      if (linked && isGitFolder(name)) continue;
      if (entry.isDirectory() && isStackFolder(name, () => readdirSync(join(real, name)))) continue;
      const path = folder + name;
      // An editor's lock is a link to nowhere, and must not matter where it is ignored.
      const ignoredFile = ignored(path, false);
      if (ignoredFile && ignored(path, true)) continue;
      const location = real + sep + name;
      const info = statSync(location);
      if (info.isDirectory() ? ignored(path, true) : ignoredFile) continue;
      if (entry.isSymbolicLink()) checkLink(root, path);
      if (!info.isDirectory() && !info.isFile()) throw invalidChart(root, `${path} is not a regular file.`);
      budget.spend(info.isFile() ? info.size : 0);
      if (info.isFile()) {
        const data = readFileSync(location);
        if (!isStackFile(name, data)) files.set(path, data);
      } else await walk(`${path}/`, [...parents, real], linked || entry.isSymbolicLink());
    }
  }

  await walk("", [], false);
  return files;
}

const isGitFolder = (name: string) => name.toLowerCase() === ".git";

/** Refuses a path of the chart that resolves to a file which the chart may not read. */
function checkLink(root: string, path: string): void {
  const chart = realpathSync.native(root);
  const workTree = findWorkTree(chart);
  const boundary = workTree ?? dirname(chart);
  const target = realpathSync.native(join(root, path));
  const route = relative(boundary, target);
  const segments = route.split(sep);
  if (segments[0] === ".." || isAbsolute(route)) {
    const place = workTree === undefined ? "parent directory" : "Git work tree";
    const problem = `${path} is a link to ${target}, outside the chart's ${place} ${boundary}. Copy it into the chart, or list it in .helmignore.`;
    throw invalidChart(root, problem);
  }
  if (segments.some(isGitFolder))
    throw invalidChart(
      root,
      `${path} is a link into .git, which may hold credentials. Remove it, or list it in .helmignore.`,
    );
}

function findWorkTree(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : findWorkTree(dirname(folder));
}
