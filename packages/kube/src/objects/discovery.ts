import { abortable, invalidInput, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import type { ApiResource, KindRef, RequestOptions } from "../cluster.js";
import type { Api } from "../http/api.js";
import type { ApiRequest } from "../http/request.js";
import { detailsOf, parseJson } from "../http/errors.js";
import { groupOf } from "./identity.js";

/** What kinds a cluster serves. Each API version is looked up alone, so that a broken one harms no other. */
export interface Discovery {
  find(kind: KindRef, options?: RequestOptions): Promise<ApiResource | undefined>;
  /** As `find`, but an unknown kind is an error. */
  require(kind: KindRef, options?: RequestOptions): Promise<ApiResource>;
  all(options?: RequestOptions & { refresh?: boolean }): Promise<ApiResource[]>;
  /** Drops what is known of an API version, which may have been removed. */
  forget(apiVersion: string): void;
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

/** `/api` and `/apis`: aggregated since Kubernetes 1.30, and only a list of versions before. */
interface Root {
  items?: { metadata?: { name?: string }; versions?: AggregatedVersion[] }[];
  groups?: { versions: { groupVersion: string }[] }[];
  versions?: string[];
}

interface AggregatedVersion {
  version: string;
  freshness?: string;
  resources?: {
    resource: string;
    responseKind?: { kind: string };
    scope: string;
    subresources?: { subresource: string }[];
  }[];
}

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/** The path under which an API version is served. */
export const rootOf = (apiVersion: string): string =>
  `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;

/** Whether `word` is the kind's name as kubectl would take it: in any case, or in the plural. */
export const isKindAlias = ({ kind, plural }: ApiResource, word: string): boolean =>
  [kind.toLowerCase(), plural].includes(word.toLowerCase());

/** Discovery with a cache in memory. */
export function createDiscovery(api: Api): Discovery {
  const known = new Map<string, ApiResource[]>();
  const loading = new Map<string, Promise<ApiResource[]>>();
  let everything: Promise<ApiResource[]> | undefined;

  async function read(path: string, subject: string, more: Partial<ApiRequest>): Promise<object> {
    const call: ApiRequest = { method: "GET", path, action: "discover", subject, ...more };
    return parseJson(call, (await api.send(call)).text);
  }

  async function readVersion(apiVersion: string, more: Partial<ApiRequest>): Promise<ApiResource[]> {
    const { resources = [] }: ResourceList = await read(
      rootOf(apiVersion),
      `the API ${apiVersion}`,
      more,
    ).catch((error: unknown) => {
      // Every API server has v1: one that lacks it is something else, and proves nothing absent.
      if (detailsOf(error).status === 404 && apiVersion !== "v1") return {};
      throw error;
    });
    const names = new Set(resources.map(({ name }) => name));
    const listed = resources
      .filter(({ name }) => !name.includes("/"))
      .map(({ name, kind, namespaced }) => {
        return {
          apiVersion,
          kind,
          group: groupOf({ apiVersion }),
          plural: name,
          namespaced,
          hasStatus: names.has(`${name}/status`),
        };
      });
    const found = onePerKind(listed);
    // A new kind puts the full list out of date.
    if (known.has(apiVersion) ? known.get(apiVersion)?.length !== found.length : found.length > 0)
      everything = undefined;
    known.set(apiVersion, found);
    return found;
  }

  // The request is shared, so no caller's signal may end it.
  function load(apiVersion: string, { onEvent }: RequestOptions): Promise<ApiResource[]> {
    const pending =
      loading.get(apiVersion) ??
      readVersion(apiVersion, { onEvent }).finally(() => loading.delete(apiVersion));
    loading.set(apiVersion, pending);
    return pending;
  }

  async function find({ apiVersion, kind }: KindRef, options: RequestOptions = {}) {
    const pick = (resources: ApiResource[] | undefined) =>
      resources?.find((resource) => resource.kind === kind);
    const cached = pick(known.get(apiVersion));
    if (cached) return cached;
    checkKind({ apiVersion, kind });
    const lookUp = async () => pick(await abortable(load(apiVersion, options), options.signal));
    // A request that was already on its way may predate the kind.
    return (loading.has(apiVersion) ? await lookUp() : undefined) ?? lookUp();
  }

  async function readRoot(path: string, { onEvent }: RequestOptions): Promise<ApiResource[]> {
    const root: Root = await read(path, "the cluster's APIs", { accept: AGGREGATED, onEvent });
    const skip = (apiVersion: string, cause: string): ApiResource[] => {
      const message = `The kinds of ${apiVersion} are left out: ${cause}`;
      api.emit({ onEvent }, { type: "kube.warning", level: "warning", subject: apiVersion, message });
      return [];
    };
    const aggregated = (root.items ?? []).flatMap(({ metadata: { name: group = "" } = {}, versions = [] }) =>
      versions.flatMap((entry) => {
        const apiVersion = group ? `${group}/${entry.version}` : entry.version;
        if (entry.freshness === "Stale") return skip(apiVersion, "its API service is not available.");
        const found = onePerKind(fromAggregated(apiVersion, entry));
        known.set(apiVersion, found);
        return found;
      }),
    );
    const listed =
      root.groups?.flatMap(({ versions }) => versions.map((entry) => entry.groupVersion)) ?? root.versions;
    const separate = await mapConcurrent(listed ?? [], 16, (apiVersion) =>
      readVersion(apiVersion, { noRetry: true }).catch((error: unknown) => {
        if (isLongshoreError(error) && detailsOf(error).status) return skip(apiVersion, messageOf(error));
        throw error;
      }),
    );
    return [...aggregated, ...separate.flat()];
  }

  return {
    find,
    async require(kind, options) {
      const resource = await find(kind, options);
      if (resource) return resource;
      const similar = known.get(kind.apiVersion)?.find((other) => isKindAlias(other, kind.kind));
      const advice = similar
        ? `Did you mean ${similar.kind}?`
        : "Check the apiVersion and kind, or install its CustomResourceDefinition first.";
      const subject = `${kind.kind} (${kind.apiVersion})`;
      throw new LongshoreError("KUBE_UNKNOWN_KIND", `The cluster does not serve ${subject}. ${advice}`, {
        subject,
        details: { status: 404, reason: "NotFound", causes: [] },
      });
    },
    async all(options = {}) {
      if (options.refresh) everything = undefined;
      const pending = (everything ??= Promise.all([
        readRoot("/api", options),
        readRoot("/apis", options),
      ]).then(
        (lists) => lists.flat(),
        (error: unknown) => {
          everything = undefined;
          throw error;
        },
      ));
      return [...(await abortable(pending, options.signal))];
    },
    forget(apiVersion) {
      known.delete(apiVersion);
      everything = undefined;
    },
  };
}

/** Where two resources have one kind, as OpenShift's `processedtemplates` and `templates` do, kubectl uses the last. */
const onePerKind = (resources: ApiResource[]) => [
  ...new Map(resources.map((resource) => [resource.kind, resource])).values(),
];

function fromAggregated(apiVersion: string, { resources = [] }: AggregatedVersion): ApiResource[] {
  return resources.flatMap(({ resource, responseKind, scope, subresources = [] }) => {
    if (!responseKind?.kind) return [];
    const hasStatus = subresources.some(({ subresource }) => subresource === "status");
    const namespaced = scope === "Namespaced";
    return {
      apiVersion,
      kind: responseKind.kind,
      group: groupOf({ apiVersion }),
      plural: resource,
      namespaced,
      hasStatus,
    };
  });
}

/** Refuses an `apiVersion` or `kind` that is missing or could not be part of a path. */
export function checkKind({ apiVersion, kind }: Partial<Record<keyof KindRef, unknown>>): void {
  const issues = [];
  if (typeof apiVersion !== "string" || !/^([a-z\d][a-z\d.-]*\/)?[a-z\d][a-z\d-]*$/i.test(apiVersion)) {
    issues.push({
      path: "apiVersion",
      message: `expected a version such as "v1" or "apps/v1", got ${JSON.stringify(apiVersion)}`,
    });
  }
  if (typeof kind !== "string" || kind === "") {
    issues.push({
      path: "kind",
      message: `expected a kind such as "Deployment", got ${JSON.stringify(kind)}`,
    });
  }
  if (issues.length > 0) throw invalidInput("a Kubernetes object", issues);
}
