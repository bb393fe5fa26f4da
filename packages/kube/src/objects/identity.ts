import type { KindRef, Manifest, ObjectRef } from "../cluster.js";

/** Splits `apps/v1` into its group and version. The core group, that of `v1`, is the empty string. */
export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** The API group of a kind, a reference or an object. */
export const groupOf = ({ apiVersion }: Pick<KindRef, "apiVersion">): string =>
  splitApiVersion(apiVersion).group;

/** A kind whatever its version, as kubectl writes it: `Deployment.apps`, `Secret`. */
export function kindKey(kind: KindRef): string {
  const group = groupOf(kind);
  return group === "" ? kind.kind : `${kind.kind}.${group}`;
}

/** An object's identity within a cluster, the same in every API version: `Deployment.apps/shop/web`. */
export const keyOf = (ref: ObjectRef): string => `${kindKey(ref)}/${ref.namespace ?? ""}/${ref.name}`;

/** The reference to a manifest or live object. Given a reference, it drops any other properties. */
export function refOf(object: Manifest | ObjectRef): ObjectRef {
  const { apiVersion, kind } = object;
  const { namespace, name = "" } = "metadata" in object ? object.metadata : object;
  return namespace === undefined ? { apiVersion, kind, name } : { apiVersion, kind, namespace, name };
}

/** `shop/web`, or the name alone without a namespace. It tells an object from the others of its kind. */
export const namespacedName = ({ namespace, name }: { namespace?: string; name: string }): string =>
  namespace ? `${namespace}/${name}` : name;

/** An object as messages name it: `Deployment shop/web`. Without a name: `Deployment objects in shop`. */
export function describeObject(ref: { kind: string; namespace?: string; name?: string }): string {
  const { kind, namespace, name } = ref;
  if (name === undefined) return `${kind} objects${namespace ? ` in ${namespace}` : ""}`;
  return `${kind} ${namespacedName({ namespace, name })}`;
}
