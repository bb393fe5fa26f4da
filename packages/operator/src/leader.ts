import { isLongshoreError, messageOf } from "@longshore/core";
import { acquireLease, type Lease } from "@longshore/kube";
import { retry } from "@longshore/waiter";
import type { Settings } from "./settings.js";

/** Waits until this replica holds the operator's Lease. */
export async function becomeLeader(settings: Settings, signal: AbortSignal): Promise<Lease> {
  const { cluster, name, stateNamespace: namespace, holder, leaseDuration: duration, clock, emit } = settings;
  const pause = Math.min(2000, duration / 4);
  let reported: unknown;

  const lease = await retry(
    () =>
      acquireLease(cluster, { name: `longshore.leader.${name}`, namespace, holder, duration, signal, clock }),
    {
      attempts: Infinity,
      // An API server that has just started refuses everyone until it has read its roles. A replica that has
      // been heard before waits that out, and one that never was has the wrong rights.
      retryIf: (error) => reported !== undefined || !isLongshoreError(error) || error.retryable,
      backoff: { initial: pause, max: pause },
      signal,
      clock,
      onRetry({ error }) {
        if (!isLongshoreError(error, "KUBE_LEASE_HELD")) {
          const message = `Cannot ask for the Lease, and will try again: ${messageOf(error)}`;
          emit({ type: "operator.warning", level: "warning", subject: name, message });
          return;
        }
        const leader = (error.details as { holder: string }).holder;
        if (leader !== reported)
          emit({ type: "operator.standby", subject: name, message: `Standing by: ${leader} leads.`, leader });
        reported = leader;
      },
    },
  );
  emit({ type: "operator.leading", subject: name, message: `${holder} is now the leader.` });
  return lease;
}
