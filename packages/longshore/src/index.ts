// Values are named one by one, here and in each subpath. Through `export *`, esbuild leaves a module
// uninitialised if it is also imported lazily and its package has `sideEffects: false`.
// This one is expanded by our own build.
export * from "./core.js";
export type * from "@longshore/engine";
export { childScope, createStack, detailLines, fileState, keyCipher, memoryState } from "@longshore/engine";
// Each subpath also loads the types of the subpaths that its own types mention, so that a library that emits
// declarations can name them.
export type {} from "./engine.js";
