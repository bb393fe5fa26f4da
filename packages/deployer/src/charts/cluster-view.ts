import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { messageOf } from "@longshore/core";
import type { ApiResource } from "@longshore/kube";
import { lookUp } from "./cluster-reads.js";
import type { RenderRequest } from "./renderer.js";

/** A running {@link serveClusterView}. */
export interface ClusterView {
  /** Whoever knows it can read the cluster, so it goes into no argument list. */
  url: string;
  /** The cluster's last refusal of a lookup. */
  readonly failure: unknown;
  close(): void;
}

type Viewed = Pick<RenderRequest, "capabilities" | "cluster" | "signal">;

/**
 * Serves `helm` a read-only view of the cluster on loopback, for the length of one render. So helm needs no
 * credentials and repeats no discovery, and it sees the kinds that the chart's `crds/` are about to add. Flags
 * cannot do the same: `--api-versions` only adds to a built-in list that is full of APIs long removed.
 */
export async function serveClusterView(viewed: Viewed): Promise<ClusterView> {
  const { createServer } = await import("node:http");
  // client-go sends no token over plain HTTP, so the password is the first part of the path.
  const prefix = `/${randomUUID()}/`;
  let failure: unknown;

  const server = createServer(({ method, url = "" }, response) => {
    const reply = (code: number, body: unknown) =>
      response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body));
    const refuse = (code: number, reason: string, message = reason) =>
      reply(code, { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message });
    if (method !== "GET" || !url.startsWith(prefix)) return void refuse(403, "Forbidden");

    answer(url.slice(prefix.length).replace(/\?.*/, ""), viewed).then(
      (body) => (body === undefined ? refuse(404, "NotFound") : reply(200, body)),
      (error: unknown) => {
        failure = error;
        refuse(400, "BadRequest", messageOf(error));
      },
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    get failure() {
      return failure;
    },
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(path: string, viewed: Viewed): Promise<unknown> {
  const { version, resources } = viewed.capabilities;
  if (path === "version") return version;
  if (path === "api") return { kind: "APIVersions", versions: ["v1"] };
  if (path === "apis") return { kind: "APIGroupList", apiVersion: "v1", groups: groupsOf(resources) };

  const [, apiVersion, rest] = /^(?:api\/(?=v1\b)|apis\/)(v1|[^/]+\/[^/]+)(?:\/(.+))?$/.exec(path) ?? [];
  const served = resources.filter((resource) => resource.apiVersion === apiVersion);
  if (served.length === 0) return undefined;
  if (rest === undefined) {
    const listed = served.map(({ plural, kind, namespaced }) => ({
      name: plural,
      kind,
      namespaced,
      verbs: ["get", "list"],
    }));
    return { kind: "APIResourceList", apiVersion: "v1", groupVersion: apiVersion, resources: listed };
  }

  const parts = rest.split("/").map(decodeURIComponent);
  const [namespace, plural, name] = parts.length > 2 ? parts.slice(1) : [undefined, ...parts];
  const resource = served.find((candidate) => candidate.plural === plural);
  return resource && lookUp(resource, namespace, name, viewed);
}

function groupsOf(resources: readonly ApiResource[]): unknown[] {
  const groups = new Map<string, Set<string>>();
  for (const { group, apiVersion } of resources) {
    if (group !== "") groups.set(group, (groups.get(group) ?? new Set<string>()).add(apiVersion));
  }
  return [...groups].map(([name, apiVersions]) => {
    const versions = [...apiVersions].map((groupVersion) => ({
      groupVersion,
      version: groupVersion.slice(name.length + 1),
    }));
    return { name, versions, preferredVersion: versions[0] };
  });
}
