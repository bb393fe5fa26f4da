import { createHash } from "node:crypto";
import { isRecord } from "@longshore/core/internal";
import type { ChartMetadata, StoredChart } from "../helm/release.js";
import { decodeText } from "@longshore/yaml/text";
import { unpackChart } from "./archive.js";
import { type Budget, invalidChart } from "./limits.js";
import type { ChartFiles } from "./renderer.js";
import { parseValues } from "./values.js";

/** A chart in memory. */
export interface Chart {
  metadata: ChartMetadata;
  /** Sorted by path, with packaged subcharts unpacked. */
  files: ChartFiles;
  /** Of the files, and so the same for a folder wherever it lies. */
  digest: string;
}

const PACKAGED_SUBCHART = /^(?:charts\/[^/]+\/)*charts\/[^/_.][^/]*\.tgz$/;
const MAX_NESTING = 32;

/** Checks a chart's files and unpacks its subcharts. */
export async function openChart(given: ChartFiles, budget: Budget): Promise<Chart> {
  const files = new Map((await unpackSubcharts(given, budget, 0)).sort(([a], [b]) => (a < b ? -1 : 1)));
  const hash = createHash("sha256");
  for (const [path, data] of files) hash.update(`${path}\0${data.length}\0`).update(data);
  return {
    metadata: await readMetadata(files, budget.subject),
    files,
    digest: `sha256:${hash.digest("hex")}`,
  };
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
      // Helm takes a subchart's name from its Chart.yaml, and a folder named *.tgz for an archive.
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

async function readMetadata(files: ChartFiles, subject: string): Promise<ChartMetadata> {
  if (!files.has("Chart.yaml")) throw invalidChart(subject, "it has no Chart.yaml.");
  const metadata = asTexts({ apiVersion: "v1", ...(await readYaml(files, "Chart.yaml", subject)) });
  for (const field of ["name", "version"]) {
    if (!isRecord(metadata) || !metadata[field])
      throw invalidChart(subject, `its Chart.yaml has no ${field}.`);
  }
  return metadata as ChartMetadata;
}

async function readYaml(files: ChartFiles, path: string, subject: string): Promise<Record<string, unknown>> {
  const file = `${subject}/${path}`;
  return parseValues(decodeText(files.get(path) ?? "", file), file);
}

/** Helm reads `appVersion: 1.16` as a text, and cannot decode a record that holds it as a number. */
function asTexts(value: unknown, key?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => asTexts(item));
  if (isRecord(value)) {
    const field = ([name, item]: [string, unknown]) => [
      name,
      asTexts(item, key === "annotations" ? "" : name),
    ];
    return Object.fromEntries(Object.entries(value).map(field));
  }
  const isFlag = key === "deprecated" || key === "enabled";
  return typeof value === "number" || (typeof value === "boolean" && !isFlag) ? String(value) : value;
}

/** The chart as Helm's release record holds it: with every file but those of its subcharts. */
export async function storedChart({ metadata, files }: Chart): Promise<StoredChart> {
  const encode = (data: Uint8Array) =>
    Buffer.from(data.buffer, data.byteOffset, data.length).toString("base64");
  const own = [...files]
    .filter(([name]) => !/^(charts\/|(Chart\.(yaml|lock)|values\.(yaml|schema\.json))$)/.test(name))
    .map(([name, data]) => ({ name, data: encode(data) }));
  const schema = files.get("values.schema.json");
  return {
    metadata,
    lock: files.has("Chart.lock") ? asTexts(await readYaml(files, "Chart.lock", metadata.name)) : null,
    templates: own.filter(({ name }) => name.startsWith("templates/")),
    values: await readYaml(files, "values.yaml", metadata.name),
    schema: schema ? encode(schema) : null,
    files: own.filter(({ name }) => !name.startsWith("templates/")),
  };
}
