export type * from "@longshore/helm";
export { renderChart } from "@longshore/helm";
export type {} from "./registry.js";
