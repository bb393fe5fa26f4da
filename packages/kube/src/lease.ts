import {
  type Duration,
  formatDuration,
  is,
  isLongshoreError,
  LongshoreError,
  messageOf,
  parseDuration,
} from "@longshore/core";
import { linkAbort, throwIfAborted } from "@longshore/core/internal";
import { type Clock, createDeadline, systemClock } from "@longshore/waiter";
import type { Cluster, LiveObject } from "./cluster.js";
import { type Claim, claimOn, isOurs, isVacant, leaseRef, readHolder } from "./lease-claim.js";

/** Which Lease to take, and in whose name. */
export interface LeaseOptions {
  name: string;
  /** Default: the cluster's default namespace. */
  namespace?: string;
  /** Who is asking. Others who are refused see it. */
  holder: string;
  /** How long the lease outlives a holder that has gone silent. Default: 30 s; at least 1 s. */
  duration?: Duration;
  labels?: Record<string, string>;
  /** Cancels the taking. It does not end a lease that is held. */
  signal?: AbortSignal;
  clock?: Clock;
}

/** A Lease that is held, and that renews itself until it is released. */
export interface Lease {
  /** Fires with `KUBE_LEASE_LOST` when another has taken it, or before another could because renewals fail. */
  readonly lost: AbortSignal;
  /** Throws `KUBE_LEASE_LOST` unless the lease is still ours. `askServer` looks, and does not only go by the time. */
  confirm(options?: { askServer?: boolean }): Promise<void>;
  /** Stops renewing and removes the Lease. It never rejects: a Lease that cannot be removed expires. */
  release(): Promise<void>;
}

/** The share of its duration for which a holder trusts a renewal. The rest is its time to stop. */
const TRUSTED_SHARE = 0.8;
const RELEASE_TIMEOUT = 5000;
/** A server may be this slow and still be well. */
const LEAST_PATIENCE = 5000;

export const leaseDurationShape = is.refined(is.duration, (given: Duration) => {
  const duration = parseDuration(given);
  return (duration < 1000 || duration > 2 ** 31) && "expected from 1 second to 24 days";
});

const optionsShape = is.object(
  {
    name: is.nonEmptyString,
    namespace: is.nonEmptyString,
    holder: is.nonEmptyString,
    duration: leaseDurationShape,
    labels: is.labels,
    signal: is.signal,
    clock: is.clock,
  } satisfies is.Validators<LeaseOptions>,
  "name",
  "holder",
);

/**
 * Takes a Lease, or rejects with `KUBE_LEASE_HELD` and the `holder` in `details`. The Lease of a holder that
 * has gone silent is taken once it expires, and that of a dead process on this machine at once.
 */
export async function acquireLease(cluster: Cluster, options: LeaseOptions): Promise<Lease> {
  is.assert("acquireLease", options, optionsShape);
  const { name, namespace = cluster.namespace, holder, labels, signal, clock = systemClock } = options;
  const duration = parseDuration(options.duration ?? "30s");
  const claim: Claim = { name, namespace, holder, labels, duration, token: crypto.randomUUID() };

  // Each further round means that another process changed the Lease between two of our requests.
  for (let round = 1; ; round++) {
    const since = clock.now();
    try {
      const taken = await take(cluster, claim, signal);
      if (taken) return hold(cluster, claim, taken, since, clock);
    } catch (error) {
      if (round >= 5 || !isLongshoreError(error, "KUBE_CONFLICT")) throw error;
    }
  }
}

async function take(
  cluster: Cluster,
  claim: Claim,
  signal: AbortSignal | undefined,
): Promise<LiveObject | undefined> {
  try {
    return await cluster.create(claimOn(claim), { signal });
  } catch (error) {
    if (!isLongshoreError(error, "KUBE_ALREADY_EXISTS")) throw error;
  }
  const live = await cluster.get(leaseRef(claim), { signal });
  if (!live || isOurs(live, claim)) return live;
  if (await isVacant(cluster, live, signal)) return cluster.replace(claimOn(claim, live), { signal });

  const { holder, duration } = readHolder(live);
  const subject = `Lease ${claim.namespace}/${claim.name}`;
  throw new LongshoreError(
    "KUBE_LEASE_HELD",
    `${subject} is held by ${holder}. Try again when it has finished; if it has died, the lease expires within ${formatDuration(duration)}.`,
    { subject, retryable: true, details: { holder } },
  );
}

function hold(cluster: Cluster, claim: Claim, taken: LiveObject, since: number, clock: Clock): Lease {
  const ref = leaseRef(claim);
  const subject = `Lease ${claim.namespace}/${claim.name}`;
  const lost = new AbortController();
  const holding = linkAbort(lost.signal);
  const { signal } = holding;
  let live = taken;
  let trustedUntil = since + claim.duration * TRUSTED_SHARE;
  let lastFailure: unknown;

  function lose(why: string, cause?: unknown): void {
    const message = `${subject} was lost: ${why}. The work that it guarded has stopped; run it again.`;
    lost.abort(new LongshoreError("KUBE_LEASE_LOST", message, { subject, retryable: true, cause }));
  }

  function checkTime(): void {
    if (clock.now() < trustedUntil) return;
    lose(`it could not be renewed in time${lastFailure ? ` (${messageOf(lastFailure)})` : ""}`, lastFailure);
  }

  async function look(lookSignal: AbortSignal): Promise<void> {
    const seen = await cluster.get(ref, { signal: lookSignal });
    if (seen && isOurs(seen, claim)) live = seen;
    else lose(seen ? `${readHolder(seen).holder} took it` : "it was deleted");
  }

  /** A request that hangs on a dead connection must leave time for another. */
  async function inTime<T>(request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const deadline = createDeadline(Math.max(claim.duration / 4, LEAST_PATIENCE), { subject, signal, clock });
    return request(deadline.signal).finally(() => deadline.close());
  }

  async function renew(): Promise<void> {
    const started = clock.now();
    try {
      live = await inTime((signal) => cluster.replace(claimOn(claim, live), { signal }));
      trustedUntil = started + claim.duration * TRUSTED_SHARE;
      lastFailure = undefined;
    } catch (error) {
      lastFailure = error;
      await inTime(look).catch(() => undefined);
    }
  }

  async function keepRenewing(): Promise<void> {
    for (;;) {
      await clock.sleep(claim.duration / (lastFailure ? 20 : 4), { signal });
      await renew();
    }
  }

  async function watchTime(): Promise<void> {
    for (;;) {
      await clock.sleep(Math.max(0, trustedUntil - clock.now()), { signal });
      checkTime();
    }
  }

  async function remove(removeSignal: AbortSignal): Promise<void> {
    const { uid, resourceVersion } = live.metadata;
    await cluster.delete(ref, { preconditions: { uid, resourceVersion }, signal: removeSignal });
  }

  // Both end by rejecting, when the lease is released or lost.
  const running = Promise.allSettled([keepRenewing(), watchTime()]);

  return {
    lost: lost.signal,
    async confirm({ askServer = false } = {}) {
      if (askServer && !signal.aborted) await look(signal);
      // After a pause of the process, this can run before the timer that would notice.
      checkTime();
      throwIfAborted(signal);
    },
    async release() {
      if (signal.aborted) return;
      holding.abort(new LongshoreError("KUBE_LEASE_LOST", `${subject} was released.`, { subject }));
      await running;
      const limit = AbortSignal.timeout(RELEASE_TIMEOUT);
      await remove(limit)
        .catch(async () => {
          // A renewal that was cut short may have landed all the same.
          const seen = await cluster.get(ref, { signal: limit });
          if (!seen || !isOurs(seen, claim)) return;
          live = seen;
          await remove(limit);
        })
        .catch(() => undefined);
    },
  };
}
