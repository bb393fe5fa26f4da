import { abortable, LongshoreError, messageOf } from "@longshore/core";
import { linkAbort, onAbort } from "@longshore/core/internal";
import type { Lease } from "@longshore/kube";
import { waitUntil } from "@longshore/waiter";
import { startController } from "./controller.js";
import { crdOf } from "./crd.js";
import { serveEndpoints } from "./endpoints.js";
import { becomeLeader } from "./leader.js";
import { createMetrics, type Metrics } from "./metrics.js";
import type { Settings } from "./settings.js";
import type { WorkQueue } from "./work-queue.js";

/** An operator's life: it serves its endpoints, waits for the Lease, and leads until `stop` fires or it loses the Lease. */
export async function runOperator(settings: Settings, stop: AbortSignal): Promise<void> {
  const { name, endpoints, emit } = settings;
  const metrics = endpoints && (await createMetrics(name, settings.concurrency));
  const server = metrics && (await serveEndpoints(endpoints, metrics, () => !stop.aborted));
  try {
    if (server)
      emit({
        type: "operator.listening",
        subject: name,
        message: `Serving health and metrics on port ${server.port}.`,
        port: server.port,
      });
    const lease = await becomeLeader(settings, stop);
    metrics?.leading(true);
    await lead(settings, lease, metrics, stop).finally(() => lease.release());
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    await closePlugins(settings);
    await server?.close();
  }
}

async function lead(
  settings: Settings,
  lease: Lease,
  metrics: Metrics | undefined,
  stop: AbortSignal,
): Promise<void> {
  const { name, emit } = settings;
  const term = linkAbort(stop, lease.lost);
  const { signal } = term;
  let queue: WorkQueue | undefined;
  // Another replica may lead at any moment, so these runs get no grace.
  const unsubscribe = onAbort(lease.lost, () => queue?.cancel(lease.lost.reason));
  try {
    await requireKind(settings, signal);
    const controller = startController(settings, { lease, metrics, signal, fail: term.abort });
    queue = controller.queue;
    metrics?.observe(queue);
    await controller.synced;
    emit({ type: "operator.started", subject: name, message: `Serving ${settings.kind.kind}.` });
    await abortable(new Promise(() => undefined), signal);
  } finally {
    term.abort("the operator is stopping");
    term.release();
    emit({ type: "operator.stopping", subject: name, message: `Stopping: ${messageOf(signal.reason)}` });
    if (queue) await windDown(settings, queue);
    unsubscribe();
  }
}

async function requireKind(
  { cluster, kind, installCrd, finalizer, clock }: Settings,
  signal: AbortSignal,
): Promise<void> {
  const subject = `${kind.kind} of ${kind.apiVersion}`;
  if (installCrd) {
    await cluster.apply(crdOf(kind), { fieldManager: finalizer, force: true, signal });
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

/** Lets the runs in flight end, and cancels those that outlast the grace period. */
async function windDown({ clock, shutdownGrace }: Settings, queue: WorkQueue): Promise<void> {
  const timer = linkAbort();
  clock.sleep(shutdownGrace, { signal: timer.signal }).then(
    () => queue.cancel("the operator is stopping"),
    () => undefined,
  );
  await queue.drain();
  timer.abort("all runs have ended");
}

async function closePlugins({ plugins, name, emit }: Settings): Promise<void> {
  for (const plugin of plugins) {
    try {
      await plugin.close?.();
    } catch (error) {
      emit({
        type: "operator.warning",
        level: "warning",
        subject: name,
        message: `The plugin ${plugin.name} did not close: ${messageOf(error)}`,
      });
    }
  }
}
