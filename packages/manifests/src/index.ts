// One type for each of Kubernetes' models, so that a library's declarations can name any part of a manifest.
export type * from "./kinds.js";
export { manifest, type ManifestFunction, type ManifestInput, manifestWith } from "./manifest.js";
