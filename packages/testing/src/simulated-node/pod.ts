/** The parts of a pod that the simulated node reads. */
export interface Pod {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    generation?: number;
    deletionTimestamp?: string;
    annotations?: Record<string, string>;
  };
  spec: {
    restartPolicy: "Always" | "OnFailure" | "Never";
    containers: Container[];
    initContainers?: Container[];
    readinessGates?: { conditionType: string }[];
    volumes?: {
      name: string;
      configMap?: { name: string; optional?: boolean };
      secret?: { secretName: string; optional?: boolean };
    }[];
  };
  status?: { conditions?: { type: string; status: string }[] };
}

/** A container of a pod's spec. */
export interface Container {
  name: string;
  image: string;
  /** `Always` makes an init container a sidecar. */
  restartPolicy?: string;
  env?: { valueFrom?: { configMapKeyRef?: Reference; secretKeyRef?: Reference } }[];
  envFrom?: { configMapRef?: Reference; secretRef?: Reference }[];
}

/** Names a ConfigMap or Secret, or a key in one. */
export interface Reference {
  name: string;
  key?: string;
  optional?: boolean;
}

/** What a container is doing. Exactly one is set. */
export interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: {
    exitCode: number;
    reason: string;
    startedAt: string;
    finishedAt: string;
    containerID?: string;
  };
}

/** A container's entry in a pod's status. */
export interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  containerID?: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: ContainerState;
  lastState: ContainerState;
}

/** The kubelet's message for each readiness gate that is not met. */
export function unmetGates({ spec, status }: Pod): string[] {
  return (spec.readinessGates ?? []).flatMap(({ conditionType }) => {
    const found = status?.conditions?.find(({ type }) => type === conditionType)?.status;
    const gate = `pod readiness gate "${conditionType}"`;
    if (found === undefined) return `corresponding condition of ${gate} does not exist.`;
    return found === "True" ? [] : `the status of ${gate} is not "True", but ${found}`;
  });
}

/** A pod's containers of both kinds, the main ones first. */
export const containersOf = ({ spec }: Pod): Container[] => [
  ...spec.containers,
  ...(spec.initContainers ?? []),
];

/** The time as Kubernetes writes it, in whole seconds. */
export const timestamp = (ago = 0): string => new Date(Date.now() - ago).toISOString().replace(/\.\d+/, "");

/** A pod's path in the API. */
export const podPath = ({ metadata }: Pod): string =>
  `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

/** What the node knows of a pod. */
export interface PodState {
  /** As last seen. */
  pod: Pod;
  /** By name. */
  containers: Map<string, ContainerStatus>;
  /** Set once its volumes are mounted and its network is up. */
  address?: string;
  initialized: boolean;
  /** Set once nothing in it will run again. */
  finished: boolean;
}

interface Condition {
  status: "True" | "False";
  reason: string | null;
  message: string | null;
}

// In a patch, null removes what an earlier one set.
const MET: Condition = { status: "True", reason: null, message: null };
const unmet = (reason: string | null, message: string | null = null): Condition => ({
  status: "False",
  reason,
  message,
});

/** Returns a function that builds a pod's status as a kubelet would, remembering when each condition changed. */
export function statusBuilder(state: PodState): () => object {
  const startTime = timestamp();
  const changes = new Map<string, { status: string; lastTransitionTime: string }>();

  return () => {
    const { pod, address } = state;
    const statusesOf = (specs: { name: string }[] = []) =>
      specs.flatMap(({ name }) => state.containers.get(name) ?? []);
    const main = statusesOf(pod.spec.containers);
    const init = statusesOf(pod.spec.initContainers);
    const sidecars = statusesOf(
      pod.spec.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always"),
    );
    const phase = phaseOf(state, main);
    const ready = readiness(phase, [...sidecars, ...main]);
    const gates = unmetGates(pod).join(", ");
    const initialized = phase === "Succeeded" ? { ...MET, reason: "PodCompleted" } : MET;
    const incomplete = `containers with incomplete status: ${unready(init)}`;
    const conditions = Object.entries({
      PodReadyToStartContainers: address && !state.finished ? MET : unmet(null),
      Initialized: state.initialized ? initialized : unmet("ContainersNotInitialized", incomplete),
      Ready: ready === MET && gates ? unmet("ReadinessGatesNotReady", gates) : ready,
      ContainersReady: ready,
    }).map(([type, condition]) => {
      const { status } = condition;
      if (changes.get(type)?.status !== status)
        changes.set(type, { status, lastTransitionTime: timestamp() });
      return { type, ...condition, ...changes.get(type), observedGeneration: pod.metadata.generation };
    });
    return {
      observedGeneration: pod.metadata.generation,
      phase,
      conditions,
      startTime,
      hostIP: "127.0.0.1",
      ...(address && { podIP: address, podIPs: [{ ip: address }] }),
      initContainerStatuses: init,
      containerStatuses: main,
    };
  };
}

function phaseOf({ finished }: PodState, main: ContainerStatus[]): string {
  const succeeded = main.length > 0 && main.every(({ state }) => state.terminated?.exitCode === 0);
  if (finished) return succeeded ? "Succeeded" : "Failed";
  return main.every(({ containerID }) => containerID) ? "Running" : "Pending";
}

function readiness(phase: string, containers: ContainerStatus[]): Condition {
  if (phase === "Succeeded") return unmet("PodCompleted");
  if (phase === "Failed") return unmet("PodFailed");
  if (containers.every(({ ready }) => ready)) return MET;
  return unmet("ContainersNotReady", `containers with unready status: ${unready(containers)}`);
}

const unready = (containers: ContainerStatus[]) =>
  `[${containers.flatMap(({ name, ready }) => (ready ? [] : name)).join(" ")}]`;
