import { isLongshoreError, messageOf } from "@longshore/core";
import { describeObject, type LiveObject, refOf } from "@longshore/kube";
import { fingerprint } from "../config/metadata.js";
import type { Environment } from "../config/options.js";
import { EVENTS_NAMESPACE } from "../manifests/rbac.js";

const EVENT = { apiVersion: "v1", kind: "Event" };
const MAX_MESSAGE = 1024;

/** Records a Kubernetes Event on an object. A repeat raises the count of the first. It is best effort, and never rejects. */
export async function recordEvent(
  { cluster, clock, emit }: Environment,
  { component, holder }: { component: string; holder: string },
  object: LiveObject,
  { type, reason, message }: { type: "Normal" | "Warning"; reason: string; message: string },
  signal: AbortSignal,
): Promise<void> {
  const { uid, generation, namespace = EVENTS_NAMESPACE } = object.metadata;
  const name = `longshore.${fingerprint([component, uid, generation, reason]).slice(0, 32)}`;
  const latest = {
    message: message.slice(0, MAX_MESSAGE),
    lastTimestamp: new Date(clock.now()).toISOString(),
  };
  const first = {
    ...EVENT,
    metadata: { name, namespace },
    involvedObject: { ...refOf(object), uid },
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
    const subject = describeObject(refOf(object));
    emit({
      type: "operator.warning",
      level: "debug",
      subject,
      message: `No Event was recorded on ${subject}: ${messageOf(error)}`,
    });
  }
}
