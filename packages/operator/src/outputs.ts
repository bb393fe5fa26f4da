import { is, LongshoreError } from "@longshore/core";
import type { KindRef, LiveObject, ObjectRef } from "@longshore/kube";
import { describe, type ObjectKey, splitApiVersion } from "./kind.js";
import type { Settings } from "./settings.js";
import { stackOf } from "./stacks.js";
import { statusOf } from "./status.js";

export const isServedKind = ({ kind }: Settings, other: KindRef): boolean =>
  other.kind === kind.kind &&
  splitApiVersion(other.apiVersion).group === splitApiVersion(kind.apiVersion).group;

const sourceShape = is.object(
  {
    name: is.nonEmptyString,
    namespace: is.nonEmptyString,
    apiVersion: is.nonEmptyString,
    kind: is.nonEmptyString,
  },
  "name",
);

/** The object that `reader`'s program names. What it leaves out, or undefined, is as for the reader. */
export function sourceOf(given: ObjectKey & Partial<KindRef>, reader: LiveObject): ObjectRef {
  is.assert("outputsOf", given, sourceShape);
  const {
    apiVersion = reader.apiVersion,
    kind = reader.kind,
    namespace = reader.metadata.namespace,
    name,
  } = given;
  return { apiVersion, kind, namespace, name };
}

/** The reference without its namespace, if its kind has none. */
export async function normalize(
  { cluster }: Settings,
  ref: ObjectRef,
  signal?: AbortSignal,
): Promise<ObjectRef> {
  const resource = await cluster.discover(ref, { signal });
  return {
    ...ref,
    namespace: resource?.namespaced === false ? undefined : (ref.namespace ?? cluster.namespace),
  };
}

/** An object's outputs: from its state if it is one of ours, secrets and all, and else from its status. */
export async function readOutputs(settings: Settings, ref: ObjectRef, signal: AbortSignal): Promise<unknown> {
  if (isServedKind(settings, ref)) return stackOf(settings, ref).outputs({ signal });
  const object = await settings.cluster.get(ref, { signal });
  return object && statusOf(object).outputs;
}

/** Going on without them would look like a program that no longer declares its resources, and delete those. */
export function required(outputs: unknown, ref: ObjectRef): unknown {
  if (outputs !== undefined) return outputs;
  const subject = describe(ref, ref);
  const message = `Waiting for the outputs of ${subject}: it does not exist, has not succeeded yet, or returns nothing.`;
  throw new LongshoreError("OPERATOR_NO_OUTPUTS", message, { subject, retryable: true });
}
