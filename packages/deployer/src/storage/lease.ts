import { isLongshoreError, LongshoreError } from "@longshore/core";
import { ignoreCodes, linkAbort, onAbort } from "@longshore/core/internal";
import { acquireLease, type KubeErrorDetails, type Lease, type LiveObject } from "@longshore/kube";
import { waitUntil } from "@longshore/waiter";
import type { Run } from "../actions/run.js";
import { withGrace } from "./grace.js";
import { RECORD_LABEL } from "./record.js";

/** Put on the Lease to ask its holder to stop. A new holder starts without it. */
const ABORT = "longshore.dev/abort";
/** Most runs are over before this, and never need the watch. */
const LISTEN_AFTER = 500;
const PREEMPT_POLL = 100;

const leaseRef = ({ name, namespace }: Run) => ({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  namespace,
  name: `longshore.release.${name}`,
});

/** The right to change a release. The run stops if it is lost, or if another process asks for that. */
export interface Lock {
  readonly lost: AbortSignal;
  /** Whether a live run had to be stopped first. */
  readonly preempted: boolean;
  release(): Promise<void>;
}

export function abortedError({ subject }: Run, by: string): LongshoreError {
  const message = `The run of ${subject} was aborted by ${by}. Run it again to continue from where it stopped.`;
  return new LongshoreError("RELEASE_ABORTED", message, { subject, details: { by } });
}

/** Takes the release's Lease. Undefined if its namespace does not exist or is being deleted. Throws `RELEASE_LOCKED`. */
export async function lockRelease(run: Run, preempt: boolean): Promise<Lock | undefined> {
  const { cluster, clock, env } = run;
  const ref = leaseRef(run);
  let preempted = false;

  async function attempt(signal: AbortSignal): Promise<{ lease?: Lease } | undefined> {
    const { holder, leaseDuration: duration } = env;
    try {
      const labels = { [RECORD_LABEL]: run.name };
      return {
        lease: await acquireLease(cluster, {
          name: ref.name,
          namespace: ref.namespace,
          holder,
          duration,
          labels,
          signal,
          clock,
        }),
      };
    } catch (error) {
      if (isLongshoreError(error, "KUBE_NOT_FOUND") || isTerminating(error)) return {};
      if (!isLongshoreError(error, "KUBE_LEASE_HELD")) throw error;
      if (!preempt) throw lockedError(run, (error.details as { holder: string }).holder);
      await cluster
        .patch(ref, { metadata: { annotations: { [ABORT]: holder } } }, { signal })
        .catch(ignoreCodes("KUBE_NOT_FOUND"));
      preempted = true;
      return undefined;
    }
  }

  // A request that was cut short could leave a Lease that nobody knows to be theirs.
  let taken: { lease?: Lease } | undefined;
  while (!(taken = await withGrace(run, attempt))) await clock.sleep(PREEMPT_POLL, { signal: run.signal });
  const { lease } = taken;
  if (!lease) return undefined;

  const holding = linkAbort();
  const unsubscribe = onAbort(lease.lost, () => run.stop(lease.lost.reason as LongshoreError));
  const listening = listenForAbort(run, holding.signal);
  return {
    lost: lease.lost,
    preempted,
    async release() {
      unsubscribe();
      holding.abort(released);
      await listening;
      await lease.release();
    },
  };
}

const released = /* @__PURE__ */ new LongshoreError("ABORTED", "The release was unlocked.");

const isTerminating = (error: unknown) =>
  isLongshoreError(error, "KUBE_FORBIDDEN") &&
  (error.details as KubeErrorDetails).causes.some(({ reason }) => reason === "NamespaceTerminating");

async function listenForAbort(run: Run, signal: AbortSignal): Promise<void> {
  const { cluster, clock } = run;
  const { name, ...scope } = leaseRef(run);
  const asker = (lease: LiveObject | undefined) => lease?.metadata.annotations?.[ABORT];

  async function watch(): Promise<string | undefined> {
    for await (const event of cluster.watch({ ...scope, fields: { "metadata.name": name } }, { signal })) {
      if (event.type !== "synced" && asker(event.object)) return asker(event.object);
    }
    return undefined;
  }
  // For a caller who may read Leases, but not watch them.
  const poll = async () =>
    (
      await waitUntil(async () => asker(await cluster.get(leaseRef(run), { signal })), {
        interval: "1s",
        timeout: Infinity,
        retryIf: () => true,
        signal,
        clock,
      })
    ).value;

  // Only the end of the run makes this reject.
  const by = await clock
    .sleep(LISTEN_AFTER, { signal })
    .then(() => watch().catch(poll))
    .catch(() => undefined);
  if (by !== undefined) run.stop(abortedError(run, by));
}

export function lockedError(
  { subject }: Run,
  holder: string,
  advice = "To stop it, use abort. The lock of a run that died expires by itself.",
): LongshoreError {
  const message =
    `Another run has ${subject}: ${holder}. Try again when it has finished. ${advice}`.trimEnd();
  return new LongshoreError("RELEASE_LOCKED", message, { subject, retryable: true, details: { holder } });
}
