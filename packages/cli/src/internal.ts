// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export type { CommandGroup, StandaloneCommand } from "./command-line.js";
export { runCliWith } from "./run-cli.js";
