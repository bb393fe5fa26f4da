import { is } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { assess, type KubeObject, type Verdict } from "@longshore/readiness";
import { at, timeAt } from "@longshore/readiness/internal";
import type { Cluster } from "../cluster.js";
import type { Cause, DiagnoseOptions, Diagnosis, Finding } from "./cause.js";
import { lastRun } from "./container.js";
import { finalizerFindings } from "./finalizer.js";
import { pvcFindings, podFindings } from "./pod.js";
import { createReader, type Reader } from "./reader.js";
import { isWorkload, terminatingPods, podCreationFailure, podsOf } from "./workload.js";

const optionsValidator = is.object({
  logLines: is.nonNegativeInteger,
  list: is.func,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<DiagnoseOptions>);

// Without a UID nothing can be traced to the object, and an empty diagnosis would say that all is well.
const liveObjectValidator = is.rule(
  (object) => ["apiVersion", "kind", "metadata.uid"].every((path) => at(object, path)),
  "an object as cluster.get() returns it",
);

/** The implementation of the public `diagnose`. */
export async function diagnose(
  cluster: Pick<Cluster, "list" | "logs">,
  object: KubeObject,
  options: DiagnoseOptions = {},
): Promise<Diagnosis> {
  is.assert("diagnose", object, liveObjectValidator);
  is.assert("diagnose", options, optionsValidator);
  throwIfAborted(options.signal);
  const reader = createReader(cluster, object, options);
  const causes = await mergeFindings(await examine(object, reader), object, reader);
  return { causes, unreadable: [...reader.unreadable].sort() };
}

async function examine(object: KubeObject, reader: Reader): Promise<ObjectFinding[]> {
  const here = (findings: Finding[]) => findings.map((finding) => ({ ...finding, object }));
  if (object.metadata?.deletionTimestamp) {
    // A deletion in the foreground waits for the pods, which their own finalizers may hold.
    const pods = isWorkload(object) ? await terminatingPods(object, reader) : [];
    return [object, ...pods].flatMap((held) =>
      finalizerFindings(held).map((found) => ({ ...found, object: held })),
    );
  }
  const verdict = assess(object);
  // Until the controller has seen the new spec, all evidence is about the old one.
  if (verdict.status === "ready" || verdict.reason === "StaleStatus") return [];
  if (isWorkload(object)) return examineWorkload(object, verdict, reader);
  if (object.apiVersion === "v1" && object.kind === "Pod") {
    const findings = await podFindings(object, reader);
    return here(verdict.status === "failed" ? findings.map(final) : findings);
  }
  if (object.apiVersion === "v1" && object.kind === "PersistentVolumeClaim")
    return here(await pvcFindings(object, reader));

  const [latest] = await reader.events(object);
  if (!latest) return [];
  const { reason, message: answer } = latest;
  // A warning Event is never retracted, so this one may be outdated. It is reported but does not block.
  const message = `the latest warning is ${reason}: ${answer}`;
  return here([{ evidence: { type: "warning", reason, answer }, status: "pending", key: reason, message }]);
}

const final = <T extends Finding>(finding: T): T => ({ ...finding, status: "failed" });

async function examineWorkload(
  workload: KubeObject,
  verdict: Verdict,
  reader: Reader,
): Promise<ObjectFinding[]> {
  const pods = await podsOf(workload, reader);
  const inPods = async (list: readonly KubeObject[] = []) => {
    const each = list.map(async (pod) =>
      (await podFindings(pod, reader)).map((found) => ({ ...found, object: pod })),
    );
    return (await Promise.all(each)).flat();
  };
  const [current, outdated, refused] = await Promise.all([
    inPods(pods.current),
    inPods(pods.outdated),
    podCreationFailure(workload, pods, reader),
  ]);

  // A pod that has failed is replaced, so it is ignored while another is on its way.
  const replaced = pods.current.some((pod) => !hasEnded(pod));
  const findings: ObjectFinding[] = [
    ...(refused ? [{ ...refused, object: workload }] : []),
    ...current.map((found) =>
      replaced && hasEnded(found.object) ? { ...found, status: "pending" as const } : found,
    ),
    ...outdated.map((found) => ({
      ...found,
      status: found.status === "failed" ? "stuck" : found.status,
      key: `${found.key} outdated`,
      message: `${found.message}; the pod is of an older revision, and stays until it is deleted`,
    })),
  ];
  return workload.kind === "Job" && verdict.status === "failed" ? findings.map(final) : findings;
}

const hasEnded = (pod: KubeObject) => ["Failed", "Succeeded"].includes(at(pod, "status.phase") as string);

/** A finding, and the object that shows it. */
interface ObjectFinding extends Finding {
  object: KubeObject;
}

const worstFirst = ["failed", "stuck", "pending"];
const rank = ({ status, waitingForNode }: Finding) => worstFirst.indexOf(status) + (waitingForNode ? 0.5 : 0);
const createdAt = ({ object }: ObjectFinding) => timeAt(object, "metadata.creationTimestamp") ?? 0;

/** One cause for each problem, however many pods have it. Logs are read for only one of them. */
function mergeFindings(findings: ObjectFinding[], subject: KubeObject, reader: Reader): Promise<Cause[]> {
  const groups = new Map<string, { first: ObjectFinding; objects: Set<KubeObject> }>();
  for (const finding of findings.toSorted((a, b) => rank(a) - rank(b) || createdAt(b) - createdAt(a))) {
    const id = `${finding.evidence.type} ${finding.key}`.trimEnd();
    const group = groups.get(id) ?? { first: finding, objects: new Set() };
    group.objects.add(finding.object);
    groups.set(id, group);
  }

  const causes = Array.from(groups, async ([id, { first, objects }]): Promise<Cause> => {
    const { evidence, status, object, waitingForNode = false } = first;
    const { apiVersion = "", kind = "", metadata: { name = "", namespace } = {} } = object;
    const others = objects.size > 1 ? ` and ${objects.size - 1} more` : "";
    const cause = {
      ...evidence,
      status,
      waitingForNode,
      id,
      object: { apiVersion, kind, name, ...(namespace === undefined ? {} : { namespace }) },
      pods: kind === "Pod" ? objects.size : 0,
      message: object === subject ? first.message : `pod ${name}${others}: ${first.message}`,
    };
    if (cause.type !== "crash") return cause;
    const logs = await reader.logs(lastRun(object, cause.container));
    const shown = logs.length > 0 ? [". Its last log lines:", ...logs].join("\n    ") : "";
    return { ...cause, logs, message: cause.message + shown };
  });
  return Promise.all(causes);
}
