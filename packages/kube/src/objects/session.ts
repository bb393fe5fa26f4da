import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { KindRef, RequestOptions } from "../cluster.js";
import type { Discovery } from "../discovery.js";
import type { Api } from "../http/api.js";
import type { Call } from "../http/call.js";
import type { Reply } from "../http/exchange.js";
import { detailsOf } from "../http/failures.js";
import type { Address } from "./address.js";

/** What calls on objects need of a connection. */
export interface Session {
  api: Api;
  discovery: Discovery;
  /** For objects that name none. */
  namespace: string;
}

/** The address of one object. A missing name is kept as an empty one, which `locate` refuses. */
export async function addressOf(
  session: Session,
  ref: KindRef & { namespace?: string; name?: string; metadata?: { namespace?: string } },
  options: RequestOptions,
): Promise<Address> {
  is.assert("a reference", ref, is.rule(isRecord, "an object with apiVersion, kind and name"));
  // `{ ...object, name }` must not reach its namesake in the default namespace.
  const { apiVersion, kind, name = "", namespace = ref.metadata?.namespace ?? "" } = ref;
  const resource = await session.discovery.require({ apiVersion, kind }, options);
  return { resource, name, namespace: resource.namespaced ? namespace || session.namespace : undefined };
}

/** Sends a call, and tells a kind that has been removed from an object that is not there. */
export async function sendTo(session: Session, { resource }: Address, call: Call): Promise<Reply> {
  try {
    return await session.api.send(call);
  } catch (error) {
    if (
      detailsOf(error).status === 404 &&
      /HTTP 404|could not find the requested resource/.test((error as Error).message)
    ) {
      session.discovery.forget(resource.apiVersion);
      await session.discovery.require(resource, call);
    }
    throw error;
  }
}
