// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { backoffValidator } from "../backoff.js";
export { startTimer } from "../clock.js";
