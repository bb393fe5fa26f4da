import { isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { canonicalJson, redact, secretTexts, throwIfAborted } from "@longshore/core/internal";
import type { ChartSource, SourceOptions, Values } from "@longshore/helm";
import { type FetchOptions, type LoadedChart, loadChart, loadValues } from "@longshore/helm/internal";
import type { ApiResource, Cluster } from "@longshore/kube";
import type { HelmHook } from "../helm/hook.js";
import type { StoredChart } from "../helm/release.js";
import type { SourcedObject } from "../manifests/index.js";
import { digestOf } from "../objects/target.js";
import { kindKey, withCrds } from "./capabilities.js";
import { rendererFromEnvironment, renderInProcess } from "./builtin-renderer.js";
import { readCrds, readTemplates } from "./output.js";
import { clusterReads } from "./reads.js";
import type { ChartRenderer, RenderRequest, RenderResult } from "./renderer.js";
import { storedChart } from "./stored-chart.js";

/** How charts are fetched and rendered. */
export interface ChartOptions extends SourceOptions {
  /** Default: Longshore's own, or `helmRenderer()` if the variable `LONGSHORE_HELM` is set. */
  renderer?: ChartRenderer;
}

/** A chart as one release uses it. */
export interface ChartRequest {
  chart: ChartSource;
  values?: Values;
  name: string;
  namespace: string;
  skipSchemaValidation?: boolean;
  /** `crds/` will not be installed, so the templates must not count on it. */
  skipCrds?: boolean;
}

/** A chart that is fetched and has its values, and is not rendered yet. It holds nothing open. */
export interface PreparedChart {
  chart: LoadedChart;
  /** The texts of secret values. */
  secrets: string[];
  /** Of all that the caller gave. It covers secret values: never show it. */
  digest: string;
  /** A digest of the cluster's version and kinds, if the chart may read them. */
  capabilities?: string;
  /** The chart may call `lookup`, so equal digests do not prove an equal render. */
  looksUp: boolean;
  render(
    release: { revision: number; isUpgrade: boolean },
    options?: { signal?: AbortSignal },
  ): Promise<RenderedChart>;
}

/** What a chart came to. All of it is JSON, but for the secrets in `values`. */
export interface RenderedChart {
  /** In Helm's order, without hooks, and with namespaces as the templates left them. */
  objects: SourcedObject[];
  crds: SourcedObject[];
  hooks: HelmHook[];
  /** It may hold secret values in the clear. */
  notes: string;
  /** `.Values`, with secrets wrapped. */
  values: Record<string, unknown>;
  /** The rest is for Helm's record: the objects as text, the chart, and the caller's values in the clear. */
  manifest: string;
  chart: StoredChart;
  config: Record<string, unknown>;
}

/** Fetches a chart, its values and as much of the cluster's capabilities as it reads. */
export async function prepareChart(
  request: ChartRequest,
  options: ChartOptions & FetchOptions & { cluster: Cluster },
): Promise<PreparedChart> {
  const { name, namespace, skipSchemaValidation = false, skipCrds = false } = request;
  const { cluster, renderer = rendererFromEnvironment() ?? { render: renderInProcess } } = options;
  const given = await loadValues(request.values, options.signal);
  const secrets = secretTexts(given.layers).filter((text) => text !== "");
  const [chart, version] = await Promise.all([
    loadChart(request.chart, options),
    cluster.version({ signal: options.signal }),
  ]);
  const reads = clusterReads(chart.files, given.plain);
  const online = reads.capabilities || reads.lookup;
  // A long-lived connection may not have heard of a CRD that another release brought.
  const served = await cluster.resources({ signal: options.signal, refresh: online });
  const inputs = {
    chart: chart.digest,
    values: given.plain,
    name,
    namespace,
    skipSchemaValidation,
    skipCrds,
  };

  const expected = online && !skipCrds ? withCrds(served, await readCrds(crdFiles(chart))) : served;

  async function render(
    release: { revision: number; isUpgrade: boolean },
    { signal }: { signal?: AbortSignal } = {},
  ) {
    const run = (resources: readonly ApiResource[]) =>
      runRenderer(renderer, chart, secrets, {
        files: chart.files,
        values: given.plain,
        release: { name, namespace, ...release },
        capabilities: { version, resources },
        cluster,
        skipSchemaValidation,
        signal,
      });

    let result = await run(expected);
    const crds = await readCrds(result.crds);
    // Only a render tells which subcharts are switched off, whose CRDs will not come after all.
    const actual = online && !skipCrds ? withCrds(served, crds) : served;
    if (new Set(actual.map(kindKey)).size < new Set(expected.map(kindKey)).size) result = await run(actual);

    const { objects, hooks, manifest } = await readTemplates(result.templates);
    return {
      objects,
      crds,
      hooks,
      notes: result.notes,
      values: given.conceal(result.values),
      manifest,
      chart: storedChart(chart, result.values, given.plain),
      config: given.plain,
    };
  }

  const seen = [version.gitVersion, ...expected.map(kindKey).sort()];
  return {
    chart,
    secrets,
    digest: digestOf(canonicalJson(inputs)),
    capabilities: reads.capabilities ? digestOf(seen.join()) : undefined,
    looksUp: reads.lookup,
    render,
  };
}

function crdFiles({ files, metadata }: LoadedChart) {
  return [...files]
    .filter(([path]) => /^(charts\/[^/]+\/)*crds\//.test(path))
    .map(([path, data]) => ({ path: `${metadata.name}/${path}`, content: new TextDecoder().decode(data) }));
}

/** Names the chart in whatever a renderer throws, and masks secrets. The cause is dropped, as it would show them. */
async function runRenderer(
  renderer: ChartRenderer,
  { metadata }: LoadedChart,
  secrets: string[],
  request: RenderRequest,
): Promise<RenderResult> {
  try {
    return await renderer.render(request);
  } catch (error) {
    throwIfAborted(request.signal);
    const subject = `${metadata.name} ${metadata.version}`;
    const { code, retryable } = isLongshoreError(error)
      ? error
      : { code: "CHART_RENDER_FAILED", retryable: false };
    const message = `Cannot render the chart ${subject}: ${redact(messageOf(error), secrets)}`;
    throw new LongshoreError(code, message, { subject, retryable });
  }
}
