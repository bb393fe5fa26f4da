import { invalidInput, is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { ApiResource, KindRef, RequestOptions } from "../cluster.js";
import type { Api } from "../http/api.js";
import { detailsOf } from "../http/errors.js";
import type { ApiRequest } from "../http/request.js";
import type { ApiResponse } from "../http/transport.js";
import { type Discovery, rootOf } from "./discovery.js";
import { describeObject } from "./identity.js";

/** Where objects are: all of a kind, those of a namespace, or one. */
export interface Address {
  resource: ApiResource;
  namespace?: string;
  name?: string;
  subresource?: string;
}

/** The parameters of a request. Those that are undefined or empty are left out. */
export type Query = Record<string, string | number | boolean | undefined>;

/** The parts of a request that follow from its address and RBAC verb. */
export function locate(
  address: Address,
  verb: string,
  query: Query = {},
): Pick<ApiRequest, "path" | "subject" | "permission" | "action"> {
  const { resource, namespace, name, subresource } = address;
  let path = rootOf(resource.apiVersion);
  if (namespace !== undefined) path += `/namespaces/${segment(resource.kind, "namespace", namespace)}`;
  path += `/${resource.plural}`;
  if (name !== undefined) path += `/${segment(resource.kind, "name", name)}`;
  if (subresource !== undefined) path += `/${segment(resource.kind, "subresource", subresource)}`;

  let separator = "?";
  for (const [key, value] of Object.entries(query)) {
    if (value === undefined || value === "") continue;
    path += `${separator}${key}=${encodeURIComponent(value)}`;
    separator = "&";
  }
  const plural = subresource ? `${resource.plural}/${subresource}` : resource.plural;
  return {
    path,
    action: verb,
    subject: describeObject({ kind: resource.kind, namespace, name }),
    permission: { verb, group: resource.group, resource: plural, namespace },
  };
}

/** Escapes a part of a path. An empty name would address the whole collection, and `..` another one. */
export function segment(kind: string, path: string, value: unknown): string {
  if (typeof value === "string" && !/^\.{0,2}$|[/%]/.test(value)) return encodeURIComponent(value);
  const message = `expected a ${path} that is not empty, "." or "..", and has no "/" or "%", got ${JSON.stringify(value)}`;
  throw invalidInput(kind, [{ path, message }]);
}

/** What requests for objects need of a connection. */
export interface ClientContext {
  api: Api;
  discovery: Discovery;
  /** For objects that name none. */
  namespace: string;
}

/** The address of one object. A missing name is kept as an empty one, which `locate` refuses. */
export async function addressOf(
  client: ClientContext,
  ref: KindRef & { namespace?: string; name?: string; metadata?: { namespace?: string } },
  options: RequestOptions,
): Promise<Address> {
  is.assert("a reference", ref, is.rule(isRecord, "an object with apiVersion, kind and name"));
  // `{ ...object, name }` must not address an object of that name in the default namespace.
  const { apiVersion, kind, name = "", namespace = ref.metadata?.namespace ?? "" } = ref;
  const resource = await client.discovery.require({ apiVersion, kind }, options);
  return { resource, name, namespace: resource.namespaced ? namespace || client.namespace : undefined };
}

/** Sends a request, and tells a kind that has been removed from an object that is not there. */
export async function sendTo(
  client: ClientContext,
  { resource }: Address,
  call: ApiRequest,
): Promise<ApiResponse> {
  try {
    return await client.api.send(call);
  } catch (error) {
    if (
      detailsOf(error).status === 404 &&
      /HTTP 404|could not find the requested resource/.test((error as Error).message)
    ) {
      client.discovery.forget(resource.apiVersion);
      await client.discovery.require(resource, call);
    }
    throw error;
  }
}
