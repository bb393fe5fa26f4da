export type * from "@longshore/manifests";
export { manifest, manifestWith } from "@longshore/manifests";
export type {} from "./core.js";
