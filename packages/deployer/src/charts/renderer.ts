import type { ChartFiles } from "@longshore/helm";
import type { ApiResource, Cluster } from "@longshore/kube";

/** What a chart sees as `.Capabilities`. */
export interface Capabilities {
  version: { major: string; minor: string; gitVersion: string };
  /** What the cluster serves, and what the chart's `crds/` are about to add. */
  resources: readonly ApiResource[];
}

/** Everything that a render depends on. */
export interface RenderRequest {
  files: ChartFiles;
  /** The caller's values, merged and in the clear. A `null` removes one of the chart's defaults. */
  values: Record<string, unknown>;
  release: { name: string; namespace: string; revision: number; isUpgrade: boolean };
  capabilities: Capabilities;
  /** Answers `lookup`. */
  cluster: Pick<Cluster, "get" | "list">;
  skipSchemaValidation: boolean;
  signal?: AbortSignal;
}

/** A file's content, under the path that Helm gives it: `web/charts/db/templates/service.yaml`. */
export interface RenderedFile {
  path: string;
  content: string;
}

/** What a chart's templates rendered to. */
export interface RenderResult {
  /** The output of each template, hooks among them, in any order. */
  templates: readonly RenderedFile[];
  /** The files in `crds/` of the chart and of its enabled subcharts. */
  crds: readonly RenderedFile[];
  /** The rendered `NOTES.txt`, or nothing. */
  notes: string;
  /** What the chart saw as `.Values`: the caller's over the defaults of the chart and its subcharts. */
  values: Record<string, unknown>;
}

/** Runs a chart's templates. Longshore does the rest: it parses, orders and applies what comes out. */
export interface ChartRenderer {
  /** Rejects if a template fails or the values break the chart's schema. Secrets are masked in what it throws. */
  render(request: RenderRequest): Promise<RenderResult>;
}
