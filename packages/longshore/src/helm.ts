export type * from "@longshore/helm";
export { renderChart } from "@longshore/helm";
