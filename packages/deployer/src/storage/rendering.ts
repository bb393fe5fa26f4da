import { canonicalJson } from "@longshore/core/internal";
import type { HelmHook } from "../helm/index.js";
import type { SourcedObject } from "../manifests/index.js";
import { digestOf } from "../objects/target.js";

/** What a chart or manifests came to, as plain JSON with secrets in the clear. Namespaces are as they were written. */
export interface Rendering {
  objects: SourcedObject[];
  /** From a chart's `crds/`. */
  crds: SourcedObject[];
  hooks: HelmHook[];
  notes?: string;
  /** `.Values`, `.Release` and `.Chart`, for exports. Only a chart has them. */
  context?: object;
}

const digests = new WeakMap<Rendering, string>();

/** A digest of what a rendering would put into the cluster. Where it was written does not count. */
export function contentOf(rendering: Rendering): string {
  const { objects, crds, hooks } = rendering;
  const digest =
    digests.get(rendering) ??
    digestOf(
      canonicalJson([
        [...objects, ...crds].map(({ object }) => object),
        hooks.map(({ manifest }) => manifest),
      ]),
    );
  digests.set(rendering, digest);
  return digest;
}

/** `web-1.2.0`, as `helm history` shows it. */
export const chartName = ({ name, version }: { name: string; version: string }) => `${name}-${version}`;
