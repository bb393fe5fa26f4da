export type { ChartFiles } from "./chart/types.js";
export type {
  ChartAccess,
  ChartProvider,
  ChartSource,
  RemoteChart,
  RepositoryChart,
  SourceOptions,
} from "./fetch/source.js";
export type { Values, ValuesSource } from "./values/layers.js";
