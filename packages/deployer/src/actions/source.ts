import { abortable, revealAll } from "@longshore/core";
import { prepareChart, type RenderedChart } from "../charts/index.js";
import { loadManifests } from "../manifests/index.js";
import { digestOf } from "../objects/target.js";
import { settingsOf, wantsHelmRecord } from "../spec/settings.js";
import type { ReleaseSettings, ReleaseSpec, Transform } from "../spec/spec.js";
import { chartName, contentOf, type Rendering } from "../storage/rendering.js";
import type { Run } from "./run.js";

/** A spec whose files have been read. */
export interface Source {
  settings: ReleaseSettings;
  transform: Transform | undefined;
  helmRecord: boolean;
  /** Of all that it is rendered from, but for the cluster. */
  digest: string;
  /** The chart's name and version. */
  chart?: string;
  /** What the chart reads of the cluster: a digest of its capabilities, and whether it may call `lookup`. */
  capabilities?: string;
  looksUp?: boolean;
  render(release: {
    revision: number;
    isUpgrade: boolean;
  }): Promise<{ rendering: Rendering; chart?: RenderedChart }>;
}

/** Reads the manifests, or fetches the chart and its values. */
export async function loadSource(run: Run, spec: ReleaseSpec): Promise<Source> {
  run.checkpoint("load");
  const { name, namespace, signal } = run;
  const { chart, values, skipSchemaValidation, manifests = [], transform } = spec;
  const helmRecord = wantsHelmRecord(spec);
  const common = { settings: settingsOf(spec), transform, helmRecord };

  if (chart === undefined) {
    const rendering = { objects: await loadManifests(manifests, { signal }), crds: [], hooks: [] };
    return {
      ...common,
      digest: contentOf(rendering),
      render: () => Promise.resolve({ rendering }),
    };
  }

  const request = { chart, values, name, namespace, skipSchemaValidation, skipCrds: spec.crds === "skip" };
  // A provider or a renderer of the caller's may ignore the signal.
  const prepared = await abortable(prepareChart(request, { ...run.env, signal, onEvent: run.emit }), signal);
  run.conceal(prepared.secrets);
  return {
    ...common,
    digest: digestOf(`${prepared.digest} ${helmRecord}`),
    chart: chartName(prepared.chart.metadata),
    capabilities: prepared.capabilities,
    looksUp: prepared.looksUp,
    async render({ revision, isUpgrade }) {
      const rendered = await abortable(
        prepared.render({ revision, isUpgrade }, { signal: run.signal }),
        run.signal,
      );
      const { objects, crds, hooks, notes } = rendered;
      const { name: Name, version: Version, appVersion: AppVersion } = prepared.chart.metadata;
      const context = {
        Values: revealAll(rendered.values),
        Release: {
          Name: name,
          Namespace: namespace,
          Revision: revision,
          IsUpgrade: isUpgrade,
          IsInstall: !isUpgrade,
        },
        Chart: { Name, Version, AppVersion },
      };
      return { rendering: { objects, crds, hooks, notes, context }, chart: rendered };
    },
  };
}
