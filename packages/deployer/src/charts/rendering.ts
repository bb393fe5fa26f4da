import type { Json } from "@longshore/core";
import { canonicalJson } from "@longshore/core/internal";
import type { Draw, DrawKind } from "@longshore/helm/internal";
import { kindKey, type Manifest } from "@longshore/kube";
import { type HelmHook, validHookObjects } from "../helm/hooks.js";
import type { SourcedObject } from "../manifests/index.js";
import { digestOf } from "../objects/target.js";

/** What a chart or manifests rendered to, as plain JSON with secrets in the clear. Namespaces are not defaulted. */
export interface Rendering {
  objects: SourcedObject[];
  /** From a chart's `crds/`. */
  crds: SourcedObject[];
  hooks: HelmHook[];
  notes?: string;
  /** `.Values`, `.Release` and `.Chart`, for exports. Only a chart has them. */
  context?: {
    Values: Record<string, unknown>;
    Release: { Name: string; Namespace: string; Revision: number; IsUpgrade: boolean; IsInstall: boolean };
    Chart: { Name: string; Version: string; AppVersion?: string };
  };
}

/** Its CRDs, its objects and its hooks' objects. */
export const allObjects = ({ crds, objects, hooks }: Rendering) => [
  ...crds,
  ...objects,
  ...hooks.flatMap(validHookObjects),
];

const digests = new WeakMap<Rendering, string>();

/** A digest of what a rendering would put into the cluster. The objects' origins do not count. */
export function contentDigest(rendering: Rendering): string {
  let digest = digests.get(rendering);
  if (digest === undefined) {
    const objects = [...rendering.objects, ...rendering.crds].map(({ object }) => object);
    digest = digestOf(canonicalJson([objects, rendering.hooks.map(({ manifest }) => manifest)]));
    digests.set(rendering, digest);
  }
  return digest;
}

/** Field paths by {@link objectName}. The empty path stands for the whole object. */
export type FieldPaths = Record<string, string[]>;

/** `Deployment.apps/web`. It has no namespace, so it stays the same when that is defaulted or transformed. */
export const objectName = (object: Manifest) => `${kindKey(object)}/${object.metadata.name ?? ""}`;

/** Collects paths by object, without duplicates and without objects that have none. */
export function collectPaths(
  entries: Iterable<readonly [name: string, paths: readonly string[]]>,
): FieldPaths {
  const collected: FieldPaths = {};
  for (const [name, paths] of entries)
    if (paths.length > 0) collected[name] = [...new Set([...(collected[name] ?? []), ...paths])];
  return collected;
}

/** What a render drew from randomness, the clock, capabilities and `lookup`, by the keys of {@link Draw}. */
export type Recording = Record<DrawKind, Record<string, Json>>;

/** Where a render gets those from. */
export interface ReplayOptions {
  /** What this has is answered from it, and the rest is drawn fresh. */
  replay?: Partial<Recording>;
  /** A `lookup` that `replay` lacks finds nothing, and makes no request. */
  offline?: boolean;
  /** Changes each answer before the chart sees it. */
  view?: View;
}

export type View = (kind: DrawKind, key: string, value: Json) => Json;

export function createRecorder({ replay = {}, offline, view }: ReplayOptions): {
  draw: Draw;
  recording: Recording;
} {
  const recording: Recording = { random: {}, clock: {}, capability: {}, lookup: {} };
  const draw = (kind: DrawKind, key: string, produce: () => Json | Promise<Json>) => {
    const record = (value: Json) => (recording[kind][key] = view ? view(kind, key, value) : value);
    const known = replay[kind]?.[key];
    if (known !== undefined || (offline && kind === "lookup")) return record(known ?? null);
    const drawn = produce();
    return drawn instanceof Promise ? drawn.then(record) : record(drawn);
  };
  return { draw: draw as Draw, recording };
}
