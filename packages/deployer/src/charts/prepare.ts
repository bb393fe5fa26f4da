import { abortable, createRedactor, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { canonicalJson, throwIfAborted } from "@longshore/core/internal";
import type { ChartSource, SourceOptions, Values } from "@longshore/helm";
import {
  digestFiles,
  type FetchOptions,
  type LoadedChart,
  loadChart,
  loadValues,
  type MergedValues,
  renderedFiles,
} from "@longshore/helm/internal";
import type { ApiResource, Cluster } from "@longshore/kube";
import type { StoredChart } from "../helm/release.js";
import { digestOf } from "../objects/target.js";
import { rendererFromEnvironment, renderInProcess } from "./builtin-renderer.js";
import { readCrds, readTemplates } from "./output.js";
import { clusterReads, apiVersionAndKind, withCrds } from "./cluster-reads.js";
import type { ChartRenderer } from "./renderer.js";
import { createRecorder, type Recording, type Rendering, type ReplayOptions } from "./rendering.js";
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
  values: MergedValues;
  /** Of the chart's files that a template can read. */
  filesDigest: string;
  /** Of those files and all else that the caller gave. It covers secret values: never show it. */
  digest: string;
  /** The same over every file of the chart, which is what Longshore 0.1 stored. */
  formerDigest(): string;
  /** A digest of the cluster's version and kinds, if the chart may read them. */
  capabilities?: string;
  /** The chart may call `lookup`, so equal digests do not prove an equal render. */
  looksUp: boolean;
  /** Whether renders can be recorded and replayed, which only Longshore's own renderer does. */
  replays: boolean;
  render(release: ReleaseFlags, options?: RenderOptions): Promise<RenderedChart>;
}

/** What a chart sees of its revision, as `.Release`. */
export interface ReleaseFlags {
  revision: number;
  isUpgrade: boolean;
}

/** How one render differs from a plain one. */
export interface RenderOptions extends ReplayOptions {
  /** Used in place of the caller's values, and not validated against the chart's schema. */
  values?: Record<string, unknown>;
  /** Default: the one that the chart was prepared with. */
  signal?: AbortSignal;
}

/** What a chart rendered to. */
export interface RenderedChart extends Rendering {
  notes: string;
  /** `.Values`, with secrets in the clear. */
  values: Record<string, unknown>;
  release: ReleaseFlags;
  /** Undefined unless the renderer replays. */
  recording: Recording | undefined;
  /** The rest is for Helm's record: the objects as text, the chart, and the caller's values in the clear. */
  manifest: string;
  readonly chart: StoredChart;
  config: Record<string, unknown>;
}

/** Fetches a chart, its values and as much of the cluster's capabilities as it reads. */
export async function prepareChart(
  request: ChartRequest,
  options: ChartOptions & FetchOptions & { cluster: Cluster },
): Promise<PreparedChart> {
  const { name, namespace, skipSchemaValidation = false, skipCrds = false } = request;
  const { cluster, renderer = rendererFromEnvironment() } = options;
  const given = await loadValues(request.values, options.signal);
  const [chart, version] = await Promise.all([
    loadChart(request.chart, options),
    cluster.version({ signal: options.signal }),
  ]);
  const { files, metadata } = chart;
  const reads = clusterReads(files, given.plain);
  const online = reads.capabilities || reads.lookup;
  // A long-lived connection may have cached discovery from before another release added a CRD.
  const served = await cluster.resources({ signal: options.signal, refresh: online });
  const anticipatesCrds = online && !skipCrds;
  let resources = anticipatesCrds ? withCrds(served, await readCrds(crdFiles(chart))) : served;
  const capabilities = [version.gitVersion, ...resources.map(apiVersionAndKind).sort()].join();

  async function render(release: ReleaseFlags, how: RenderOptions = {}): Promise<RenderedChart> {
    const { values = given.plain, signal = options.signal } = how;
    const { draw, recording } = createRecorder(how);

    async function run(available: readonly ApiResource[]) {
      const input = {
        ...{ files, values, cluster, signal },
        release: { name, namespace, ...release },
        capabilities: { version, resources: available },
        skipSchemaValidation: skipSchemaValidation || how.values !== undefined,
      };
      try {
        // The caller's renderer may ignore the signal.
        return await abortable(renderer ? renderer.render(input) : renderInProcess(input, draw), signal);
      } catch (error) {
        throwIfAborted(signal);
        // The cause is dropped, since it may show secrets.
        const subject = `${metadata.name} ${metadata.version}`;
        const {
          code = "CHART_RENDER_FAILED",
          retryable = false,
          details,
        } = isLongshoreError(error) ? error : {};
        const redactor = createRedactor(given.layers);
        const reason = redactor.text(messageOf(error));
        throw new LongshoreError(code, `Cannot render the chart ${subject}: ${reason}`, {
          subject,
          retryable,
          details: redactor.data(details),
        });
      }
    }

    let result = await run(resources);
    const crds = await readCrds(result.crds);
    // Only a render tells which subcharts are disabled, whose CRDs will not be installed after all.
    const actual = anticipatesCrds && !how.values ? withCrds(served, crds) : resources;
    if (new Set(actual.map(apiVersionAndKind)).size < new Set(resources.map(apiVersionAndKind)).size)
      result = await run((resources = actual));

    const { revision, isUpgrade } = release;
    return {
      ...(await readTemplates(result.templates)),
      ...{ crds, release, notes: result.notes, values: result.values, config: given.plain },
      context: {
        Values: result.values,
        Release: {
          Name: name,
          Namespace: namespace,
          Revision: revision,
          IsUpgrade: isUpgrade,
          IsInstall: !isUpgrade,
        },
        Chart: { Name: metadata.name, Version: metadata.version, AppVersion: metadata.appVersion },
      },
      recording: renderer ? undefined : recording,
      get chart() {
        return storedChart(chart, result.values, given.plain);
      },
    };
  }

  const inputs = { values: given.plain, name, namespace, skipSchemaValidation, skipCrds };
  const filesDigest = digestFiles(renderedFiles(files, given.plain));
  return {
    chart,
    values: given,
    filesDigest,
    digest: digestOf(canonicalJson({ ...inputs, chart: filesDigest })),
    formerDigest: () => digestOf(canonicalJson({ ...inputs, chart: chart.digest })),
    capabilities: reads.capabilities ? digestOf(capabilities) : undefined,
    looksUp: reads.lookup,
    replays: !renderer,
    render,
  };
}

/** Whether any file of a chart contains a string. */
export function mentions({ chart }: PreparedChart, text: string): boolean {
  return [...chart.files.values()].some((data) =>
    Buffer.from(data.buffer, data.byteOffset, data.length).includes(text),
  );
}

/** For `catch`: undefined if the templates failed or printed something invalid. Any other error is thrown again. */
export function ignoreRenderFailure(error: unknown): undefined {
  if (!isLongshoreError(error) || !/^(CHART|MANIFEST)_/.test(error.code) || error.retryable) throw error;
}

function crdFiles({ files, metadata }: LoadedChart) {
  return [...files]
    .filter(([path]) => /^(charts\/[^/]+\/)*crds\//.test(path))
    .map(([path, data]) => ({ path: `${metadata.name}/${path}`, content: new TextDecoder().decode(data) }));
}
