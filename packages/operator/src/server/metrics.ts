import client from "prom-client";
import type { ControllerMetrics } from "../controller/controller.js";
import type { WorkQueue } from "../controller/work-queue.js";

/** A process's metrics, under controller-runtime's names, so that existing dashboards and alerts work. */
export interface Metrics {
  /** By the name of the controller. */
  controllers: ReadonlyMap<string, ControllerMetrics & { observe(queue: WorkQueue): void }>;
  setLeader(): void;
  scrape(): Promise<{ contentType: string; text: string }>;
}

const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600];

export function createMetrics(
  leaseName: string,
  controllers: readonly { name: string; concurrency: number }[],
): Metrics {
  const registry = new client.Registry();
  client.collectDefaultMetrics({ register: registry });
  const define = (name: string, help: string, ...extraLabels: string[]) => ({
    name,
    help,
    labelNames: ["controller", ...(name.startsWith("workqueue") ? ["name"] : []), ...extraLabels],
    registers: [registry],
  });
  const counter = (...args: Parameters<typeof define>) => new client.Counter(define(...args));
  const gauge = (name: string, help: string) => new client.Gauge(define(name, help));
  const histogram = (name: string, help: string) =>
    new client.Histogram({ ...define(name, help), buckets: BUCKETS });

  const runs = counter("controller_runtime_reconcile_total", "Runs, by result.", "result");
  const errors = counter("controller_runtime_reconcile_errors_total", "Runs that failed.");
  const terminal = counter(
    "controller_runtime_terminal_reconcile_errors_total",
    "Runs that failed and are not retried.",
  );
  const runTime = histogram("controller_runtime_reconcile_time_seconds", "How long a run takes.");
  const active = gauge("controller_runtime_active_workers", "Runs that hold a worker.");
  const workers = gauge("controller_runtime_max_concurrent_reconciles", "The number of workers.");
  const waiting = gauge("longshore_waiting_reconciles", "Runs that are waiting, and hold no worker.");
  const depth = gauge("workqueue_depth", "Objects that wait for a worker.");
  const adds = counter("workqueue_adds_total", "Objects put in the queue.");
  const retries = counter("workqueue_retries_total", "Objects put back after a failure.");
  const waitTime = histogram("workqueue_queue_duration_seconds", "How long an object waits for a worker.");
  const workTime = histogram("workqueue_work_duration_seconds", "How long an item takes to process.");
  const leader = new client.Gauge({
    ...define("leader_election_master_status", "1 on the leader, else 0."),
    labelNames: ["name"],
  }).labels({ name: leaseName });
  leader.set(0);
  const queues = new Map<string, WorkQueue>();

  function forController({ name: controller, concurrency }: (typeof controllers)[number]) {
    const own = { controller };
    const queued = { controller, name: controller };
    workers.set(own, concurrency);
    for (const result of ["success", "error", "requeue"]) runs.inc({ controller, result }, 0);
    for (const series of [errors, terminal]) series.inc(own, 0);
    for (const series of [adds, retries]) series.inc(queued, 0);

    const metrics: ControllerMetrics = {
      added: () => adds.inc(queued),
      retried: () => retries.inc(queued),
      started: (waited) => waitTime.observe(queued, waited / 1000),
      finished(result, milliseconds) {
        runs.inc({ controller, result: result === "terminal" ? "error" : result });
        if (result === "error" || result === "terminal") errors.inc(own);
        if (result === "terminal") terminal.inc(own);
        runTime.observe(own, milliseconds / 1000);
        workTime.observe(queued, milliseconds / 1000);
      },
    };
    return [
      controller,
      { ...metrics, observe: (queue: WorkQueue) => void queues.set(controller, queue) },
    ] as const;
  }

  return {
    controllers: new Map(controllers.map(forController)),
    setLeader: () => leader.set(1),
    async scrape() {
      for (const { name: controller } of controllers) {
        const counts = queues.get(controller)?.counts();
        depth.set({ controller, name: controller }, counts?.depth ?? 0);
        active.set({ controller }, counts?.active ?? 0);
        waiting.set({ controller }, counts?.waiting ?? 0);
      }
      return { contentType: registry.contentType, text: await registry.metrics() };
    },
  };
}
