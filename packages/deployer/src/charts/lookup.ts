import { isLongshoreError } from "@longshore/core";
import type { ApiResource } from "@longshore/kube";
import type { RenderRequest } from "./renderer.js";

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
