// All that `kubernetes()` loads on first use.
export * as commands from "./commands.js";
export { objectResource } from "./object.js";
export { releaseResource } from "./release.js";
export { waitResource } from "./wait.js";
