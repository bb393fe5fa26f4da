import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

/** One render: a chart with its defaults, or with one file of its `ci/`. */
export interface Case {
  chart: string;
  values?: string;
}

/** Every chart under a folder, packaged or not. Subcharts are left to their parents. */
export function findCharts(folder: string): string[] {
  if (existsSync(join(folder, "Chart.yaml"))) return [folder];
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return findCharts(path);
      return entry.name.endsWith(".tgz") ? [path] : [];
    });
}

export function casesOf(chart: string): Case[] {
  const ci = join(chart, "ci");
  const files = existsSync(ci) ? readdirSync(ci).filter((name) => /\.(ya?ml|json)$/.test(name)) : [];
  return [{ chart }, ...files.sort().map((name) => ({ chart, values: join(ci, name) }))];
}
