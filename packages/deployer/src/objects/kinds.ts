import { groupBy, mapConcurrent } from "@longshore/core/internal";
import { type Cluster, type KindRef, kindKey, type Manifest } from "@longshore/kube";
import { at, listAt, stringAt } from "@longshore/readiness/internal";
import type { SourcedObject } from "../manifests/index.js";

/** The parts of an operation's context that discovery needs. */
interface DiscoveryContext {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  readonly concurrency: number;
}

export const isCrd = (kind: KindRef) => kindKey(kind) === "CustomResourceDefinition.apiextensions.k8s.io";
export const isNamespace = (kind: KindRef) => kindKey(kind) === "Namespace";
export const isSecretKind = (kind: KindRef) => kindKey(kind) === "Secret";

/** The {@link kindKey} of the kind that a CRD defines. */
export const definedKind = (crd: Manifest) =>
  `${stringAt(crd, "spec.names.kind") ?? ""}.${stringAt(crd, "spec.group") ?? ""}`;

/** The kind that a CRD defines, in each version that it serves. */
export const servedKinds = (crd: Manifest): KindRef[] =>
  listAt(crd, "spec.versions")
    .filter((version) => at(version, "served") === true)
    .map((version) => ({
      apiVersion: `${stringAt(crd, "spec.group") ?? ""}/${stringAt(version, "name") ?? ""}`,
      kind: stringAt(crd, "spec.names.kind") ?? "",
    }));

/**
 * Defaults the namespace of namespaced objects, and removes it from cluster-scoped ones. A kind that is not served
 * yet gets its scope from a CRD among the objects. Without one it is `unknown`, and treated as namespaced.
 */
export async function defaultNamespaces(
  context: DiscoveryContext,
  given: readonly SourcedObject[],
  fallback: string,
): Promise<{ objects: SourcedObject[]; unknown: Set<SourcedObject> }> {
  const versioned = ({ object }: SourcedObject) => `${object.apiVersion} ${object.kind}`;
  const crds = new Map(
    given.flatMap(({ object }) => (isCrd(object) ? [[definedKind(object), object] as const] : [])),
  );
  const scopes = await mapConcurrent(
    [...groupBy(given, versioned)],
    context.concurrency,
    async ([key, [first]]) => {
      const { object } = first as SourcedObject;
      const crd = crds.get(kindKey(object));
      const namespaced = crd
        ? stringAt(crd, "spec.scope") !== "Cluster"
        : (await context.cluster.discover(object, { signal: context.signal }))?.namespaced;
      return [key, namespaced] as const;
    },
  );

  const isNamespaced = new Map(scopes);
  const unknown = new Set<SourcedObject>();
  const objects = given.map((sourced) => {
    const namespaced = isNamespaced.get(versioned(sourced));
    const { namespace = fallback, ...rest } = sourced.object.metadata;
    const defaulted = {
      ...sourced,
      object: { ...sourced.object, metadata: namespaced === false ? rest : { ...rest, namespace } },
    };
    if (namespaced === undefined) unknown.add(defaulted);
    return defaulted;
  });
  return { objects, unknown };
}

/**
 * Moves stored references to an API version that is still served. A reference whose kind is not served at all is
 * left unchanged, and reads as absent.
 */
export async function toServedVersions<T extends KindRef>(
  context: DiscoveryContext,
  refs: readonly T[],
): Promise<T[]> {
  const { cluster, signal } = context;
  const kinds = [...groupBy(refs, ({ apiVersion, kind }) => `${apiVersion} ${kind}`).values()];
  const moved = await mapConcurrent(kinds, context.concurrency, async (ofKind) => {
    const kind = ofKind[0] as T;
    if (await cluster.discover(kind, { signal })) return ofKind;
    const served = await cluster.resources({ signal, refresh: true });
    const other = served.find((resource) => kindKey(resource) === kindKey(kind));
    return other ? ofKind.map((ref) => ({ ...ref, apiVersion: other.apiVersion })) : ofKind;
  });
  return moved.flat();
}
