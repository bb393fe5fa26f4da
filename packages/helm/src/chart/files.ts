import { createHash } from "node:crypto";
import { unpackChart } from "./archive.js";
import { type Budget, invalidChart } from "./limits.js";
import { readMetadata } from "./metadata.js";
import type { ChartFiles, ChartMetadata } from "./types.js";

/** A chart's files in memory. */
export interface LoadedChart {
  metadata: ChartMetadata;
  /** Sorted by path, with packaged subcharts unpacked. */
  files: ChartFiles;
  /** Of the files, and so the same for a directory wherever it lies. */
  readonly digest: string;
}

const PACKAGED_SUBCHART = /^(?:charts\/[^/]+\/)*charts\/[^/_.][^/]*\.tgz$/;
const RENDERED_FILE =
  /^(charts\/[^/]+\/)*(templates\/|crds\/|(Chart|requirements)\.(yaml|lock)$|values\.(yaml|schema\.json)$)/;
const CRD_FILE = /^(charts\/[^/]+\/)*crds\//;
const MAX_NESTING = 32;

/** Checks a chart's files and unpacks its subcharts. */
export async function openChart(given: ChartFiles, budget: Budget): Promise<LoadedChart> {
  const files = new Map((await unpackSubcharts(given, budget, 0)).sort(([a], [b]) => (a < b ? -1 : 1)));
  let digest: string | undefined;
  return {
    metadata: readMetadata(files, budget.subject),
    files,
    get digest() {
      return (digest ??= digestFiles(files));
    },
  };
}

/**
 * The files that can change what a chart renders to. The others, such as a README, are only reached through `.Files`,
 * which a template or, by `tpl`, a value must name.
 */
export function renderedFiles(files: ChartFiles, values: unknown): ChartFiles {
  if (readsFiles(sourcesOf(files, values, isOwnSource))) return files;
  return new Map([...files].filter(([path]) => RENDERED_FILE.test(path)));
}

/**
 * Every text that may run as a template, to search for what a chart can do. Through `tpl`, that includes the values
 * and any file that `.Files` gives.
 */
export function templateSources(files: ChartFiles, values: unknown): string[] {
  const own = sourcesOf(files, values, isOwnSource);
  return readsFiles(own) ? sourcesOf(files, values, () => true) : own;
}

const isOwnSource = (path: string) => RENDERED_FILE.test(path) && !CRD_FILE.test(path);

const readsFiles = (sources: readonly string[]) => sources.some((text) => /[."`]Files\b/.test(text));

function sourcesOf(files: ChartFiles, values: unknown, includes: (path: string) => boolean): string[] {
  const sources = [...files]
    .filter(([path]) => includes(path))
    .map(([, data]) => Buffer.from(data.buffer, data.byteOffset, data.length).toString("latin1"));
  return [...sources, JSON.stringify(values)];
}

/** Releases store this, to tell whether their chart has changed. */
export function digestFiles(files: ChartFiles): string {
  const hash = createHash("sha256");
  for (const [path, data] of files) hash.update(`${path}\0${data.length}\0`).update(data);
  return `sha256:${hash.digest("hex")}`;
}

async function unpackSubcharts(
  files: ChartFiles,
  budget: Budget,
  depth: number,
): Promise<[string, Uint8Array][]> {
  if (depth > MAX_NESTING)
    throw invalidChart(budget.subject, `its subcharts nest more than ${MAX_NESTING} deep.`);
  const unpacked: [string, Uint8Array][] = [];
  for (const [path, data] of files) {
    if (!PACKAGED_SUBCHART.test(path)) unpacked.push([path, withoutMark(data)]);
    else {
      const subchart = await unpackChart(data, { ...budget, subject: `${budget.subject} (${path})` });
      // Helm takes a subchart's name from its Chart.yaml, and a directory named *.tgz for an archive.
      for (const [inner, content] of await unpackSubcharts(subchart, budget, depth + 1)) {
        unpacked.push([`${path}.d/${inner}`, content]);
      }
    }
  }
  return unpacked;
}

function withoutMark(data: Uint8Array): Uint8Array {
  return data[0] === 0xef && data[1] === 0xbb && data[2] === 0xbf ? data.subarray(3) : data;
}
