// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { type SecretDocument, secretDocument } from "../storage/secret-layers.js";
export { notYetStable } from "../wait/stability.js";
