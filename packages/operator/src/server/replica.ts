// The life of one replica: it serves its endpoints, waits for the Lease, leads, and shuts down.
import { abortable, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { linkAbort, onAbort } from "@longshore/core/internal";
import { acquireLease, type Lease } from "@longshore/kube";
import { retry, waitUntil } from "@longshore/waiter";
import { startTimer } from "@longshore/waiter/internal";
import {
  type Election,
  type Environment,
  leaderLease,
  type OperatorOptions,
  warn,
} from "../config/options.js";
import { type ControllerConfig, startController } from "../controller/controller.js";
import { createWatches } from "../controller/watches.js";
import type { WorkQueue } from "../controller/work-queue.js";
import { generateCrd } from "../manifests/crd.js";
import { serveEndpoints } from "./endpoints.js";
import type { Metrics } from "./metrics.js";

/** One process, and the controllers in it. */
export interface ReplicaConfig extends Pick<OperatorOptions, "endpoints" | "shard"> {
  env: Environment;
  election: Election;
  shutdownGrace: number;
  controllers: readonly ControllerConfig[];
}

/** Resolves when `stop` has fired and all runs have ended. Rejects if the Lease is lost. */
export async function runReplica(config: ReplicaConfig, stop: AbortSignal): Promise<void> {
  const { env, election, endpoints, controllers } = config;
  const sizes = controllers.map(({ selection, queue }) => ({
    name: selection.name,
    concurrency: queue.concurrency,
  }));
  const metrics = endpoints && (await import("./metrics.js")).createMetrics(election.name, sizes);
  const server = metrics && (await serveEndpoints(endpoints, metrics, () => !stop.aborted));
  try {
    if (server) {
      const { port } = server;
      env.emit({
        type: "operator.listening",
        subject: election.name,
        message: `Serving health and metrics on port ${port}.`,
        port,
      });
    }
    const lease = await becomeLeader(config, stop);
    metrics?.setLeader();
    await lead(config, lease, metrics, stop).finally(() => lease.release());
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    await closePlugins(config);
    await server?.close();
  }
}

async function becomeLeader({ env, election, shard }: ReplicaConfig, signal: AbortSignal): Promise<Lease> {
  const { cluster, clock, emit } = env;
  const subject = election.name;
  const interval = Math.min(2000, election.duration / 4);
  let knownLeader: string | undefined;

  const lease = await retry(() => acquireLease(cluster, { ...leaderLease(election, shard), signal, clock }), {
    attempts: Infinity,
    // An API server that has just started denies everyone until it has loaded its RBAC rules. A replica that has
    // read the Lease before retries through that, and one that never could lacks the permission.
    retryIf: (error) => knownLeader !== undefined || !isLongshoreError(error) || error.retryable,
    backoff: { initial: interval, max: interval },
    signal,
    clock,
    onRetry({ error }) {
      if (!isLongshoreError(error, "KUBE_LEASE_HELD"))
        return warn(emit, subject, `Cannot acquire the Lease, and will retry: ${messageOf(error)}`);
      const leader = error.details.holder;
      if (leader !== knownLeader)
        emit({ type: "operator.standby", subject, message: `Standing by: ${leader} leads.`, leader });
      knownLeader = leader;
    },
  });
  emit({ type: "operator.leading", subject, message: `${election.holder} is now the leader.` });
  return lease;
}

async function lead(
  config: ReplicaConfig,
  lease: Lease,
  metrics: Metrics | undefined,
  stop: AbortSignal,
): Promise<void> {
  const { env, controllers } = config;
  const subject = config.election.name;
  const leading = linkAbort(stop, lease.lost);
  const { signal } = leading;
  const watches = createWatches(env, signal);
  const queues: WorkQueue[] = [];
  const cancelRuns = (reason: unknown) => queues.forEach((queue) => queue.cancel(reason));
  // Another replica may lead at any moment, so these runs get no grace period.
  const unsubscribe = onAbort(lease.lost, () => cancelRuns(lease.lost.reason));
  try {
    // One controller may watch the kind of another, so all CRDs come first.
    await Promise.all(controllers.map((controller) => ensureKind(controller, signal)));
    const starting = controllers.map((controller) => {
      const own = metrics?.controllers.get(controller.selection.name);
      const { queue, synced } = startController(controller, {
        lease,
        watches,
        metrics: own,
        signal,
        fail: leading.abort,
      });
      own?.observe(queue);
      queues.push(queue);
      return synced;
    });
    await Promise.all(starting);
    const kinds = controllers.map(({ selection }) => selection.kind.kind).join(", ");
    env.emit({ type: "operator.started", subject, message: `Serving ${kinds}.` });
    await abortable(new Promise(() => undefined), signal);
  } finally {
    leading.abort("the operator is stopping");
    leading.release();
    env.emit({ type: "operator.stopping", subject, message: `Stopping: ${messageOf(signal.reason)}` });
    const cancelTimer = startTimer(env.clock, config.shutdownGrace, () =>
      cancelRuns("the operator is stopping"),
    );
    await Promise.all(queues.map((queue) => queue.drain()));
    cancelTimer();
    unsubscribe();
  }
}

async function ensureKind(
  { env, selection, installCrd }: ControllerConfig,
  signal: AbortSignal,
): Promise<void> {
  const { cluster, clock } = env;
  const { kind, finalizer } = selection;
  const subject = `${kind.kind} of ${kind.apiVersion}`;
  if (installCrd) {
    await cluster.apply(generateCrd(kind), { fieldManager: finalizer, force: true, signal });
    await waitUntil(() => cluster.discover(kind, { signal }), {
      subject: `the CRD for ${subject}`,
      interval: 100,
      signal,
      clock,
    });
  } else if (!(await cluster.discover(kind, { signal }))) {
    const message = `The cluster does not serve ${subject}. Apply the operator's crd(), or set \`installCrd\`.`;
    throw new LongshoreError("KUBE_UNKNOWN_KIND", message, { subject });
  }
}

async function closePlugins({ env, election, controllers }: ReplicaConfig): Promise<void> {
  for (const plugin of new Set(controllers.flatMap(({ program }) => program.plugins))) {
    try {
      await plugin.close?.();
    } catch (error) {
      warn(env.emit, election.name, `The plugin ${plugin.name} did not close: ${messageOf(error)}`);
    }
  }
}
