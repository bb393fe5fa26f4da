import { isLongshoreError } from "@longshore/core";
import type { ChartFiles } from "@longshore/helm";
import { templateSources } from "@longshore/helm/internal";
import type { ApiResource } from "@longshore/kube";
import type { SourcedObject } from "../manifests/index.js";
import type { RenderRequest } from "./renderer.js";

/** What of the cluster a chart may read. */
export interface Reads {
  capabilities: boolean;
  lookup: boolean;
}

/** May report a read that never happens, as for the word in a comment. */
export function clusterReads(files: ChartFiles, values: unknown): Reads {
  const sources = templateSources(files, values);
  return {
    capabilities: sources.some((text) => text.includes("Capabilities")),
    lookup: sources.some((text) => /\blookup(\s|\\[nrt])*[\\"`$.(]/.test(text)),
  };
}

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
  const known = new Set(served.map(apiVersionAndKind));
  return [...served, ...added.filter((resource) => !known.has(apiVersionAndKind(resource)))];
}

/** `apps/v1/Deployment`, as `.Capabilities.APIVersions` lists it. */
export const apiVersionAndKind = ({ apiVersion, kind }: ApiResource): string => `${apiVersion}/${kind}`;

/** What a chart's `lookup` finds: an object, nothing, or with no name a list. */
export async function lookUp(
  resource: ApiResource,
  namespace: string | undefined,
  name: string | undefined,
  { cluster, signal }: Pick<RenderRequest, "cluster" | "signal">,
): Promise<object | undefined> {
  const { apiVersion, kind } = resource;
  const list = (items: unknown[]) => ({ apiVersion, kind: `${kind}List`, metadata: {}, items });
  try {
    if (name === undefined) return list(await cluster.list({ apiVersion, kind, namespace }, { signal }));
    // With no namespace, the API server finds no namespaced object, where our client would look in the default one.
    if (resource.namespaced && namespace === undefined) return undefined;
    return await cluster.get({ apiVersion, kind, namespace, name }, { signal });
  } catch (error) {
    if (!isLongshoreError(error, "KUBE_UNKNOWN_KIND")) throw error;
    return name === undefined ? list([]) : undefined;
  }
}
