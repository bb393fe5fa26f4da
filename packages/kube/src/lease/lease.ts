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
import type { Cluster, LiveObject } from "../cluster.js";
import { detailsOf, retryUncertain } from "../http/errors.js";
import { describeObject } from "../objects/identity.js";
import { type Candidate, createCandidate, isOurs, isVacant, leaseFor, readHolder, retire } from "./record.js";

/** Which Lease to take, and in whose name. */
export interface LeaseOptions {
  name: string;
  /** Default: the cluster's default namespace. */
  namespace?: string;
  /** Who is asking. Others who are refused see it. */
  holder: string;
  /** How long the lease outlives a holder that has stopped renewing it. Default: 30 s; at least 1 s. */
  duration?: Duration;
  labels?: Record<string, string>;
  /** Cancels the acquisition. It does not end a lease that is held. */
  signal?: AbortSignal;
  clock?: Clock;
}

/** A Lease that is held, and that renews itself until it is released. */
export interface Lease {
  /** Fires with `KUBE_LEASE_LOST` when another has taken it, or before another could because renewals fail. */
  readonly lost: AbortSignal;
  /** Throws `KUBE_LEASE_LOST` unless the lease is still ours. With `askServer` it also reads the Lease. */
  confirm(options?: { askServer?: boolean }): Promise<void>;
  /** Stops renewing and removes the Lease. It never rejects: a Lease that cannot be removed expires. */
  release(): Promise<void>;
}

/** The renew deadline, as a share of the duration. The rest is the holder's time to stop. */
const RENEW_DEADLINE = 0.8;
/** A Lease that is left behind locks others out until it expires, so a slow server is worth waiting for. */
const RELEASE_TIMEOUT = 15_000;
/** A healthy server may take this long over a request. */
const MIN_REQUEST_TIMEOUT = 5000;
const MAX_CONFLICTS = 5;

export const leaseDurationValidator = is.refined(is.duration, (given: Duration) => {
  const duration = parseDuration(given);
  return (duration < 1000 || duration > 2 ** 31) && "expected from 1 second to 24 days";
});

const optionsValidator = is.object(
  {
    name: is.nonEmptyString,
    namespace: is.nonEmptyString,
    holder: is.nonEmptyString,
    duration: leaseDurationValidator,
    labels: is.labels,
    signal: is.signal,
    clock: is.clock,
  } satisfies is.Validators<LeaseOptions>,
  "name",
  "holder",
);

/**
 * Acquires a Lease, or rejects with `KUBE_LEASE_HELD` and the `holder` in `details`. The Lease of a holder that
 * has stopped renewing is taken once it expires, and that of a dead process on this machine at once.
 */
export async function acquireLease(cluster: Cluster, options: LeaseOptions): Promise<Lease> {
  is.assert("acquireLease", options, optionsValidator);
  const { name, namespace = cluster.namespace, holder, labels, signal, clock = systemClock } = options;
  throwIfAborted(signal);
  const duration = parseDuration(options.duration ?? "30s");
  const candidate = createCandidate({ name, namespace, holder, labels, duration });
  let uncertain = false as boolean;

  async function attempt(): Promise<Lease | undefined> {
    const started = clock.now();
    try {
      const live = await tryAcquire(cluster, candidate, signal);
      return live && hold(cluster, candidate, live, started, clock);
    } catch (error) {
      uncertain ||= Boolean(detailsOf(error).uncertain ?? signal?.aborted);
      throw error;
    }
  }

  // Each further round means that another process changed the Lease between two of our requests.
  for (let round = 1; ; round++) {
    try {
      const lease = await retryUncertain(attempt);
      if (lease) return lease;
    } catch (error) {
      if (round < MAX_CONFLICTS && isLongshoreError(error, "KUBE_CONFLICT")) continue;
      if (uncertain) await deleteIfOurs(cluster, candidate);
      retire(candidate);
      throw error;
    }
  }
}

/** Undefined if the Lease was deleted in between. Safe to repeat: it recognises its own earlier write. */
async function tryAcquire(
  cluster: Cluster,
  candidate: Candidate,
  signal: AbortSignal | undefined,
): Promise<LiveObject | undefined> {
  try {
    return await cluster.create(leaseFor(candidate), { signal });
  } catch (error) {
    if (!isLongshoreError(error, "KUBE_ALREADY_EXISTS")) throw error;
  }
  const live = await cluster.get(candidate.ref, { signal });
  if (!live) return undefined;
  // Our own is renewed, since nothing says how long ago that write was stored.
  if (isOurs(live, candidate) || (await isVacant(cluster, live, signal)))
    return cluster.replace(leaseFor(candidate, live), { signal });

  const { holder, duration } = readHolder(live);
  const subject = describeObject(candidate.ref);
  throw new LongshoreError(
    "KUBE_LEASE_HELD",
    `${subject} is held by ${holder}. Try again when it has finished; if it has died, the lease expires within ${formatDuration(duration)}.`,
    { subject, retryable: true, details: { holder } },
  );
}

/** Never rejects. After a conflict or a lost response, it reads the Lease back to see whose it is. */
async function deleteIfOurs(cluster: Cluster, candidate: Candidate, lastSeen?: LiveObject): Promise<void> {
  const signal = AbortSignal.timeout(RELEASE_TIMEOUT);
  for (let round = 0; round < MAX_CONFLICTS; round++) {
    try {
      const live = round === 0 && lastSeen ? lastSeen : await cluster.get(candidate.ref, { signal });
      if (!live || !isOurs(live, candidate)) return;
      const { uid, resourceVersion } = live.metadata;
      await cluster.delete(candidate.ref, { preconditions: { uid, resourceVersion }, signal });
      return;
    } catch (error) {
      if (!isLongshoreError(error, "KUBE_CONFLICT") && !detailsOf(error).uncertain) return;
    }
  }
}

function hold(
  cluster: Cluster,
  candidate: Candidate,
  acquired: LiveObject,
  since: number,
  clock: Clock,
): Lease {
  const { ref, duration } = candidate;
  const subject = describeObject(ref);
  const lost = new AbortController();
  const holding = linkAbort(lost.signal);
  const { signal } = holding;
  let live = acquired;
  let renewDeadline = since + duration * RENEW_DEADLINE;
  let lastFailure: unknown;
  let releasing: Promise<void> | undefined;

  function lose(why: string, cause?: unknown): void {
    const message = `${subject} was lost: ${why}. The work that it guarded has stopped; run it again.`;
    lost.abort(new LongshoreError("KUBE_LEASE_LOST", message, { subject, retryable: true, cause }));
  }

  function checkDeadline(): void {
    if (clock.now() < renewDeadline) return;
    lose(`it could not be renewed in time${lastFailure ? ` (${messageOf(lastFailure)})` : ""}`, lastFailure);
  }

  async function readBack(signal: AbortSignal): Promise<void> {
    const seen = await cluster.get(ref, { signal });
    if (seen && isOurs(seen, candidate)) live = seen;
    else lose(seen ? `${readHolder(seen).holder} took it` : "it was deleted");
  }

  /** A request that hangs on a dead connection must leave time for another. */
  async function withTimeout<T>(request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const deadline = createDeadline(Math.max(duration / 4, MIN_REQUEST_TIMEOUT), { subject, signal, clock });
    return request(deadline.signal).finally(() => deadline.close());
  }

  async function renew(): Promise<void> {
    const started = clock.now();
    const renewal = leaseFor(candidate, live);
    try {
      live = await withTimeout((signal) => cluster.replace(renewal, { signal }));
    } catch (error) {
      lastFailure = error;
      await withTimeout(readBack).catch(() => undefined);
      // If only the response was lost, the renewal counts.
      if (readHolder(live).renewTime !== readHolder(renewal).renewTime) return;
    }
    renewDeadline = started + duration * RENEW_DEADLINE;
    lastFailure = undefined;
  }

  async function keepRenewing(): Promise<void> {
    for (;;) {
      await clock.sleep(duration / (lastFailure ? 20 : 4), { signal });
      await renew();
    }
  }

  async function watchDeadline(): Promise<void> {
    for (;;) {
      await clock.sleep(Math.max(0, renewDeadline - clock.now()), { signal });
      checkDeadline();
    }
  }

  // Both end by rejecting, when the lease is released or lost.
  const running = Promise.allSettled([keepRenewing(), watchDeadline()]);

  async function release(): Promise<void> {
    if (!signal.aborted) {
      holding.abort(new LongshoreError("KUBE_LEASE_LOST", `${subject} was released.`, { subject }));
      await running;
      await deleteIfOurs(cluster, candidate, live);
    }
    retire(candidate);
  }

  return {
    lost: lost.signal,
    async confirm({ askServer = false } = {}) {
      if (askServer && !signal.aborted) await readBack(signal);
      // After a pause of the process, this can run before the timer that would notice.
      checkDeadline();
      throwIfAborted(signal);
    },
    release: () => (releasing ??= release()),
  };
}
