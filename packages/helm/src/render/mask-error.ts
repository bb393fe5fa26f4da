import { isLongshoreError, isPlainObject, isSecret, LongshoreError } from "@longshore/core";
import { MASK, sameValue } from "@longshore/core/internal";
import type { Tree } from "../values/layers.js";
import { maskDifferences } from "../values/stand-ins.js";

/** The template location and the include chain, with which the message of a render error ends. */
const CHAIN_LINE = /^ {4}(at .+:\d+:\d+( in ".*")?|… \d+ more)$/;

function splitChain(message: string): { reason: string; chain: string[] } {
  const lines = message.split("\n");
  let end = lines.length;
  while (end > 1 && CHAIN_LINE.test(lines[end - 1] ?? "")) end--;
  return { reason: lines.slice(0, end).join("\n"), chain: lines.slice(end) };
}

/**
 * An error of the templates or of their output, with the parts masked that differ when the render fails with stand-ins
 * too. If that render passes or fails elsewhere, any part may come from a secret, so only the location stays.
 */
export async function maskDerivedSecrets(
  error: unknown,
  { name, version }: { name: string; version: string },
  values: Tree,
  renderWithStandIns: () => Promise<unknown>,
): Promise<unknown> {
  const mayQuote =
    isLongshoreError(error, "CHART_RENDER_FAILED") || isLongshoreError(error, "MANIFEST_INVALID");
  if (!mayQuote || !holdsSecret(values)) return error;
  const { code, subject, retryable } = error;
  const { reason, chain } = splitChain(error.message);
  const thrown = await renderWithStandIns().catch((cause: unknown) => cause);
  if (isLongshoreError(thrown, "ABORTED") || isLongshoreError(thrown, "TIMEOUT")) return thrown;
  const other = isLongshoreError(thrown, code) && thrown.subject === subject && splitChain(thrown.message);

  const place = code === "MANIFEST_INVALID" ? subject : `Cannot render the chart ${name} ${version}`;
  let masked = `${place}: ${MASK} (the message is masked, since it may show a secret value)`;
  if (other && sameValue(other.chain, chain)) masked = maskDifferences(reason, other.reason).masked;
  // The cluster failed a lookup, so the message is not the chart's.
  else if (retryable) return error;
  const message = [masked, ...chain].join("\n");
  return isLongshoreError(error, "MANIFEST_INVALID")
    ? new LongshoreError("MANIFEST_INVALID", message, { subject, details: error.details })
    : new LongshoreError("CHART_RENDER_FAILED", message, { subject, retryable });
}

const holdsSecret = (value: unknown): boolean =>
  isSecret(value) ||
  ((Array.isArray(value) || isPlainObject(value)) && Object.values(value).some(holdsSecret));
