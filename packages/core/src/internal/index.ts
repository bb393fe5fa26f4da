// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { createLimiter, type Limiter, mapConcurrent } from "../concurrency.js";
export { diffValues, sameValue, type ValueChange } from "../diff.js";
export { createEmitter } from "../emitter.js";
export { abortError, codeOf, ignoreCodes, throwIfAborted } from "../error.js";
export { parseExact, stringifyExact } from "../exact-json.js";
export { joinPath, parseFieldPath, type PathStep, selectsItem } from "../field-path.js";
export { formatBytes, plural } from "../format.js";
export { stringifyJson, toPlainJson } from "../plain-json.js";
export { runCheck, runDiff } from "../resource-calls.js";
export { MASK } from "../secret.js";
export { sha256 } from "../sha256.js";
export { type LinkedAbort, linkAbort, onAbort } from "../signals.js";
export { stateCorrupt, stateLocked, stateTooNew } from "../state-errors.js";
export { snapshot } from "../storable.js";
export { canonicalJson, groupBy, isRecord, mapValues, own } from "../values.js";
