import type { ApiResource } from "@longshore/kube";
import type { SourcedObject } from "../manifests/index.js";

interface CrdSpec {
  group?: string;
  scope?: string;
  names?: { kind?: string; plural?: string };
  versions?: { name?: string; served?: boolean; subresources?: { status?: unknown } }[];
}

/** `served`, and after them the kinds that these CRDs add. Helm installs `crds/` before it renders. */
export function withCrds(served: readonly ApiResource[], crds: readonly SourcedObject[]): ApiResource[] {
  const added = crds.flatMap(({ object }): ApiResource[] => {
    const { group, scope, names, versions } = (object.spec ?? {}) as CrdSpec;
    const { kind, plural } = names ?? {};
    if (object.kind !== "CustomResourceDefinition" || !group || !kind || !plural || !Array.isArray(versions))
      return [];
    return versions
      .filter((version) => version.served)
      .map(({ name = "", subresources }) => ({
        apiVersion: `${group}/${name}`,
        group,
        kind,
        plural,
        namespaced: scope === "Namespaced",
        hasStatus: subresources?.status !== undefined,
      }));
  });
  const known = new Set(served.map(kindKey));
  return [...served, ...added.filter((resource) => !known.has(kindKey(resource)))];
}

/** `apps/v1/Deployment`, as `.Capabilities.APIVersions` spells it. */
export const kindKey = ({ apiVersion, kind }: ApiResource): string => `${apiVersion}/${kind}`;
