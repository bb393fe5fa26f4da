import { isLongshoreError, LongshoreError } from "@longshore/core";
import { toText } from "../go/bytes.js";

export const HELM_RENDERER_ADVICE =
  "If your helm can render this chart, use it with `renderer: helmRenderer()`.";

/** How many callers an error lists from each end of a long chain. */
const CALLERS_SHOWN = 8;

/** A place in a template. Its strings are byte strings. */
export interface Location {
  readonly file: string;
  /** The name that it was defined or included by. */
  readonly template: string;
  readonly source: string;
  readonly position: number;
}

function describe({ file, template, source, position }: Location): string {
  const before = source.slice(0, position);
  const place = `${file}:${before.split("\n").length}:${position - before.lastIndexOf("\n")}`;
  return toText(template === file ? place : `${place} in "${template}"`);
}

/** The error of a render. `chain` runs from the place of the fault out to the file that was being rendered. */
export function renderError(message: string, chain: readonly Location[], cause?: unknown): LongshoreError {
  const hidden = chain.length - 2 * CALLERS_SHOWN;
  const at = (location: Location) => `at ${describe(location)}`;
  const lines =
    hidden > 1
      ? [...chain.slice(0, CALLERS_SHOWN).map(at), `… ${hidden} more`, ...chain.slice(-CALLERS_SHOWN).map(at)]
      : chain.map(at);
  const file = toText(chain.at(-1)?.file ?? "the chart");
  return new LongshoreError("CHART_RENDER_FAILED", [message, ...lines].join("\n    "), {
    subject: file,
    retryable: isLongshoreError(cause) && cause.retryable,
    cause,
  });
}
