import { isLongshoreError, parseDuration } from "@longshore/core";
import type {
  Cluster,
  ListOptions,
  LiveObject,
  ObjectRef,
  ObjectSelector,
  RequestOptions,
  Snapshot,
} from "../cluster.js";
import { parseJson } from "../http/errors.js";
import type { ApiRequest } from "../http/request.js";
import { type Address, addressOf, locate, sendTo, type ClientContext } from "./address.js";
import { selectorQuery } from "./selectors.js";

interface Page {
  items?: LiveObject[] | null;
  metadata?: { continue?: string; resourceVersion?: string };
}

/** The `Accept` header that asks for metadata alone, as a list or one by one. */
export const metadataAs = (kind: "PartialObjectMetadata" | "PartialObjectMetadataList"): string =>
  `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

/** One object, or undefined. */
export async function getObject(
  client: ClientContext,
  ref: ObjectRef,
  options: RequestOptions,
): Promise<LiveObject | undefined> {
  const address = await addressOf(client, ref, options);
  const call: ApiRequest = {
    method: "GET",
    ...locate(address, "get"),
    signal: options.signal,
    onEvent: options.onEvent,
    exactIntegers: options.exactIntegers,
  };
  try {
    return parseJson(call, (await sendTo(client, address, call)).text) as LiveObject;
  } catch (error) {
    if (isLongshoreError(error, "KUBE_NOT_FOUND")) return undefined;
    throw error;
  }
}

/** The address of what a selector selects from. */
export async function collectionOf(
  client: ClientContext,
  selector: ObjectSelector,
  options: RequestOptions,
): Promise<Address> {
  const resource = await client.discovery.require(selector, options);
  return {
    resource,
    namespace: resource.namespaced && selector.namespace !== "" ? selector.namespace : undefined,
  };
}

/** Every match at one resourceVersion, through all pages. */
export async function listObjects(
  client: ClientContext,
  selector: ObjectSelector,
  options: ListOptions & { noRetry?: boolean },
): Promise<Snapshot> {
  const { signal, onEvent, exactIntegers, noRetry, pageSize = 500 } = options;
  const query = selectorQuery(selector);
  const address = await collectionOf(client, selector, options);
  const accept = options.metadataOnly ? metadataAs("PartialObjectMetadataList") : undefined;

  async function readPages(limit: number | undefined): Promise<Snapshot> {
    const items: LiveObject[] = [];
    let page: Page = {};
    do {
      const where = locate(address, "list", { ...query, limit, continue: page.metadata?.continue });
      const call: ApiRequest = { method: "GET", ...where, accept, signal, onEvent, exactIntegers, noRetry };
      page = parseJson(call, (await sendTo(client, address, call)).text);
      for (const item of page.items ?? []) items.push(withKind(item, address));
    } while (page.metadata?.continue);
    return { items, resourceVersion: page.metadata?.resourceVersion ?? "" };
  }

  try {
    return await readPages(pageSize);
  } catch (error) {
    // The continue token has expired through compaction. An unpaginated list needs none.
    if (isLongshoreError(error, "KUBE_EXPIRED")) return readPages(undefined);
    throw error;
  }
}

/** The items of a list have no kind, and those with metadata alone have the wrong one. */
export function withKind(object: LiveObject, { resource }: Address): LiveObject {
  object.apiVersion = resource.apiVersion;
  object.kind = resource.kind;
  return object;
}

/** A container's log. */
export async function readLogs(
  client: ClientContext,
  ...[pod, options = {}]: Parameters<Cluster["logs"]>
): Promise<string> {
  const { container, previous, tailLines, limitBytes, since, signal, onEvent } = options;
  const address = await addressOf(client, { ...pod, apiVersion: "v1", kind: "Pod" }, options);
  const sinceSeconds = since === undefined ? undefined : Math.max(1, Math.ceil(parseDuration(since) / 1000));
  const where = locate({ ...address, subresource: "log" }, "get", {
    container,
    previous,
    tailLines,
    limitBytes,
    sinceSeconds,
  });
  const call: ApiRequest = {
    method: "GET",
    ...where,
    action: "read the log of",
    accept: "*/*",
    signal,
    onEvent,
  };
  return (await client.api.send(call)).text;
}
