import { createRedactor, is, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { isRecord, throwIfAborted, toPlainJson } from "@longshore/core/internal";
import type { RegistryEvent } from "@longshore/registry";
import { parseDocuments } from "@longshore/yaml";
import { decodeText } from "@longshore/yaml/text";
import type { LoadedChart } from "../chart/files.js";
import { loadChart } from "../fetch/load.js";
import { type ChartSource, chartSourceIssues, type SourceOptions } from "../fetch/source.js";
import type { Draw } from "../functions/draw.js";
import { loadValues, type MergedValues, type Tree, type Values } from "../values/layers.js";
import { standIn, withStandIns } from "../values/stand-ins.js";
import { KUBE_VERSION, offlineCapabilities } from "./capabilities.js";
import { joinManifest, sortManifests, trimEnd } from "./manifest.js";
import { maskDerivedSecrets } from "./mask-error.js";
import { renderFiles } from "./render-files.js";

/** What to render. The options mean what the flags of `helm template` do. */
export interface RenderChartOptions extends SourceOptions {
  chart: ChartSource;
  values?: Values;
  /** The release's name. Default: `release-name`. */
  name?: string;
  /** Default: `default`. */
  namespace?: string;
  /** Such as `1.31` or `v1.31.2-gke.1`. Default: `v1.36.0`. */
  kubeVersion?: string;
  /** Added to the built-in ones: `monitoring.coreos.com/v1`, or with a kind, `monitoring.coreos.com/v1/PodMonitor`. */
  apiVersions?: readonly string[];
  /** Sets `.Release.IsUpgrade` in place of `.Release.IsInstall`. */
  isUpgrade?: boolean;
  /** Puts the files of `crds/` first. */
  includeCrds?: boolean;
  skipSchemaValidation?: boolean;
  signal?: AbortSignal;
  /** Called for downloads, retries and a server's warnings. */
  onEvent?: (event: RegistryEvent) => void;
}

/** An object as a template printed it. Only the API server can tell whether it is complete. */
export interface RenderedObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name?: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: unknown;
  };
  [field: string]: unknown;
}

/** A rendered chart. All of it may hold secret values in the clear. */
export interface RenderChartResult {
  /** What `helm template` prints, byte for byte: the release's objects, and then its hooks. */
  manifest: string;
  /** The objects of `manifest` in its order, with the items of a List in its place. */
  objects: RenderedObject[];
  /** The chart's `NOTES.txt`, or an empty string. */
  notes: string;
}

const RELEASE_NAME = /^(?=.{1,53}$)[a-z\d](?:[-a-z\d]*[a-z\d])?(?:\.[a-z\d](?:[-a-z\d]*[a-z\d])?)*$/;
const matching = (pattern: RegExp, expected: string) =>
  is.rule((value) => typeof value === "string" && pattern.test(value), expected);

/** Renders a chart as `helm template` does, with no cluster and no helm program. */
export async function renderChart(options: RenderChartOptions): Promise<RenderChartResult> {
  const validators: is.Validators<RenderChartOptions> = {
    chart: chartSourceIssues,
    values: is.anything,
    name: matching(RELEASE_NAME, 'up to 53 lower-case letters, digits, "-" and "."'),
    namespace: is.nonEmptyString,
    kubeVersion: matching(KUBE_VERSION, 'a version of Kubernetes, such as "1.31"'),
    apiVersions: is.arrayOf(is.nonEmptyString),
    isUpgrade: is.boolean,
    includeCrds: is.boolean,
    skipSchemaValidation: is.boolean,
    registry: is.rule((value) => is.hasMethods(value, "manifest", "readBlob"), "a RegistryClient"),
    registryCredentials: is.rule(
      (value) => typeof value === "object",
      "credentials by registry, or a list of sources",
    ),
    chartProviders: is.arrayOf(is.rule((value) => is.hasMethods(value, "fetch"), "{ scheme, fetch }")),
    signal: is.signal,
    onEvent: is.func,
  };
  is.assert("renderChart", options, is.object(validators, "chart"));
  return renderChartWith(options);
}

/** {@link renderChart} with its randomness and clock under the caller's control. */
export async function renderChartWith(options: RenderChartOptions, draw?: Draw): Promise<RenderChartResult> {
  const { signal } = options;
  throwIfAborted(signal);
  const values = await loadValues(options.values, signal);
  const chart = await loadChart(options.chart, options);
  return renderLoaded(chart, values, options, draw).catch(async (error: unknown) => {
    const masked = await maskDerivedSecrets(error, chart.metadata, values.tree, () => {
      const plain = toPlainJson(withStandIns(values.tree, standIn), "values") as Tree;
      return renderLoaded(chart, { ...values, plain }, { ...options, skipSchemaValidation: true }, draw);
    });
    throwIfAborted(signal);
    throw masked;
  });
}

async function renderLoaded(
  { metadata, files }: LoadedChart,
  values: MergedValues,
  options: RenderChartOptions,
  draw: Draw | undefined,
): Promise<RenderChartResult> {
  const { name = "release-name", namespace = "default", isUpgrade = false, signal } = options;
  const output = await renderFiles({
    files,
    values: values.plain,
    release: { name, namespace, revision: 1, isUpgrade },
    capabilities: offlineCapabilities(options.kubeVersion, options.apiVersions),
    skipSchemaValidation: options.skipSchemaValidation,
    draw,
    signal,
  }).catch((error: unknown) => {
    throwIfAborted(signal);
    const subject = `${metadata.name} ${metadata.version}`;
    const { code = "CHART_RENDER_FAILED", details } = isLongshoreError(error) ? error : {};
    // The cause is dropped, since it would show what this masks.
    const redactor = createRedactor(values.layers);
    const reason = redactor.text(messageOf(error));
    throw new LongshoreError(code, `Cannot render the chart ${subject}: ${reason}`, {
      subject,
      details: redactor.data(details),
    });
  });

  const { documents, hooks } = await sortManifests(output.templates, { round: true, signal });
  const crds = options.includeCrds ? output.crds : [];
  const release = [
    ...crds.map(({ path, content }) => ({ text: content, origin: { file: path } })),
    ...documents,
  ];
  const parsed = [
    ...crds.flatMap(({ path, content }) =>
      parseDocuments(decodeText(content, path), path, { round: true, lenient: true }),
    ),
    ...[...documents, ...hooks].map((document) => document.parsed),
  ];
  return {
    manifest: `${trimEnd(joinManifest(release))}\n${joinManifest(hooks)}`,
    objects: parsed.flatMap((document) => objectsIn(document?.value)),
    notes: output.notes,
  };
}

function objectsIn(value: unknown): RenderedObject[] {
  if (!isRecord(value) || Object.keys(value).length === 0) return [];
  const { kind, items } = value;
  // An IPAllowList has no items, and is an object like any other.
  const isList =
    kind === "List" || (typeof kind === "string" && kind.endsWith("List") && Array.isArray(items));
  return isList ? [items].flat().flatMap(objectsIn) : [value as RenderedObject];
}
