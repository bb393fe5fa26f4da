// Objects as an API server would give them, for tests that have none.
import type { LiveObject, Manifest } from "@longshore/kube";
import { releaseOwner } from "../src/helm/ownership.js";

export const owner = releaseOwner({ name: "app", namespace: "shop" }, false);

export const liveOf = (object: Manifest, metadata: object = {}) =>
  ({
    ...object,
    metadata: { ...object.metadata, uid: "1", resourceVersion: "1", ...metadata },
  }) as LiveObject;

/** An entry of `metadata.managedFields`. */
export const managed = (
  manager: string,
  operation: "Apply" | "Update",
  fieldsV1: object,
  subresource?: string,
) => ({
  manager,
  operation,
  fieldsV1,
  subresource,
});
