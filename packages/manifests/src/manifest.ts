import type { KubernetesManifest, V1ObjectMeta, ManifestMetadata } from "./kinds.js";

/** What chooses a type. */
type Kind = { apiVersion: string; kind: string };

/** A manifest as `manifest()` takes it: its own labels and annotations may hold secrets too. */
export type ManifestInput<Manifest> = Omit<Manifest, "apiVersion" | "kind" | "metadata"> & {
  metadata: Omit<ManifestMetadata, "labels" | "annotations"> & Pick<V1ObjectMeta, "labels" | "annotations">;
};

/** Returns its argument, which the compiler checks against the one of `Kinds` with that `apiVersion` and `kind`. */
export type ManifestFunction<Kinds extends Kind> = <
  ApiVersion extends Kinds["apiVersion"],
  Name extends Extract<Kinds, { apiVersion: ApiVersion }>["kind"],
>(
  object: { apiVersion: ApiVersion; kind: Name } & NoInfer<
    ManifestInput<Extract<Kinds, { apiVersion: ApiVersion; kind: Name }>>
  >,
) => Extract<Kinds, { apiVersion: ApiVersion; kind: Name }>;

/** Has the compiler check a manifest of one of Kubernetes' own kinds. At run time it returns its argument. */
export const manifest: ManifestFunction<KubernetesManifest> = (object) => object as never;

/**
 * A {@link manifest} function that also knows `Custom`: a union of types with a literal `apiVersion` and `kind`,
 * such as those that `longshore types crds` writes.
 */
export function manifestWith<Custom extends Kind>(): ManifestFunction<KubernetesManifest | Custom> {
  return (object) => object as never;
}
