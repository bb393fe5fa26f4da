import { randomBytes } from "node:crypto";
import { type Duration, formatDuration } from "@longshore/core";
import { sha256 } from "@longshore/core/internal";
import { backoffDelay } from "@longshore/waiter";
import type { Api } from "../api-client.js";
import {
  type Container,
  containersOf,
  type ContainerStatus,
  type Pod,
  type PodState,
  type Reference,
  timestamp,
} from "./pod.js";
import { readSimulation } from "./simulation.js";

/** What the lifecycle of a pod needs from the node. Its calls reject once the pod is being deleted. */
export interface PodRuntime {
  state: PodState;
  api: Pick<Api, "get">;
  allocateAddress: () => string;
  /** How many milliseconds old a healthy container is reported to be when it starts. */
  uptime: number;
  /** Publishes the state. */
  report: () => Promise<void>;
  /** Records a warning Event, about a container if one is named. */
  warn: (reason: string, message: string, container?: string) => Promise<void>;
  /** Resolves when the pod's annotations, images or readiness gates next change. */
  nextChange: () => Promise<void>;
  /** Waits for a time, or until the next change. */
  pause: (duration: Duration) => Promise<void>;
}

/** The exit code of a process that got SIGKILL. */
const KILLED = 137;

/** A kubelet's backoff grows from 10 s to 5 minutes. A test should not wait that long. */
const backoff = (failures: number) => backoffDelay(failures, { initial: "1s", max: "10s", jitter: 0 });

/** Takes a pod through the states that a kubelet reports, until it has finished. */
export async function runPod(runtime: PodRuntime): Promise<void> {
  const { state } = runtime;
  const { containers, initContainers = [], restartPolicy } = state.pod.spec;
  const reason = initContainers.length > 0 ? "PodInitializing" : "ContainerCreating";
  const withStatus = (container: Container) => {
    const { name, image } = container;
    const idle = { imageID: "", ready: false, started: false, restartCount: 0, lastState: {} };
    const status: ContainerStatus = { name, image, ...idle, state: { waiting: { reason } } };
    state.containers.set(name, status);
    return { container, status };
  };
  const init = initContainers.map(withStatus);
  const main = containers.map(withStatus);
  state.initialized = init.length === 0;
  await runtime.report();

  for (let failures = 1; ; failures++) {
    const why = await missingVolume(runtime.api, state.pod);
    if (!why) break;
    await runtime.warn("FailedMount", why);
    await runtime.pause(backoff(failures));
  }
  state.address = runtime.allocateAddress();

  for (const { container, status } of init) {
    if (container.restartPolicy === "Always") {
      // A sidecar keeps running beside the others.
      await new Promise<void>((onReady, reject) => {
        runContainer(runtime, status, { onReady }).catch(reject);
      });
      continue;
    }
    await runContainer(runtime, status);
    status.ready = status.state.terminated?.exitCode === 0;
    if (!status.ready) return finishPod(runtime);
    await runtime.report();
  }
  state.initialized = true;

  let left = main.length;
  await Promise.all(
    main.map(async ({ status }) => {
      await runContainer(runtime, status, restartPolicy === "Always" ? {} : undefined);
      await (--left === 0 ? finishPod(runtime) : runtime.report());
    }),
  );
}

/** Ends whatever still runs, and reports the pod's last state. Only a container that is ready exits on SIGTERM. */
export function finishPod({ state, report }: Pick<PodRuntime, "state" | "report">): Promise<void> {
  for (const status of state.containers.values()) {
    if (status.state.running) exit(status, status.ready ? 0 : KILLED);
  }
  state.finished = true;
  return report();
}

/** Marks a container that runs until it is stopped, where others complete. */
interface Service {
  onReady?: () => void;
}

/** Starts and restarts a container until it has ended for good, which is left for the caller to report. */
async function runContainer(runtime: PodRuntime, status: ContainerStatus, service?: Service): Promise<void> {
  const { state } = runtime;
  for (let failures = 1; ; failures++) {
    await create(runtime, status);
    // A sidecar may have waited until its pod finished.
    if (runtime.state.finished) return;
    if (status.containerID) status.restartCount++;
    status.containerID = `simulated://${randomBytes(32).toString("hex")}`;
    status.imageID = `sha256:${sha256(status.image)}`;
    const { delay = 0, fault } = readSimulation(state.pod, status.name);
    status.state = { running: { startedAt: timestamp(service && !fault ? runtime.uptime : 0) } };
    status.started = true;

    if (delay || fault || !service) await runtime.report();
    if (delay) await runtime.pause(delay);
    const exitCode = await runToEnd(runtime, status, service);
    if (state.finished || (!service && (exitCode === 0 || state.pod.spec.restartPolicy === "Never"))) return;
    await runtime.report();
    status.lastState = status.state;
    // A kubelet restarts a container at once after its first failure.
    if (exitCode === 0) failures = 0;
    else if (failures > 1) await backOff(runtime, status, backoff(failures - 1));
  }
}

/** Keeps a running container as its pod's annotations ask, and resolves to its exit code. */
async function runToEnd(runtime: PodRuntime, status: ContainerStatus, service?: Service): Promise<number> {
  const { state } = runtime;
  while (!state.finished) {
    const change = runtime.nextChange();
    const { fault, exitCode = 1 } = readSimulation(state.pod, status.name);
    if (fault === "oom") return exit(status, KILLED, "OOMKilled");
    if (fault === "crash") return exit(status, exitCode);
    if (service ? specOf(state, status).image !== status.image : fault !== "hang") return exit(status, 0);

    status.ready = fault !== "hang";
    await runtime.report();
    if (status.ready) service?.onReady?.();
    else if (service) {
      const timedOut = "context deadline exceeded (Client.Timeout exceeded while awaiting headers)";
      const probe = `Readiness probe failed: Get "http://${state.address ?? ""}/": ${timedOut}`;
      await runtime.warn("Unhealthy", probe, status.name);
    }
    await change;
  }
  return 0;
}

const specOf = ({ pod }: PodState, status: ContainerStatus): Container =>
  containersOf(pod).find(({ name }) => name === status.name) ?? status;

/** Waits until the container's image can be pulled and its environment is complete. */
async function create(runtime: PodRuntime, status: ContainerStatus): Promise<void> {
  const { name } = status;
  const waitAs = (reason: string, message: string) => {
    status.state = { waiting: { reason, message } };
    return runtime.report();
  };

  for (let failures = 1; ; failures++) {
    const { pod } = runtime.state;
    const container = specOf(runtime.state, status);
    const image = (status.image = container.image);
    const { fault, invalid } = readSimulation(pod, name);
    if (fault === "pull") {
      const why = `rpc error: code = NotFound desc = failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${image}: not found`;
      await runtime.warn("Failed", `Failed to pull image "${image}": ${why}`, name);
      await runtime.warn("Failed", "Error: ErrImagePull", name);
      await waitAs("ErrImagePull", why);
      await runtime.pause("500ms");
      await runtime.warn("Failed", "Error: ImagePullBackOff", name);
      await waitAs("ImagePullBackOff", `Back-off pulling image "${image}": ErrImagePull: ${why}`);
    } else {
      const why = invalid ?? (await missingEnv(runtime.api, pod, container));
      if (!why) return;
      await runtime.warn("Failed", `Error: ${why}`, name);
      await waitAs("CreateContainerConfigError", why);
    }
    await runtime.pause(backoff(failures));
  }
}

async function backOff(runtime: PodRuntime, status: ContainerStatus, delay: number): Promise<void> {
  const { name, namespace, uid } = runtime.state.pod.metadata;
  const pod = `${name}_${namespace}(${uid})`;
  const message = `back-off ${formatDuration(delay)} restarting failed container=${status.name} pod=${pod}`;
  status.state = { waiting: { reason: "CrashLoopBackOff", message } };
  await runtime.warn(
    "BackOff",
    `Back-off restarting failed container ${status.name} in pod ${pod}`,
    status.name,
  );
  await runtime.report();
  await runtime.pause(delay);
}

function exit(status: ContainerStatus, exitCode: number, reason = exitCode === 0 ? "Completed" : "Error") {
  const finishedAt = timestamp();
  const startedAt = status.state.running?.startedAt ?? finishedAt;
  status.state = { terminated: { exitCode, reason, startedAt, finishedAt, containerID: status.containerID } };
  status.ready = status.started = false;
  return exitCode;
}

type Kind = "configmap" | "secret";

/** The kubelet's message for the first volume whose ConfigMap or Secret is missing. */
async function missingVolume(api: Pick<Api, "get">, pod: Pod): Promise<string | undefined> {
  for (const { name, configMap, secret } of pod.spec.volumes ?? []) {
    const why =
      (await missing(api, pod, "configmap", configMap)) ??
      (await missing(api, pod, "secret", secret && { ...secret, name: secret.secretName }));
    if (why) return `MountVolume.SetUp failed for volume "${name}" : ${why}`;
  }
  return undefined;
}

/** The kubelet's message for the first ConfigMap, Secret or key that a container's environment lacks. */
async function missingEnv(
  api: Pick<Api, "get">,
  pod: Pod,
  container: Container,
): Promise<string | undefined> {
  const pairs = [
    ...(container.envFrom ?? []).map((source) => [source.configMapRef, source.secretRef]),
    ...(container.env ?? []).map(({ valueFrom }) => [valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef]),
  ];
  for (const [configMap, secret] of pairs) {
    const why =
      (await missing(api, pod, "configmap", configMap)) ?? (await missing(api, pod, "secret", secret));
    if (why) return why;
  }
  return undefined;
}

async function missing(
  api: Pick<Api, "get">,
  { metadata }: Pod,
  kind: Kind,
  reference: Reference | undefined,
) {
  if (!reference || reference.optional) return undefined;
  const { name, key } = reference;
  const path = `/api/v1/namespaces/${metadata.namespace}/${kind}s/${encodeURIComponent(name)}`;
  const object = await api.get<{ data?: object }>(path);
  if (!object) return `${kind} "${name}" not found`;
  if (key === undefined || Object.hasOwn(object.data ?? {}, key)) return undefined;
  return `couldn't find key ${key} in ${kind === "secret" ? "Secret" : "ConfigMap"} ${metadata.namespace}/${name}`;
}
