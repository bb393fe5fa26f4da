import type { Tree } from "../values/layers.js";

/** A chart's files by their path in it, such as `Chart.yaml` and `templates/service.yaml`. */
export type ChartFiles = ReadonlyMap<string, Uint8Array>;

/** An entry of `dependencies` in `Chart.yaml` or `Chart.lock`. */
export interface Dependency {
  name: string;
  version?: string;
  repository?: string;
  condition?: string;
  tags?: string[];
  enabled?: boolean;
  "import-values"?: unknown[];
  alias?: string;
}

/** `Chart.yaml`. It also has the fields that only templates read, such as `home` and `annotations`. */
export interface ChartMetadata {
  apiVersion: string;
  name: string;
  version: string;
  appVersion?: string;
  kubeVersion?: string;
  type?: string;
  dependencies?: Dependency[];
}

/** A chart with its files sorted by their role, and with its subcharts. */
export interface Chart {
  readonly metadata: ChartMetadata;
  /** Its defaults. */
  readonly values: Tree;
  readonly schema: Uint8Array | undefined;
  readonly templates: ChartFiles;
  /** What templates see as `.Files`. */
  readonly files: ChartFiles;
  readonly subcharts: readonly Chart[];
}
