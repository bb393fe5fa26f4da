import {
  type Duration,
  is,
  isLongshoreError,
  type LockedState,
  LongshoreError,
  messageOf,
  type StateStore,
} from "@longshore/core";
import { ignoreCodes, onAbort, sha256, stateLocked } from "@longshore/core/internal";
import type { Clock } from "@longshore/waiter";
import type { Cluster } from "../cluster.js";
import { retryUncertain } from "../http/errors.js";
import { acquireLease, type Lease, leaseDurationValidator } from "../lease/lease.js";
import { openSecretMap, type SecretMap } from "./secret-map.js";

/** Where {@link secretState} keeps state. */
export interface SecretStateOptions {
  cluster: Cluster;
  /** Default: the cluster's default namespace. */
  namespace?: string;
  /** Creates the namespace when a run finds it missing. It is never deleted. Default: false. */
  createNamespace?: boolean;
  /** Put on every Secret and Lease. */
  labels?: Record<string, string>;
  /** How long a lock outlives a holder that has stopped renewing it. Default: 30 s. */
  leaseDuration?: Duration;
  /** A lease that the caller holds over all stacks, such as a leader's. Then no Lease is taken for each run. */
  lease?: Lease;
  clock?: Clock;
}

const optionsValidator = is.object(
  {
    cluster: is.rule(
      (value) => is.hasMethods(value, "get", "replace"),
      "a cluster from `await connectCluster()`",
    ),
    namespace: is.nonEmptyString,
    createNamespace: is.boolean,
    labels: is.labels,
    leaseDuration: leaseDurationValidator,
    lease: is.rule((value) => is.hasMethods(value, "confirm"), "a lease from `await acquireLease()`"),
    clock: is.clock,
  } satisfies is.Validators<SecretStateOptions>,
  "cluster",
);

/** Keeps each stack's state in Secrets, locked by a Lease. */
export function secretState(options: SecretStateOptions): StateStore {
  is.assert("secretState", options, optionsValidator);
  const { cluster, namespace = cluster.namespace, leaseDuration: duration, clock, lease: shared } = options;
  const labels = { ...options.labels, "longshore.dev/state": "true" };
  const location = (stack: string) => ({ name: secretName(stack), namespace, labels });
  const holders = new Map<string, string>();

  async function inNamespace<T>(write: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    try {
      return await write();
    } catch (error) {
      if (!options.createNamespace || !isLongshoreError(error, "KUBE_NOT_FOUND")) throw error;
    }
    const manifest = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
    await retryUncertain(() => cluster.create(manifest, { signal })).catch(
      ignoreCodes("KUBE_ALREADY_EXISTS"),
    );
    return write();
  }

  async function takeLease(stack: string, holder: string, signal: AbortSignal | undefined): Promise<Lease> {
    const local = holders.get(stack);
    if (local !== undefined) throw stateLocked(stack, local);
    if (shared) {
      holders.set(stack, holder);
      return {
        lost: shared.lost,
        // Asking would double an operator's requests. The head Secret's resourceVersion fences it all the same.
        confirm: () => shared.confirm(),
        release: () => Promise.resolve(void holders.delete(stack)),
      };
    }
    try {
      return await inNamespace(
        () => acquireLease(cluster, { ...location(stack), holder, duration, signal, clock }),
        signal,
      );
    } catch (error) {
      if (!isLongshoreError(error, "KUBE_LEASE_HELD")) throw error;
      throw stateLocked(stack, error.details.holder);
    }
  }

  return {
    read: async (stack, { signal } = {}) =>
      (await openSecretMap(cluster, location(stack), { signal })).entries,
    async lock(stack, { holder, signal }) {
      const lease = await takeLease(stack, holder, signal);
      try {
        const map = await openSecretMap(cluster, location(stack), { signal });
        // With a shared lease, the first write is what finds the namespace missing.
        const write: SecretMap["write"] = (changes, request) =>
          inNamespace(() => map.write(changes, request), request?.signal);
        return lockedState(stack, lease, shared ? { ...map, write } : map);
      } catch (error) {
        await lease.release();
        throw error;
      }
    },
  };
}

function lockedState(stack: string, lease: Lease, map: SecretMap): LockedState {
  const lost = new AbortController();
  const { signal } = lost;
  function lose(cause: unknown): unknown {
    const message = `The lock on stack "${stack}" was lost, so this run can store nothing more. ${messageOf(cause)}`;
    lost.abort(new LongshoreError("STATE_LOCK_LOST", message, { subject: stack, retryable: true, cause }));
    return signal.reason;
  }
  const unsubscribe = onAbort(lease.lost, () => lose(lease.lost.reason));
  let released = false;

  return {
    entries: map.entries,
    lost: signal,
    async write(changes) {
      if (released) throw lose("It was released.");
      try {
        await lease.confirm({ askServer: true });
        await map.write(changes, { signal });
      } catch (error) {
        throw isLongshoreError(error, "KUBE_LEASE_LOST") || isLongshoreError(error, "KUBE_CONFLICT")
          ? lose(error)
          : error;
      }
    },
    async release() {
      if (released) return;
      released = true;
      unsubscribe();
      try {
        if (!signal.aborted) await map.dropIfEmpty();
      } finally {
        await lease.release();
      }
    },
  };
}

/** A stack's name is kept where it is a DNS label. Otherwise a hash tells apart names that read alike. */
function secretName(stack: string): string {
  const slug = stack
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter(Boolean)
    .join("-")
    .slice(0, 120)
    .replace(/-$/, "");
  if (slug === stack && slug !== "") return `longshore.state.${slug}`;
  return `longshore.state.${slug || "stack"}.h${sha256(stack).slice(0, 16)}`;
}
