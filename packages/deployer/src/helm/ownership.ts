import type { Manifest } from "@longshore/kube";
import type { KubeObject } from "@longshore/readiness";
import { type Owner, type Ownership, withMetadata } from "../objects/target.js";

/** The manager that helm applies as. Applying as the same one is what keeps the two free of conflicts. */
export const HELM_FIELD_MANAGER = "helm";

const MANAGED_BY = "app.kubernetes.io/managed-by";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";

interface Release {
  name: string;
  namespace: string;
}

/** A copy with the label and annotations by which helm knows an object for its release's. */
export function withHelmOwnership(object: Manifest, { name, namespace }: Release): Manifest {
  const { metadata } = object;
  return {
    ...object,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, [MANAGED_BY]: "Helm" },
      annotations: { ...metadata.annotations, [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace },
    },
  };
}

/** The release that helm would take an object to belong to. */
export function helmOwnerOf({ metadata }: KubeObject): Release | undefined {
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } = metadata?.annotations ?? {};
  return name && namespace && metadata?.labels?.[MANAGED_BY] === "Helm" ? { name, namespace } : undefined;
}

/** Whether an object has `helm.sh/resource-policy: keep`. */
export function isKeptByHelm({ metadata }: KubeObject): boolean {
  return metadata?.annotations?.["helm.sh/resource-policy"]?.trim().toLowerCase() === "keep";
}

/** The manager of objects that have no Helm record. */
export const FIELD_MANAGER = "longshore";

const OWN_RELEASE = "longshore.dev/release";
const OWN_RELEASE_NAMESPACE = "longshore.dev/release-namespace";
/** Holds the address of the stack's resource that owns an object or a release. */
export const RESOURCE_KEY = "longshore.dev/resource";

const releaseId = ({ name, namespace }: Release) => `release ${namespace}/${name}`;

/** The owner that an object's labels and annotations name, in Longshore's convention or in Helm's. */
export function ownerOf(object: Manifest): Ownership | undefined {
  const { labels = {}, annotations = {} } = object.metadata;
  const { [OWN_RELEASE]: name, [OWN_RELEASE_NAMESPACE]: namespace } = labels;
  if (name && namespace) return { id: releaseId({ name, namespace }), manager: FIELD_MANAGER };
  if (annotations[RESOURCE_KEY])
    return { id: `resource ${annotations[RESOURCE_KEY]}`, manager: FIELD_MANAGER };
  const helm = helmOwnerOf(object);
  return helm && { id: releaseId(helm), manager: HELM_FIELD_MANAGER };
}

/** Labels the Secrets and the Lease of a release with its name. */
export const RECORD_LABEL = "longshore.dev/record-of";

/** The release whose record, ours or Helm's, an object stores. For the Secrets of a stack's state it is `a stack`. */
export function recordOf({ kind, metadata: { labels = {}, namespace = "" } }: Manifest): string | undefined {
  if ("longshore.dev/state" in labels) return "a stack";
  const isHelms = labels.owner === "helm" && (kind === "Secret" || kind === "ConfigMap");
  const name = labels[RECORD_LABEL] ?? (isHelms ? labels.name : undefined);
  return name && releaseId({ name, namespace });
}

/** Names the release whose hook created an object. Helm gives hooks no ownership metadata. */
export const HOOK_OF = "longshore.dev/hook-of";

/** The release whose hook created an object, and whether that hook runs when the release is deleted. */
export function hookOf({ metadata: { annotations = {} } }: Manifest): ReturnType<Owner["hookOf"]> {
  const id = annotations[HOOK_OF];
  return id ? { id, onDelete: /(pre|post)-delete/i.test(annotations["helm.sh/hook"] ?? "") } : undefined;
}

const conventions = {
  ownerOf,
  recordOf,
  hookOf,
  isOwnershipKey: (key: string) =>
    [OWN_RELEASE, OWN_RELEASE_NAMESPACE, RESOURCE_KEY, RELEASE_NAME, RELEASE_NAMESPACE].includes(key),
  alsoUpdates: (manager: string) => manager === HELM_FIELD_MANAGER,
  keepReason: (object: Manifest) =>
    isKeptByHelm(object) ? "its helm.sh/resource-policy is keep" : undefined,
};

/** With a Helm record, objects get Helm's ownership metadata and field manager, and nothing that helm would not add. */
export function releaseOwner(release: Release, helm: boolean): Owner {
  const base = { ...conventions, id: releaseId(release) };
  if (helm) {
    const mark = (object: Manifest) => withHelmOwnership(object, release);
    return { ...base, manager: HELM_FIELD_MANAGER, labels: { [MANAGED_BY]: "Helm" }, mark };
  }
  const labels = { [OWN_RELEASE]: release.name, [OWN_RELEASE_NAMESPACE]: release.namespace };
  return {
    ...base,
    manager: FIELD_MANAGER,
    labels,
    mark: (object) => withMetadata(object, "labels", labels),
  };
}

/** The owner of a single object that a stack's resource declares. */
export function resourceOwner(address: string): Owner {
  const mark = (object: Manifest) => withMetadata(object, "annotations", { [RESOURCE_KEY]: address });
  return { ...conventions, id: `resource ${address}`, manager: FIELD_MANAGER, labels: {}, mark };
}
