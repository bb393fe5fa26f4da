export type { ChartFiles } from "./chart/types.js";
export type {
  ChartAccess,
  ChartProvider,
  ChartSource,
  RemoteChart,
  RepositoryChart,
  SourceOptions,
} from "./fetch/source.js";
export {
  type RenderChartOptions,
  type RenderChartResult,
  type RenderedObject,
  renderChart,
} from "./render/render-chart.js";
export type { Values, ValuesSource } from "./values/layers.js";
