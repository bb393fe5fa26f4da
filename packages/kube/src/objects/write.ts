import { is, isLongshoreError, parseDuration } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { KubeObject } from "@longshore/readiness";
import type { ApplyOptions, ApplyOutcome, Cluster, LiveObject, WriteOptions } from "../cluster.js";
import { parseJson } from "../http/errors.js";
import type { ApiRequest } from "../http/request.js";
import { type Address, addressOf, locate, type Query, sendTo, type ClientContext } from "./address.js";
import { encodeBody } from "./body.js";
import { describeObject } from "./identity.js";

const JSON_TYPE = "application/json";
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

/** How one verb differs from the others. */
interface Write {
  method: ApiRequest["method"];
  verb: string;
  type: string;
  value: unknown;
  nonIdempotent: boolean;
  query?: Query;
  action?: string;
  subject?: string;
}

async function write(
  client: ClientContext,
  address: Address,
  how: Write,
  options: WriteOptions,
): Promise<ApplyOutcome> {
  const { fieldManager = "longshore", dryRun, signal, onEvent, exactIntegers } = options;
  const { text, redact } = encodeBody(how.value, address.resource, address.subresource);
  const where = locate(address, how.verb, { fieldManager, dryRun: dryRun ? "All" : undefined, ...how.query });
  const call: ApiRequest = {
    method: how.method,
    path: where.path,
    permission: where.permission,
    action: how.action ?? where.action,
    subject: how.subject ?? where.subject,
    body: { type: how.type, text },
    nonIdempotent: how.nonIdempotent && !dryRun,
    redact,
    signal,
    onEvent,
    exactIntegers,
  };
  const response = await sendTo(client, address, call);
  return { object: parseJson(call, response.text) as LiveObject, created: response.status === 201 };
}

function addressOfObject(client: ClientContext, object: KubeObject, options: WriteOptions): Promise<Address> {
  is.assert("a Kubernetes object", object, is.rule(isRecord, "an object with apiVersion, kind and metadata"));
  const { apiVersion = "", kind = "", metadata } = object;
  return addressOf(
    client,
    { apiVersion, kind, name: metadata?.name, namespace: metadata?.namespace },
    options,
  );
}

const isConditional = (value: unknown) =>
  isRecord(value) && isRecord(value.metadata) && Boolean(value.metadata.resourceVersion);

// By default, as with kubectl, a misspelt field is refused and not dropped.
const validation = ({ fieldValidation = "Strict" }: WriteOptions) => ({ fieldValidation });

/** {@link Cluster.create} */
export async function createObject(
  client: ClientContext,
  ...[object, options = {}]: Parameters<Cluster["create"]>
): Promise<LiveObject> {
  const { name, ...address } = await addressOfObject(client, object, options);
  const shown = name === "" ? `${object.metadata?.generateName ?? ""}*` : name;
  const subject = describeObject({ kind: address.resource.kind, namespace: address.namespace, name: shown });
  const how: Write = {
    method: "POST",
    verb: "create",
    type: JSON_TYPE,
    value: object,
    nonIdempotent: true,
    query: validation(options),
    subject,
  };
  return (await write(client, address, how, options)).object;
}

/** {@link Cluster.replace} */
export async function replaceObject(
  client: ClientContext,
  ...[object, options = {}]: Parameters<Cluster["replace"]>
): Promise<LiveObject> {
  const address = { ...(await addressOfObject(client, object, options)), subresource: options.subresource };
  const how: Write = {
    method: "PUT",
    verb: "update",
    type: JSON_TYPE,
    value: object,
    nonIdempotent: isConditional(object),
    query: validation(options),
  };
  return (await write(client, address, how, options)).object;
}

/** {@link Cluster.applyWithOutcome} */
export async function applyObject(
  client: ClientContext,
  object: KubeObject,
  options: ApplyOptions = {},
): Promise<ApplyOutcome> {
  const address = { ...(await addressOfObject(client, object, options)), subresource: options.subresource };
  const how: Write = {
    method: "PATCH",
    verb: "patch",
    action: "apply",
    type: "application/apply-patch+yaml",
    value: object,
    nonIdempotent: isConditional(object),
    query: { force: options.force ? true : undefined },
  };
  return write(client, address, how, options);
}

/** {@link Cluster.patch} */
export async function patchObject(
  client: ClientContext,
  ...[ref, patch, options = {}]: Parameters<Cluster["patch"]>
): Promise<LiveObject> {
  const { type: name = "merge", subresource } = options;
  is.assert(`a ${name} patch`, patch, name === "json" ? is.arrayOf(is.anyObject) : is.anyObject);
  const address = { ...(await addressOf(client, ref, options)), subresource };
  const how: Write = {
    method: "PATCH",
    verb: "patch",
    type: PATCH_TYPES[name],
    value: patch,
    query: validation(options),
    nonIdempotent: name === "json" || isConditional(patch),
  };
  return (await write(client, address, how, options)).object;
}

/** {@link Cluster.delete} */
export async function deleteObject(
  client: ClientContext,
  ...[ref, options = {}]: Parameters<Cluster["delete"]>
): Promise<boolean> {
  const { preconditions, propagation = "Background", gracePeriod, dryRun, signal, onEvent } = options;
  const address = await addressOf(client, ref, options);
  const text = JSON.stringify({
    apiVersion: "v1",
    kind: "DeleteOptions",
    preconditions,
    propagationPolicy: propagation,
    gracePeriodSeconds: gracePeriod === undefined ? undefined : Math.ceil(parseDuration(gracePeriod) / 1000),
    // With a body, the server does not read the query.
    dryRun: dryRun ? ["All"] : undefined,
  });
  // Without a UID, a retry could delete the object that a controller has put in the first one's place.
  const nonIdempotent = !dryRun && (!preconditions?.uid || preconditions.resourceVersion !== undefined);
  try {
    await sendTo(client, address, {
      method: "DELETE",
      ...locate(address, "delete"),
      body: { type: JSON_TYPE, text },
      nonIdempotent,
      signal,
      onEvent,
    });
    return true;
  } catch (error) {
    if (isLongshoreError(error, "KUBE_NOT_FOUND")) return false;
    throw error;
  }
}
