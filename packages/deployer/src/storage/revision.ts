import { canonicalJson } from "@longshore/core/internal";
import type { HelmHook } from "../helm/hook.js";
import type { HelmRelease } from "../helm/release.js";
import type { SourcedObject } from "../manifests/index.js";
import { digestOf } from "../objects/target.js";
import type { ReleaseSettings } from "../spec/spec.js";
import type { HistoryEntry } from "./record.js";

/** What a chart or manifests rendered to, as plain JSON with secrets in the clear. Namespaces are not defaulted. */
export interface Rendering {
  objects: SourcedObject[];
  /** From a chart's `crds/`. */
  crds: SourcedObject[];
  hooks: HelmHook[];
  notes?: string;
  /** `.Values`, `.Release` and `.Chart`, for exports. Only a chart has them. */
  context?: object;
}

/** What is stored for each revision, so that it can be checked for drift and rolled back to. */
export interface RevisionContent {
  settings: ReleaseSettings;
  rendering: Rendering;
  /** What the chart rendered to, if a transform or an `afterRender` hook changed it. */
  original?: Rendering;
  /** The strings to mask in events, errors and diffs. */
  secrets: readonly string[];
}

/** A revision that a run is about to deploy. */
export interface Revision {
  entry: HistoryEntry;
  content: RevisionContent;
  /** The history does not have it yet. */
  isNew: boolean;
  /** Helm's record of a new revision. */
  helmRelease?: HelmRelease;
  /** A digest of the transform's output, if the spec has one. */
  transformed?: string;
}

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
