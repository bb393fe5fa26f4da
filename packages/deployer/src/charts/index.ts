export type {
  ChartAccess,
  ChartFiles,
  ChartProvider,
  ChartSource,
  RemoteChart,
  RepositoryChart,
  SourceOptions,
  Values,
  ValuesSource,
} from "@longshore/helm";
export { chartProviders, chartSourceIssues, withoutLogin } from "@longshore/helm/internal";
export { type HelmRendererOptions, helmRenderer } from "./helm-renderer.js";
export { type ChartOptions, type PreparedChart, prepareChart, type RenderedChart } from "./prepare.js";
export type { Capabilities, ChartRenderer, RenderedFile, RenderRequest, RenderResult } from "./renderer.js";
