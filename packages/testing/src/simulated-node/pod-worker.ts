import { randomBytes } from "node:crypto";
import { createLimiter, linkAbort, throwIfAborted } from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import type { Api } from "../api-client.js";
import { NODE_NAME } from "../node-driver.js";
import { finishPod, runPod, type PodRuntime } from "./lifecycle.js";
import {
  unmetGates,
  containersOf,
  type Pod,
  podPath,
  type PodState,
  statusBuilder,
  timestamp,
} from "./pod.js";

/** Looks after one pod from its arrival to its removal. */
export interface PodWorker {
  readonly state: PodState;
  /** Takes a newer copy of the pod. */
  update(pod: Pod): void;
  /** The pod is gone. */
  forget(): void;
}

/** What all workers of a node share. */
export interface NodeServices {
  api: Pick<Api, "get" | "write">;
  allocateAddress: () => string;
  uptime: number;
  signal: AbortSignal;
  /** Called when a pod's simulation ends early. Usually the pod or its namespace has gone. */
  onError: (error: unknown) => void;
}

/** Starts simulating a pod. */
export function startPodWorker(
  first: Pod,
  { api, allocateAddress, uptime, signal, onError }: NodeServices,
): PodWorker {
  const { uid } = first.metadata;
  const path = podPath(first);
  const state: PodState = { pod: first, containers: new Map(), initialized: false, finished: false };
  const status = statusBuilder(state);
  const life = linkAbort(signal);
  const sleepers = new Set<() => void>();
  const watchers: (() => void)[] = [];
  const serially = createLimiter(1);

  async function publish(): Promise<void> {
    // The uid keeps the write off a newer pod of the same name.
    await serially(() => api.write("PATCH", `${path}/status`, { metadata: { uid }, status: status() }));
  }
  const record = eventRecorder(api, first);
  const runtime: PodRuntime = {
    state,
    api,
    allocateAddress,
    uptime,
    async report() {
      throwIfAborted(life.signal);
      await publish();
      throwIfAborted(life.signal);
    },
    // As for a kubelet, an Event that is refused stops nothing.
    warn: (...event) => record(...event).catch(onError),
    nextChange: () => new Promise((resolve) => watchers.push(resolve)),
    async pause(duration) {
      const sleep = linkAbort(life.signal);
      sleepers.add(sleep.abort);
      await systemClock.sleep(duration, { signal: sleep.signal }).catch(() => undefined);
      sleepers.delete(sleep.abort);
      sleep.release();
      throwIfAborted(life.signal);
    },
  };

  function forget(): void {
    life.abort();
    life.release();
  }
  async function remove(): Promise<void> {
    forget();
    // A Job's controller counts a pod only once it has a final phase.
    if (!state.finished) await finishPod({ state, report: publish });
    await api.write("DELETE", path, { gracePeriodSeconds: 0, preconditions: { uid } });
  }

  if (first.metadata.deletionTimestamp) remove().catch(onError);
  else {
    runPod(runtime).catch((error: unknown) => {
      if (!life.signal.aborted) onError(error);
    });
  }

  return {
    state,
    forget,
    update(pod) {
      const changed = simulationInputs(pod) !== simulationInputs(state.pod);
      state.pod = pod;
      if (pod.metadata.deletionTimestamp && !life.signal.aborted) remove().catch(onError);
      else if (changed) for (const wake of [...sleepers, ...watchers.splice(0)]) wake();
    },
  };
}

const simulationInputs = (pod: Pod) =>
  JSON.stringify([pod.metadata.annotations, containersOf(pod).map(({ image }) => image), unmetGates(pod)]);

/** Records warnings about a pod. One that repeats raises the count of the first. */
function eventRecorder(api: NodeServices["api"], { metadata, spec }: Pod): PodRuntime["warn"] {
  const { name, namespace, uid } = metadata;
  const events = `/api/v1/namespaces/${namespace}/events`;
  const seen = new Map<string, { name: string; count: number }>();

  return async (reason, message, container) => {
    const key = JSON.stringify([reason, message, container]);
    const event = seen.get(key) ?? { name: `${uid}.${randomBytes(8).toString("hex")}`, count: 0 };
    seen.set(key, event);
    const latest = { count: ++event.count, lastTimestamp: timestamp() };
    if (event.count > 1) {
      await api.write("PATCH", `${events}/${event.name}`, latest);
      return;
    }

    const list = spec.containers.some((each) => each.name === container) ? "containers" : "initContainers";
    const fieldPath = container && `spec.${list}{${container}}`;
    await api.write("POST", events, {
      metadata: { name: event.name },
      involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid, fieldPath },
      type: "Warning",
      reason,
      message,
      source: { component: "kubelet", host: NODE_NAME },
      reportingComponent: "kubelet",
      reportingInstance: NODE_NAME,
      firstTimestamp: latest.lastTimestamp,
      ...latest,
    });
  };
}
