import { LongshoreError } from "@longshore/core";
import { type Draw, type Lookup, renderFiles } from "@longshore/helm/internal";
import { helmRenderer } from "./helm-renderer.js";
import { apiVersionAndKind, lookUp } from "./cluster-reads.js";
import type { ChartRenderer, RenderRequest, RenderResult } from "./renderer.js";

/** The renderer that the environment asks for, if it does not want Longshore's own. */
export function rendererFromEnvironment(): ChartRenderer | undefined {
  return process.env.LONGSHORE_HELM ? helmRenderer() : undefined;
}

/** Renders with `@longshore/helm`. `draw` records or replays randomness, the clock, capabilities and `lookup`. */
export function renderInProcess(request: RenderRequest, draw?: Draw): Promise<RenderResult> {
  const { files, values, release, capabilities, skipSchemaValidation, signal } = request;
  const { gitVersion, major, minor } = capabilities.version;
  const apiVersions = new Set(
    capabilities.resources.flatMap((kind) => [kind.apiVersion, apiVersionAndKind(kind)]),
  );

  const lookup: Lookup = async (apiVersion, kind, namespace, name) => {
    if (!apiVersions.has(apiVersion)) {
      const message = `the cluster does not serve ${apiVersion}. Install its CRDs first.`;
      throw new LongshoreError("KUBE_UNKNOWN_KIND", message, { subject: apiVersion });
    }
    const resource = capabilities.resources.find(
      (served) => served.apiVersion === apiVersion && served.kind === kind,
    );
    return (
      resource &&
      lookUp(resource, (resource.namespaced && namespace) || undefined, name || undefined, request)
    );
  };

  return renderFiles({
    files,
    values,
    release,
    capabilities: {
      kubeVersion: { version: gitVersion, normalized: gitVersion, major, minor },
      apiVersions: [...apiVersions].sort(),
    },
    skipSchemaValidation,
    lookup,
    draw,
    signal,
  });
}
