// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { type HolderState, holderState, startHeartbeat } from "./heartbeat.js";
export { currentProcess, isKnownDead, type ProcessIdentity } from "./process.js";
