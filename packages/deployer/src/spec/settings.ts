import { revealAll } from "@longshore/core";
import type { ReadinessSpec } from "./readiness.js";
import type { ReleaseSettings, ReleaseSpec } from "./spec.js";

/** The part of a spec that is stored: plain JSON, with secrets in the clear. */
export function settingsOf(spec: ReleaseSpec): ReleaseSettings {
  const { name, namespace, chart, values, skipSchemaValidation, manifests, transform, ...settings } = spec;
  // JSON has no Infinity, which is a duration.
  const text = JSON.stringify(revealAll(settings), (_key, value: unknown) =>
    value === Infinity ? Number.MAX_SAFE_INTEGER : value,
  );
  return JSON.parse(text) as ReleaseSettings;
}

export const wantsHelmRecord = ({ chart, helmRecord = true }: ReleaseSpec) =>
  chart !== undefined && helmRecord;

/** False for a spec that only names a release. */
export const hasSource = ({ chart, manifests }: ReleaseSpec) =>
  chart !== undefined || manifests !== undefined;

export const readinessOf = ({ readiness = true }: ReleaseSettings): ReadinessSpec =>
  typeof readiness === "boolean" ? { default: readiness } : readiness;
