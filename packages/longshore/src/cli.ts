export type * from "@longshore/cli";
export { runCli } from "@longshore/cli";
export type {} from "./core.js";
