export type * from "@longshore/operator";
export { combineOperators, operatorFor, terminal } from "@longshore/operator";
export type {} from "./engine.js";
export type {} from "./kube.js";
