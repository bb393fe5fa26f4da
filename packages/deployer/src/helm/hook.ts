import { isRecord } from "@longshore/core/internal";
import type { Manifest } from "@longshore/kube";
import type { Origin } from "@longshore/yaml/text";
import { checkObject, type SourcedObject } from "../manifests/index.js";
import type { HelmHookEvent } from "../spec/results.js";
import { documentsOf } from "./manifest.js";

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
    // Helm takes whatever is not a whole number for 0.
    weight: /^[-+]?0*[1-9]\d*$/.test(weight) ? Number(weight) : undefined,
    delete_policies: list(`${HOOK}-delete-policy`),
    output_log_policies: list(`${HOOK}-output-log-policy`),
    last_run: { phase: "" },
  };
}

function isHookEvent(event: string): event is HelmHookEvent {
  return /^((pre|post)-(install|upgrade|rollback|delete)|test)$/.test(event);
}

/** The hook that an object's annotations make of it, if they do. */
export async function hookOf(sourced: SourcedObject): Promise<HelmHook | undefined> {
  const [document] = isHook(sourced.object) ? await documentsOf([sourced]) : [];
  return document && hookFrom(sourced.object, document);
}

/** The object of each hook, in the same order. */
export async function hookObjects(hooks: readonly HelmHook[]): Promise<SourcedObject[]> {
  const { parseYaml } = await import("@longshore/yaml");
  return hooks.map(({ manifest, path: file }) => {
    const [document] = parseYaml(`${manifest}\n`, { file, line: 1 });
    return { object: checkObject(document?.value, { file }, { generated: true }), origin: { file } };
  });
}
