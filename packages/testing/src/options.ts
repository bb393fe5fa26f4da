import { is } from "@longshore/core";
import type { ProgramEvent } from "./programs/events.js";

/** What starting any server takes. */
export interface StartOptions {
  /** Cancels the start. It has no effect on a server that has started. */
  signal?: AbortSignal;
  /** Hears of programs being installed. Default: a line on standard error for each event. */
  onEvent?: (event: ProgramEvent) => void;
}

/** The shapes of {@link StartOptions}, to spread into those of a server. */
export const START_SHAPES = { signal: is.signal, onEvent: is.func } satisfies is.Validators<StartOptions>;

/** The shape of a list of texts, of which any may be empty: a command's words, or a file's lines. */
export const texts = is.arrayOf(is.rule((value) => typeof value === "string", "a string"));
