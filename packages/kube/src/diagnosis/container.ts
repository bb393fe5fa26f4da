import { plural } from "@longshore/core/internal";
import type { KubeObject } from "@longshore/readiness";
import { at, countAt, listAt, numberAt, stringAt, timeAt } from "@longshore/readiness/internal";
import type { Finding } from "./cause.js";
import { type ContainerRun, oneLine, type Reader, type KubeEvent } from "./reader.js";

/** One container of a pod: what was asked for, and what became of it. */
interface Container {
  pod: KubeObject;
  name: string;
  spec: unknown;
  status: unknown;
  /** It is meant to keep running, so even exit code 0 is a failure. */
  longRunning: boolean;
}

export function containersOf(pod: KubeObject): Container[] {
  const of = (specs: string, statuses: string, restartPolicy?: string) =>
    listAt(pod, `status.${statuses}`).map((status) => {
      const name = stringAt(status, "name") ?? "";
      const spec = listAt(pod, `spec.${specs}`).find((candidate) => at(candidate, "name") === name);
      return {
        pod,
        name,
        spec,
        status,
        longRunning: (at(spec, "restartPolicy") ?? restartPolicy) === "Always",
      };
    });
  return [
    ...of("initContainers", "initContainerStatuses"),
    ...of("containers", "containerStatuses", stringAt(pod, "spec.restartPolicy") ?? "Always"),
  ];
}

export async function containerFindings(container: Container, reader: Reader): Promise<Finding[]> {
  const { name, status } = container;
  if (at(status, "ready") === true) return [];
  const reason = stringAt(status, "state.waiting.reason") ?? "";
  const answer = oneLine(stringAt(status, "state.waiting.message") ?? reason);
  if (/Image|Registry|Signature/.test(reason)) return imageFindings(container, reason, answer, reader);
  if (reason.endsWith("Error")) return [missingConfig(answer) ?? cannotStart(name, answer)];
  const exit = exitFinding(container, reader.now);
  return [...(await probeFindings(container, exit, reader)), ...(exit ? [exit] : [])];
}

/** What the kubelet and the runtime put before the registry's answer. */
const WRAPPING =
  /^((Back-off pulling|failed to pull( and unpack)?|failed to resolve) (image|reference)( "[^"]*")?: |ErrImagePull: |rpc error: code = \w+ desc = )+/i;

async function imageFindings(
  { pod, name, spec, status }: Container,
  reason: string,
  text: string,
  reader: Reader,
) {
  const image = stringAt(spec, "image") ?? stringAt(status, "image") ?? "";
  const warnings = await reader.events(pod);
  // While it backs off, an older kubelet leaves the answer out of the status.
  const pull = warnings.find(
    (event) => event.container === name && event.message.startsWith("Failed to pull"),
  );
  const whole = /^Back-off pulling image "[^"]*"$/.test(text) ? (pull?.message ?? text) : text;
  const answer = whole.replace(WRAPPING, "").replace(/^\S+: (?=not found$)/, "");
  const finding: Finding = {
    evidence: { type: "image", container: name, image, answer },
    status: reason === "InvalidImageName" ? "failed" : "stuck",
    key: `${name} ${image}`,
    message: `container ${name} cannot pull the image ${image}: ${answer}`,
  };
  return [finding, ...missingPullSecrets(warnings)];
}

/** The kubelet gives a new watch of a Secret or ConfigMap one second to sync. It then reports an error, and tries again. */
export const statusOfKubeletError = (answer: string): Finding["status"] =>
  /failed to sync (secret|configmap) cache/.test(answer) ? "pending" : "stuck";

function cannotStart(container: string, answer: string): Finding {
  return {
    evidence: { type: "start", container, answer },
    status: statusOfKubeletError(answer),
    key: container,
    message: `container ${container} cannot start: ${answer}`,
  };
}

const lastExit = (status: unknown) => at(status, "state.terminated") ?? at(status, "lastState.terminated");

function exitFinding({ name, spec, status, longRunning }: Container, now: number): Finding | undefined {
  const exit = lastExit(status);
  const exitCode = countAt(exit, "exitCode");
  const reason = stringAt(exit, "reason");
  const oomKilled = reason === "OOMKilled";
  if (!exit || (exitCode === 0 && !longRunning)) return undefined;
  if (reason === "StartError" || reason === "ContainerCannotRun")
    return cannotStart(
      name,
      oneLine(stringAt(exit, "message") ?? reason).replace(/^.*container process: /, ""),
    );

  const restarts = countAt(status, "restartCount");
  const limit = stringAt(spec, "resources.limits.memory");
  const memory = oomKilled ? `, out of memory (OOMKilled${limit ? ` at its limit of ${limit}` : ""})` : "";
  const again = restarts > 0 ? `, after ${plural(restarts, "restart")}` : "";
  return {
    evidence: { type: "crash", container: name, exitCode, oomKilled, restarts, logs: [] },
    // One crash at start-up, before a database is there, is common. The second run gets its chance.
    status:
      at(status, "state.running") && (restarts < 2 || outlives(status, exit, now)) ? "pending" : "stuck",
    key: `${name} ${oomKilled ? "memory" : "exit"}`,
    message: `container ${name} exited with code ${exitCode}${memory}${again}`,
  };
}

const MARGIN = 10_000;

/** Whether the present run has got well past the point where the last one ended, as a long migration may. */
function outlives(status: unknown, exit: unknown, now: number): boolean {
  const lasted = (timeAt(exit, "finishedAt") ?? Infinity) - (timeAt(exit, "startedAt") ?? 0);
  return now - (timeAt(status, "state.running.startedAt") ?? now) > lasted + MARGIN;
}

/** The run whose end a `crash` finding reports. */
export function lastRun(pod: KubeObject, container: string): ContainerRun {
  const { name = "", namespace, uid = name } = pod.metadata ?? {};
  const status = containersOf(pod).find((candidate) => candidate.name === container)?.status;
  const run = stringAt(lastExit(status), "containerID") ?? countAt(status, "restartCount");
  return {
    pod: { name, namespace },
    container,
    id: `${uid} ${container} ${run}`,
    restarted: !!at(status, "state.running"),
  };
}

type Probe = "readiness" | "liveness" | "startup";

/** How a container ends when the kubelet stops it: by itself, by SIGKILL or by SIGTERM. */
const STOPPED = [0, 137, 143];

/** The probes that keep a container from being ready. Only Events tell that a probe fails, and why. */
async function probeFindings(
  container: Container,
  exit: Finding | undefined,
  reader: Reader,
): Promise<Finding[]> {
  const { pod, name, spec, status } = container;
  const ended = exit?.evidence;
  const stopped = ended?.type === "crash" && !ended.oomKilled && STOPPED.includes(ended.exitCode);
  const killers: Probe[] = stopped ? ["liveness", "startup"] : [];
  const awaited: Probe[] = at(status, "state.running")
    ? [at(status, "started") === false ? "startup" : "readiness"]
    : [];
  const suspects = [...killers, ...awaited].filter((probe) => at(spec, `${probe}Probe`));
  if (suspects.length === 0) return [];

  const events = (await reader.events(pod)).filter(
    (event) => event.reason === "Unhealthy" && event.container === name,
  );
  const failuresOf = (probe: Probe) =>
    events.filter(({ message }) => message.toLowerCase().startsWith(probe));
  const findings: Finding[] = [];
  // A start-up probe fails a few times in every start, so it is the killer only if the liveness probe is not.
  const killer = killers.find((probe) => failuresOf(probe).length > 0);
  if (killer && exit) findings.push(failing(container, killer, exit.status, failuresOf(killer)[0]?.message));

  for (const probe of awaited.filter((candidate) => candidate !== killer && suspects.includes(candidate))) {
    const failures = failuresOf(probe);
    if (failures.length === 0 && !reader.unreadable.has("events")) continue;
    const count = failures.reduce((sum, failure) => sum + failure.count, 0);
    // A start-up probe has its own allowance, at whose end the kubelet restarts the container.
    const overdue =
      probe === "readiness" && count >= (numberAt(spec, "readinessProbe.failureThreshold") ?? 3);
    findings.push(failing(container, probe, overdue ? "stuck" : "pending", failures[0]?.message));
  }
  return findings;
}

function failing({ name, spec }: Container, probe: Probe, status: Finding["status"], text?: string): Finding {
  const action = actionOf(at(spec, `${probe}Probe`));
  const answer = text?.replace(/^\w+ probe [^:]*:? ?/, "").replace(/("https?:[^"?]*)\?[^"]*/, "$1") ?? "";
  const outcome = text === undefined ? "has not passed" : "fails";
  return {
    evidence: { type: "probe", container: name, probe, action, answer },
    status,
    key: `${name} ${probe}`,
    message: `the ${probe} probe of container ${name} (${action}) ${outcome}${answer ? `: ${answer}` : ""}`,
  };
}

function actionOf(probe: unknown): string {
  const port = (handler: string) =>
    stringAt(probe, `${handler}.port`) ?? numberAt(probe, `${handler}.port`) ?? "";
  // The query and the arguments stay out, since people put passwords there.
  const [path] = (stringAt(probe, "httpGet.path") ?? "/").split("?");
  if (at(probe, "httpGet")) return `GET :${port("httpGet")}${path ?? ""}`;
  if (at(probe, "tcpSocket")) return `TCP :${port("tcpSocket")}`;
  if (at(probe, "grpc")) return `gRPC :${port("grpc")}`;
  return `exec ${String(listAt(probe, "exec.command")[0])}`;
}

/** The Secret or ConfigMap that the kubelet says it lacks. Parsing its message needs no permission to read either. */
export function missingConfig(answer: string, pod?: unknown): Finding | undefined {
  const whole = /\b(secret|configmap)s? "([^"]+)" not found/.exec(answer);
  if (whole) return missing(whole[1], whole[2]);
  const variable = /couldn't find key (\S+) in (Secret|ConfigMap) \S+\/(\S+)/.exec(answer);
  if (variable) return missing(variable[2], variable[3], variable[1]);

  const [, volumeName, kind, key] =
    /volume "([^"]+)".*non-existent (secret|config) key: (\S+)/.exec(answer) ?? [];
  const volume = listAt(pod, "spec.volumes").find((candidate) => at(candidate, "name") === volumeName);
  const name = stringAt(volume, "secret.secretName") ?? stringAt(volume, "configMap.name");
  return name === undefined ? undefined : missing(kind, name, key);
}

/** The kubelet goes on without a pull secret that it cannot find, so this matters only once a pull has failed. */
function missingPullSecrets(warnings: KubeEvent[]): Finding[] {
  const warning = warnings.find(({ reason }) => reason === "FailedToRetrieveImagePullSecret");
  const names = /\((.+?)\)/.exec(warning?.message ?? "")?.[1]?.split(", ") ?? [];
  return names.map((name) => missing("secret", name));
}

function missing(word = "", name = "", key?: string): Finding {
  const kind = word.toLowerCase() === "secret" ? "Secret" : "ConfigMap";
  return {
    evidence: { type: "config", kind, name, ...(key === undefined ? {} : { key }) },
    status: "stuck",
    key: [kind, name, key].join(" ").trimEnd(),
    message: `the ${kind} ${name} ${key === undefined ? "does not exist" : `has no key ${key}`}`,
  };
}
