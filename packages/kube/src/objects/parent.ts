import { defineExtensionPoint } from "@longshore/core";
import type { LiveObject, Manifest } from "../cluster.js";

/** The object that a stack runs for, such as an operator's custom resource, as resources that make objects see it. */
export interface ObjectParent {
  /** The URL of its cluster. It is no parent to an object elsewhere. */
  readonly server: string;
  /** Makes a request that returns the child as it then is, and watches the child for changes from there on. */
  track<T extends LiveObject | undefined>(
    child: Manifest,
    request: () => Promise<T>,
    signal: AbortSignal,
  ): Promise<T>;
  /** The entry for the child's `ownerReferences`, if it is to have one. */
  ownerReference(child: Manifest): NonNullable<Manifest["metadata"]["ownerReferences"]>[number] | undefined;
}

/** An operator contributes to this, and a resource that makes Kubernetes objects reads it. */
export const objectParents = /* @__PURE__ */ defineExtensionPoint<ObjectParent>("kube.objectParents");
