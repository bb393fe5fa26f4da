import { isLongshoreError, messageOf } from "@longshore/core";
import type { LiveObject } from "@longshore/kube";
import { describe, refOf } from "./kind.js";
import { fingerprint } from "./revision.js";
import type { Settings } from "./settings.js";

const EVENT = { apiVersion: "v1", kind: "Event" };
const MAX_MESSAGE = 1024;
/** The API takes the Events of a cluster-scoped object only here. */
export const CLUSTER_EVENTS_NAMESPACE = "default";

/** Records a Kubernetes Event on an object. A repeat raises the count of the first. It never rejects: Events are a courtesy. */
export async function recordEvent(
  { cluster, name: component, holder, clock, emit }: Settings,
  object: LiveObject,
  { type, reason, message }: { type: "Normal" | "Warning"; reason: string; message: string },
  signal: AbortSignal,
): Promise<void> {
  const { uid, generation, namespace = CLUSTER_EVENTS_NAMESPACE } = object.metadata;
  const name = `longshore.${fingerprint([component, uid, generation, reason]).slice(0, 32)}`;
  const latest = {
    message: message.slice(0, MAX_MESSAGE),
    lastTimestamp: new Date(clock.now()).toISOString(),
  };
  const first = {
    ...EVENT,
    metadata: { name, namespace },
    involvedObject: { ...refOf(object, object.metadata), uid },
    source: { component },
    reportingComponent: component,
    reportingInstance: holder,
    firstTimestamp: latest.lastTimestamp,
    count: 1,
    type,
    reason,
    ...latest,
  };

  try {
    await cluster.create(first, { signal }).catch(async (error: unknown) => {
      if (!isLongshoreError(error, "KUBE_ALREADY_EXISTS")) throw error;
      const ref = { ...EVENT, name, namespace };
      const count = Number((await cluster.get(ref, { signal }))?.count) + 1;
      await cluster.patch(ref, { ...latest, count }, { signal });
    });
  } catch (error) {
    const subject = describe(object, object.metadata);
    emit({
      type: "operator.warning",
      level: "debug",
      subject,
      message: `No Event was recorded on ${subject}: ${messageOf(error)}`,
    });
  }
}
