import { isLongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import { parseYaml } from "@longshore/yaml";
import type { Origin } from "@longshore/yaml/text";
import { checkObject, type SourcedObject } from "../manifests/index.js";
import { withMetadata } from "../objects/target.js";
import type { HelmHookEvent } from "../spec/results.js";

/** A hook as Helm's record holds it. */
export interface HelmHook {
  name?: string;
  kind: string;
  /** The template that it came from. */
  path: string;
  manifest: string;
  events: HelmHookEvent[];
  weight?: number;
  delete_policies?: string[];
  output_log_policies?: string[];
  last_run: {
    started_at?: string;
    completed_at?: string;
    phase: "" | "Unknown" | "Running" | "Succeeded" | "Failed";
  };
}

const HOOK = "helm.sh/hook";

/** Whether a parsed document is marked as a hook. */
export function isHook(value: unknown): boolean {
  return (
    isRecord(value) &&
    isRecord(value.metadata) &&
    isRecord(value.metadata.annotations) &&
    HOOK in value.metadata.annotations
  );
}

/** Undefined if the object names an event that Helm does not know, such as Helm 2's `crd-install`: Helm drops it. */
export function hookFrom(
  { kind, metadata }: Manifest,
  { text, origin }: { text: string; origin: Origin },
): HelmHook | undefined {
  const { annotations = {}, name } = metadata;
  const list = (key: string) => annotations[key]?.split(",").map((item) => item.trim().toLowerCase());
  const events = (list(HOOK) ?? []).map((event) => (event === "test-success" ? "test" : event));
  if (events.length === 0 || !events.every(isHookEvent)) return undefined;

  const weight = annotations[`${HOOK}-weight`] ?? "";
  return {
    name,
    kind,
    path: origin.file,
    manifest: text,
    events,
    // Helm treats a weight that is not an integer as 0.
    weight: /^[-+]?0*[1-9]\d*$/.test(weight) ? Number(weight) : undefined,
    delete_policies: list(`${HOOK}-delete-policy`),
    output_log_policies: list(`${HOOK}-output-log-policy`),
    last_run: { phase: "" },
  };
}

function isHookEvent(event: string): event is HelmHookEvent {
  return /^((pre|post)-(install|upgrade|rollback|delete)|test)$/.test(event);
}

/** The hook that an object's annotations declare. */
export async function toHook({ object, origin }: SourcedObject): Promise<HelmHook | undefined> {
  const { stringifyYaml } = await import("@longshore/yaml/stringify");
  return hookFrom(object, { text: stringifyYaml(object).trimEnd(), origin });
}

/** The object of a hook, or the items of a List, which inherit its hook annotations. Throws `MANIFEST_INVALID`. */
export function hookObjects({ manifest, path: file }: HelmHook): SourcedObject[] {
  const origin = { file };
  const value = parseYaml(`${manifest}\n`, { file, line: 1 }, { lenient: true })[0]?.value;
  const check = (item: unknown) => checkObject(item, origin, { generated: true });
  const items =
    isRecord(value) && String(value.kind).endsWith("List") && (value.items ?? (value.kind === "List" && []));
  if (!isRecord(value) || !Array.isArray(items)) return [{ object: check(value), origin }];

  const annotations = Object.entries((value as Manifest).metadata.annotations ?? {}) as [
    string,
    string | number,
  ][];
  const inherited = Object.fromEntries(
    annotations.flatMap(([key, item]) => (key.startsWith(HOOK) ? [[key, String(item)]] : [])),
  );
  const implied =
    value.kind === "List" ? {} : { apiVersion: value.apiVersion, kind: String(value.kind).slice(0, -4) };
  return items.map((item: unknown) => ({
    object: withMetadata(check(isRecord(item) ? { ...implied, ...item } : item), "annotations", inherited),
    origin,
  }));
}

/** The same, but nothing for an invalid hook. As with helm, that is an error only if the hook runs. */
export function validHookObjects(hook: HelmHook): SourcedObject[] {
  try {
    return hookObjects(hook);
  } catch (error) {
    if (isLongshoreError(error, "MANIFEST_INVALID")) return [];
    throw error;
  }
}
