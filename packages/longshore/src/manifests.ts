export type * from "@longshore/manifests";
export { manifest, manifestWith } from "@longshore/manifests";
