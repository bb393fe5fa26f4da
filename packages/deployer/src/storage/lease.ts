import { type Duration, isLongshoreError, LongshoreError } from "@longshore/core";
import { ignoreCodes, linkAbort, onAbort } from "@longshore/core/internal";
import { acquireLease, type Lease, type LiveObject } from "@longshore/kube";
import { waitUntil } from "@longshore/waiter";
import { RECORD_LABEL } from "../helm/ownership.js";
import type { ObjectContext } from "../objects/context.js";
import type { ReleaseId } from "./record.js";

/** An annotation on the Lease that asks its holder to stop. A new holder starts without it. */
const ABORT = "longshore.dev/abort";
/** Most runs are over before this, and never need the watch. */
const WATCH_DELAY = 500;
const PREEMPT_INTERVAL = 100;
/** How long a write to the record may continue after the run was stopped. */
const GRACE_PERIOD = 15_000;

/** Who takes a release's Lease. */
export interface LockOptions {
  holder: string;
  leaseDuration?: Duration;
  /** Called if the Lease is lost, or if another process asks the run to abort. */
  stop: (reason: LongshoreError) => void;
}

/** A release's Lease, while it is held. */
export interface ReleaseLock {
  readonly lost: AbortSignal;
  /** Whether another run had to be aborted first. */
  readonly preempted: boolean;
  release(): Promise<void>;
}

type LeaseContext = Pick<ObjectContext, "cluster" | "clock" | "signal">;

const leaseRef = ({ name, namespace }: ReleaseId) => ({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  namespace,
  name: `longshore.release.${name}`,
});

/** Takes the release's Lease. Undefined if its namespace is missing or terminating. Throws `RELEASE_LOCKED`. */
export async function lockRelease(
  context: LeaseContext,
  release: ReleaseId,
  { holder, leaseDuration: duration, stop }: LockOptions,
  preempt: boolean,
): Promise<ReleaseLock | undefined> {
  const { cluster, clock, signal } = context;
  const ref = leaseRef(release);
  const { name, namespace } = ref;
  const labels = { [RECORD_LABEL]: release.name };
  let preempted = false;

  async function attempt(): Promise<Lease | "held" | "no namespace"> {
    try {
      return await acquireLease(cluster, { name, namespace, holder, duration, labels, signal, clock });
    } catch (error) {
      if (isLongshoreError(error, "KUBE_NOT_FOUND") || isTerminating(error)) return "no namespace";
      if (!isLongshoreError(error, "KUBE_LEASE_HELD")) throw error;
      const advice = "To stop that run, use abort. The lock of a run that died expires by itself.";
      if (!preempt) throw lockedError(release, error.details.holder, advice);
      await cluster
        .patch(ref, { metadata: { annotations: { [ABORT]: holder } } }, { signal })
        .catch(ignoreCodes("KUBE_NOT_FOUND"));
      preempted = true;
      return "held";
    }
  }

  let outcome;
  while ((outcome = await attempt()) === "held") await clock.sleep(PREEMPT_INTERVAL, { signal });
  if (outcome === "no namespace") return undefined;

  const lease = outcome;
  const held = linkAbort();
  const unsubscribe = onAbort(lease.lost, () => stop(lease.lost.reason as LongshoreError));
  const watching = awaitAbortRequest({ cluster, clock, signal: held.signal }, release).then(
    (by) => by !== undefined && stop(abortedError(release, by)),
    // Only releasing the lock makes it reject.
    () => undefined,
  );
  return {
    lost: lease.lost,
    preempted,
    async release() {
      unsubscribe();
      held.abort(unlocked);
      await watching;
      await lease.release();
    },
  };
}

const unlocked = /* @__PURE__ */ new LongshoreError("ABORTED", "The release was unlocked.");

const isTerminating = (error: unknown) =>
  isLongshoreError(error, "KUBE_FORBIDDEN") &&
  error.details.causes.some(({ reason }) => reason === "NamespaceTerminating");

/** Resolves to the name of whoever asks the holder to abort. */
async function awaitAbortRequest(
  { cluster, clock, signal }: LeaseContext,
  release: ReleaseId,
): Promise<string | undefined> {
  const { name, ...scope } = leaseRef(release);
  const requester = (lease: LiveObject | undefined) => lease?.metadata.annotations?.[ABORT];
  await clock.sleep(WATCH_DELAY, { signal });
  try {
    for await (const event of cluster.watch({ ...scope, fields: { "metadata.name": name } }, { signal }))
      if (event.type !== "synced" && requester(event.object)) return requester(event.object);
    return undefined;
  } catch {
    // The caller may have permission to get Leases, but not to watch them.
    const poll = async () => requester(await cluster.get(leaseRef(release), { signal }));
    return (await waitUntil(poll, { interval: "1s", timeout: Infinity, retryIf: () => true, signal, clock }))
      .value;
  }
}

/** Runs a task whose signal fires only some time after `ended`, since a cancelled write has an unknown outcome. */
export async function withGracePeriod<T>(
  ended: AbortSignal,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { signal, abort } = linkAbort();
  let timer: NodeJS.Timeout | undefined;
  const unsubscribe = onAbort(ended, () => (timer = setTimeout(() => abort(ended.reason), GRACE_PERIOD)));
  try {
    return await task(signal);
  } finally {
    unsubscribe();
    clearTimeout(timer);
  }
}

export function abortedError({ subject }: ReleaseId, by: string): LongshoreError {
  const message = `The run of ${subject} was aborted by ${by}. Run it again to continue from where it stopped.`;
  return new LongshoreError("RELEASE_ABORTED", message, { subject, details: { by } });
}

export function lockedError({ subject }: ReleaseId, holder: string, advice: string): LongshoreError {
  const message = `The ${subject} is locked by ${holder}. Retry when that run has finished. ${advice}`;
  return new LongshoreError("RELEASE_LOCKED", message, { subject, retryable: true, details: { holder } });
}
