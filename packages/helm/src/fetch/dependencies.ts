import type { LoadedChart } from "../chart/files.js";
import { invalidChart } from "../chart/limits.js";
import { readLock, readMetadata } from "../chart/metadata.js";
import { satisfies } from "../chart/subcharts.js";
import { subchartFiles } from "../chart/tree.js";
import type { ChartMetadata, Dependency } from "../chart/types.js";
import { SCHEME } from "./source.js";

/** What to fetch for a dependency. */
export interface MissingDependency {
  name: string;
  /** The locked version, or the range if the chart has no lock file. */
  version: string | undefined;
  repository: string;
}

/** The dependencies that name a repository and are not in `charts/`. As for Helm, any version there will do. */
export function missingDependencies({ metadata, files }: LoadedChart, subject: string): MissingDependency[] {
  const declared = metadata.dependencies ?? [];
  if (!declared.some(({ repository }) => repository)) return [];
  const present = [...subchartFiles(files)]
    .filter(([, inner]) => inner.has("Chart.yaml"))
    .map(([entry, inner]) => readMetadata(inner, `${subject}/charts/${entry}`).name);
  const lock = readLock(files, subject);

  const missing = declared.flatMap((dependency, index): MissingDependency[] => {
    const { name, version, repository } = dependency;
    if (!repository || present.includes(name)) return [];
    if (!lock) return [{ name, version: version || undefined, repository }];
    // The lock lists them in the same order, which tells two versions of one chart apart.
    const entries = lock.dependencies ?? [];
    const locked = [entries[index], ...entries].find((entry) => entry && locks(entry, dependency));
    if (locked)
      return [{ name, version: locked.version || undefined, repository: locked.repository || repository }];
    const problem = `its lock file is out of date: it has no version of ${name} that its dependencies allow. Run \`helm dependency update\`, or delete the lock file.`;
    throw invalidChart(subject, problem);
  });
  return [...new Map(missing.map((dependency) => [JSON.stringify(dependency), dependency])).values()];
}

function locks(entry: Dependency, { name, version, repository = "" }: Dependency): boolean {
  // A repository that is given by its name is locked by its URL.
  const sameRepository =
    !SCHEME.test(repository) || withoutSlash(entry.repository) === withoutSlash(repository);
  const allowed = !version || entry.version === version || satisfies(entry.version ?? "", version);
  return entry.name === name && sameRepository && allowed;
}

const withoutSlash = (url = "") => url.replace(/\/$/, "");

/** A directory holds whatever it holds today, and a server may answer with another chart. */
export function checkVersion(wanted: MissingDependency, found: ChartMetadata, subject: string): void {
  const fits = wanted.version === undefined || satisfies(found.version, wanted.version);
  if (found.name === wanted.name && fits) return;
  const problem = `it is ${found.name} ${found.version}, but ${wanted.name} ${wanted.version ?? "*"} is required. Correct Chart.yaml, or run \`helm dependency update\`.`;
  throw invalidChart(subject, problem);
}
