import { type AliasBudget, createAliasBudget } from "@longshore/yaml";
import { decodeText } from "@longshore/yaml/text";
import { parseValues } from "../values/layers.js";
import { invalidChart } from "./limits.js";
import { readMetadata, validateMetadata } from "./metadata.js";
import type { Pacer } from "./pacer.js";
import type { Chart, ChartFiles } from "./types.js";

/** Helm reads these itself, and templates cannot. */
const RESERVED = new Set(["Chart.yaml", "Chart.lock", "values.yaml", "values.schema.json"]);

/** Sorts the files of a chart, whose packaged subcharts are unpacked, into a tree of charts. */
export async function buildChart(
  all: ChartFiles,
  subject: string,
  pace: Pacer,
  aliasBudget: AliasBudget = createAliasBudget(),
): Promise<Chart> {
  await pace();
  const metadata = readMetadata(all, subject);
  validateMetadata(metadata, subject);

  const templates = new Map<string, Uint8Array>();
  const files = new Map<string, Uint8Array>();
  for (const [path, data] of all) {
    if (path.startsWith("templates/")) templates.set(path, data);
    else if (path === "requirements.yaml" || path === "requirements.lock") {
      if (metadata.apiVersion === "v1") files.set(path, data);
    } else if (path.startsWith("charts/") ? path.endsWith(".prov") : !RESERVED.has(path))
      files.set(path, data);
  }

  const subcharts = [];
  for (const [name, inner] of subchartFiles(all)) {
    if (!inner.has("Chart.yaml")) {
      const problem = `charts/${name} is not a chart. Remove it, or start its name with "_" or ".".`;
      throw invalidChart(subject, problem);
    }
    subcharts.push(await buildChart(inner, `${subject}/charts/${name}`, pace, aliasBudget));
  }

  const file = `${subject}/values.yaml`;
  const values = parseValues(decodeText(all.get("values.yaml") ?? "", file), file, aliasBudget);
  return { metadata, values, schema: all.get("values.schema.json"), templates, files, subcharts };
}

/** The files of each entry of `charts/` that Helm takes for a subchart. */
export function subchartFiles(all: ChartFiles): Map<string, ChartFiles> {
  const subcharts = new Map<string, Map<string, Uint8Array>>();
  for (const [path, data] of all) {
    const [, name, inner] = /^charts\/([^/_.][^/]*)\/?(.*)/s.exec(path) ?? [];
    if (name === undefined || inner === undefined || path.endsWith(".prov")) continue;
    subcharts.set(name, (subcharts.get(name) ?? new Map<string, Uint8Array>()).set(inner, data));
  }
  return subcharts;
}
