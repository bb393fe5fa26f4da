import { revealAll } from "@longshore/core";
import { groupOf, type ObjectRef } from "@longshore/kube";
import type { ObjectMatch, ObjectOptions, ReadinessSpec, ReleaseSettings, ReleaseSpec } from "./spec.js";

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

/** Whether any object may have the policy `fallback`. */
export const hasFallback = ({ policy, overrides = [] }: ReleaseSettings) =>
  policy === "fallback" || overrides.some((override) => override.policy === "fallback");

export const readinessOf = ({ readiness = true }: ReleaseSettings): ReadinessSpec =>
  typeof readiness === "boolean" ? { default: readiness } : readiness;

const accepts = (wanted: string | readonly string[] | undefined, value: string | undefined) =>
  wanted === undefined || (value !== undefined && [wanted].flat().includes(value));

export function matches({ apiVersion, kind, name, namespace }: ObjectMatch, ref: ObjectRef): boolean {
  const inGroup = apiVersion === undefined || groupOf({ apiVersion }) === groupOf(ref);
  return inGroup && accepts(kind, ref.kind) && accepts(name, ref.name) && accepts(namespace, ref.namespace);
}

/** How one object is treated: as the release says, and then as each override that matches it. */
export function optionsFor(settings: ReleaseSettings, ref: ObjectRef): ObjectOptions {
  const { policy, takeOwnership, forceConflicts, recreate, ignoreFields, overrides = [] } = settings;
  return overrides.reduce<ObjectOptions>(
    (options, { match, ...more }) => (matches(match, ref) ? { ...options, ...more } : options),
    { policy, takeOwnership, forceConflicts, recreate, ignoreFields },
  );
}
