import { groupOf, type ObjectRef } from "@longshore/kube";
import type { ObjectMatch, ObjectOptions, ReleaseSettings } from "./spec.js";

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
