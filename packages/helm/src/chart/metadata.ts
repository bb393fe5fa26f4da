import { parseYaml } from "@longshore/yaml";
import { decodeText } from "@longshore/yaml/text";
import { parseVersion } from "../functions/semver.js";
import { anything, boolean, DecodeError, type Decoder, listOf, string, stringMap, struct } from "./decode.js";
import { invalidChart } from "./limits.js";
import type { ChartFiles, ChartMetadata, Dependency } from "./types.js";

/** `Chart.lock`, or `requirements.lock` in a chart of apiVersion v1. */
export interface ChartLock {
  generated?: string;
  digest?: string;
  dependencies?: Dependency[];
}

/** Helm turns each white space character into a space, and drops what cannot be printed. */
const line: Decoder = (value, path) =>
  (string(value, path) as string)
    .replace(/\p{White_Space}/gu, " ")
    .replace(/[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, "");

const dependencies = listOf(
  struct({
    name: line,
    version: line,
    repository: line,
    condition: line,
    tags: listOf(line),
    enabled: boolean,
    "import-values": listOf(anything),
    alias: string,
  }),
);

const metadata = struct({
  name: line,
  home: line,
  sources: listOf(line),
  version: string,
  description: line,
  keywords: listOf(line),
  maintainers: listOf(struct({ name: line, email: line, url: line })),
  icon: line,
  apiVersion: string,
  condition: line,
  tags: line,
  appVersion: line,
  deprecated: boolean,
  annotations: stringMap,
  kubeVersion: line,
  dependencies,
  type: string,
});

const lock = struct({ generated: string, digest: string, dependencies });

function readFile(files: ChartFiles, path: string, decode: Decoder, subject: string): object | undefined {
  const data = files.get(path);
  if (!data) return undefined;
  const file = `${subject}/${path}`;
  const [document] = parseYaml(decodeText(data, file), { file, line: 1 }, { round: true, lenient: true });
  try {
    return decode(document?.value ?? {}, "") as object;
  } catch (error) {
    throw error instanceof DecodeError ? invalidChart(subject, `in its ${path}, ${error.message}.`) : error;
  }
}

/** `Chart.yaml`, with the dependencies of `requirements.yaml`. */
export function readMetadata(files: ChartFiles, subject: string): ChartMetadata {
  if (!files.has("Chart.yaml")) throw invalidChart(subject, "it has no Chart.yaml.");
  const read: Partial<ChartMetadata> = {
    ...readFile(files, "Chart.yaml", metadata, subject),
    ...readFile(files, "requirements.yaml", metadata, subject),
  };
  const { name, version } = read;
  if (!name || !version) throw invalidChart(subject, `its Chart.yaml has no ${name ? "version" : "name"}.`);
  return { ...read, apiVersion: read.apiVersion || "v1", name, version };
}

export function readLock(files: ChartFiles, subject: string): ChartLock | undefined {
  return readFile(files, "requirements.lock", lock, subject) ?? readFile(files, "Chart.lock", lock, subject);
}

/** Refuses what Helm refuses. */
export function validateMetadata(
  { name, version, type = "", dependencies = [] }: ChartMetadata,
  subject: string,
): void {
  const refuse = (problem: string) => invalidChart(subject, `in its Chart.yaml, ${problem}.`);
  if (/^\.\.?$|\//.test(name)) throw refuse(`the name "${name}" is a path`);
  if (!parseVersion(version))
    throw refuse(`the version "${version}" is not a semantic version such as 1.2.3`);
  if (!["", "application", "library"].includes(type)) throw refuse("type must be application or library");

  const names = new Set<string>();
  for (const { name, alias } of dependencies) {
    if (alias && !/^[\w-]+$/.test(alias))
      throw refuse(`the alias "${alias}" may have only letters, digits, "-" and "_"`);
    const key = alias || name;
    if (names.has(key)) throw refuse(`two dependencies have the name or alias "${key}"`);
    names.add(key);
  }
}
