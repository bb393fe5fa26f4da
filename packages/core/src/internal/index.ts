// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { MASK } from "../secret.js";
export { createLimiter, type Limiter, mapConcurrent } from "./concurrency.js";
export { abortError, codeOf, throwIfAborted } from "./failures.js";
export { formatBytes, plural } from "./format.js";
export { redact, secretTexts, spellingsOf } from "./redact.js";
export { type LinkedAbort, linkAbort, onAbort } from "./signals.js";
export { canonicalJson, isRecord, joinPath } from "./values.js";
export { runCheck } from "./check.js";
export { runDiff, sameValue } from "./compare.js";
export { mapValues, snapshot } from "./storable.js";
export { createEmitter } from "./emitter.js";
export { sha256 } from "./sha256.js";
