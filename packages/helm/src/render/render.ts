import { LongshoreError, messageOf } from "@longshore/core";
import { isRecord, throwIfAborted } from "@longshore/core/internal";
import { readMetadata } from "../chart/metadata.js";
import { createPacer } from "../chart/pacer.js";
import { resolveSubcharts, satisfies } from "../chart/subcharts.js";
import { buildChart } from "../chart/tree.js";
import type { Chart, ChartFiles } from "../chart/types.js";
import {
  type Capabilities,
  capabilitiesValue,
  chartValue,
  filesValue,
  releaseValue,
  valuesOf,
} from "../functions/scope.js";
import { toBytes } from "../go/bytes.js";
import { entriesOf, type GoMap, mapOf, toValue, type Value } from "../go/value.js";
import { type RenderOptions, renderTemplates, type TemplateFile } from "../template/render.js";
import { coalesceValues } from "../values/coalesce.js";
import type { Tree } from "../values/layers.js";
import { checkSchema } from "../values/schema.js";
import type { RenderedFile } from "./manifest.js";

/** Everything that a render depends on. */
export interface RenderInput extends RenderOptions {
  /** Those of a `LoadedChart`. */
  files: ChartFiles;
  /** The caller's values, merged and in the clear. */
  values: Tree;
  release: { name: string; namespace: string; revision: number; isUpgrade: boolean };
  capabilities: Capabilities;
  skipSchemaValidation?: boolean;
}

/** What a chart's templates came to. */
export interface RenderOutput {
  templates: RenderedFile[];
  /** The manifests in `crds/` of the chart and of its enabled subcharts. */
  crds: RenderedFile[];
  notes: string;
  /** `.Values` before any template changed it. */
  values: Tree;
}

/** A deployer renders the same files several times. A `Chart` is never changed, so they can share it. */
const charts = new WeakMap<ChartFiles, Chart>();

/** Does what `helm install` does between loading a chart and cutting its output into objects. */
export async function render(input: RenderInput): Promise<RenderOutput> {
  const loaded =
    charts.get(input.files) ??
    (await buildChart(input.files, readMetadata(input.files, "chart").name, createPacer(input.signal)));
  charts.set(input.files, loaded);
  checkInstallable(loaded, input.capabilities);

  const chart = resolveSubcharts(loaded, input.values);
  const values = coalesceValues(chart, input.values);
  const problems = input.skipSchemaValidation ? [] : await schemaProblems(chart, values, input.signal);
  if (problems.length > 0) {
    const message = `the values do not fit values.schema.json. Correct them, or set skipSchemaValidation.\n${problems.join("\n")}`;
    throw new LongshoreError("CHART_VALUES_INVALID", message);
  }

  const { signal, draw, lookup } = input;
  const outputs = await renderTemplates(templatesOf(chart, values, input), { signal, draw, lookup });
  const { name } = chart.metadata;
  return {
    templates: [...outputs].flatMap(([path, content]) =>
      path.endsWith("NOTES.txt") ? [] : { path, content },
    ),
    // They can be megabytes, which `renderChart` seldom needs.
    get crds() {
      return crdsOf(chart, name);
    },
    notes: outputs.get(`${name}/templates/NOTES.txt`) ?? "",
    values,
  };
}

function checkInstallable({ metadata, subcharts }: Chart, { kubeVersion }: Capabilities): void {
  const refuse = (problem: string) => new LongshoreError("CHART_RENDER_FAILED", problem);
  if (!["v1", "v2"].includes(metadata.apiVersion))
    throw refuse(`its apiVersion is ${metadata.apiVersion}, and Helm installs only v1 and v2.`);
  if (metadata.type === "library")
    throw refuse("library charts are not installable. Make it a dependency of another.");

  const present = subcharts.map((subchart) => subchart.metadata.name);
  const missing = (metadata.dependencies ?? [])
    .map(({ name }) => name)
    .filter((name) => !present.includes(name));
  if (missing.length > 0) {
    throw refuse(
      `its charts/ directory lacks ${missing.join(", ")}. Give each dependency a repository, and run \`helm dependency build\` before packaging.`,
    );
  }
  if (metadata.kubeVersion && !satisfies(kubeVersion.normalized, metadata.kubeVersion))
    throw refuse(
      `it requires kubeVersion ${metadata.kubeVersion}, and Kubernetes is ${kubeVersion.version}.`,
    );
}

async function schemaProblems(
  { metadata: { name }, schema, subcharts }: Chart,
  values: Tree,
  signal: AbortSignal | undefined,
  pace = createPacer(signal),
): Promise<string[]> {
  const problems: string[] = [];
  await pace();
  try {
    if (schema) {
      const found = (await checkHugeSchema(schema, values, signal)) ?? (await checkSchema(schema, values));
      problems.push(...found.map((problem) => `- ${name}: ${problem}`));
    }
  } catch (error) {
    throwIfAborted(signal);
    problems.push(`- ${name}: its schema cannot be used (${messageOf(error)})`);
  }
  for (const subchart of subcharts)
    problems.push(...(await schemaProblems(subchart, values[subchart.metadata.name] as Tree, signal, pace)));
  return problems;
}

/** Compiling takes time for each subschema, and little for descriptions. So many take some tenths of a second. */
const MAX_SUBSCHEMAS = 2000;

/** Undefined if the schema is left to this thread. */
async function checkHugeSchema(schema: Uint8Array, values: Tree, signal: AbortSignal | undefined) {
  const brace = "{".charCodeAt(0);
  if (schema.reduce((count, byte) => count + Number(byte === brace), 0) <= MAX_SUBSCHEMAS) return undefined;
  return (await import("../values/schema-thread.js")).checkSchemaInThread(schema, values, signal);
}

/** Every template of the tree, each with the built-in objects of its own chart. */
function templatesOf(
  root: Chart,
  values: Tree,
  { release, capabilities, draw }: RenderInput,
): TemplateFile[] {
  const shared = {
    Release: releaseValue({ ...release, isInstall: !release.isUpgrade }),
    Capabilities: capabilitiesValue(capabilities, draw),
  };
  const templates = new Map<string, TemplateFile>();

  function visit(chart: Chart, path: string, table: Value | undefined): GoMap {
    const subcharts = chart.subcharts.map((subchart): [string, Value] => {
      const { name } = subchart.metadata;
      const inner = name.split(".").reduce((outer, key) => entriesOf(outer)?.get(toBytes(key)), table);
      return [toBytes(name), visit(subchart, `${path}/charts/${name}`, inner)];
    });
    const scope = mapOf({
      ...shared,
      Chart: chartValue(chart.metadata, chart === root),
      Files: filesValue(chart.files),
      Values: valuesOf(table),
      Subcharts: new Map(subcharts),
    });
    for (const [file, source] of chart.templates) {
      if (chart.metadata.type === "library" && !/\/_[^/]*$/.test(file)) continue;
      const name = `${path}/${file}`;
      templates.set(name, { name, source, scope, basePath: `${path}/templates` });
    }
    return scope;
  }

  visit(root, root.metadata.name, toSharedValue(values, new Map()));
  return [...templates.values()];
}

/** As `toValue`, but a mapping that coalescing put in two places stays one, so `set` on it shows in both. */
function toSharedValue(plain: unknown, seen: Map<object, GoMap>): Value {
  if (Array.isArray(plain)) return plain.map((item) => toSharedValue(item, seen));
  if (!isRecord(plain)) return toValue(plain);
  let map = seen.get(plain);
  if (!map) {
    seen.set(plain, (map = new Map<string, Value>()));
    for (const key of Object.keys(plain)) map.set(toBytes(key), toSharedValue(plain[key], seen));
  }
  return map;
}

function crdsOf({ files, subcharts }: Chart, path: string): RenderedFile[] {
  const own = [...files]
    .filter(([file]) => file.startsWith("crds/") && /\.(ya?ml|json)$/i.test(file))
    .map(([file, data]) => ({ path: `${path}/${file}`, content: new TextDecoder().decode(data) }));
  return [
    ...own,
    ...subcharts.flatMap((subchart) => crdsOf(subchart, `${path}/charts/${subchart.metadata.name}`)),
  ];
}
