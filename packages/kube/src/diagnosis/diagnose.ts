import { is } from "@longshore/core";
import { throwIfAborted } from "@longshore/core/internal";
import { assess, type KubeObject, type Verdict } from "@longshore/readiness";
import { at } from "@longshore/readiness/internal";
import type { Clock } from "@longshore/waiter";
import type { Cluster, LiveObject, ObjectSelector } from "../cluster.js";
import type { Diagnosis, Finding } from "./cause.js";
import { finalizerFindings } from "./finalizer.js";
import { mergeFindings, type Sighting } from "./merge.js";
import { podFindings } from "./pod.js";
import { createReader, type Reader } from "./reader.js";
import { claimFindings } from "./volume.js";
import { isWorkload, leavingPods, podsOf, refusal } from "./workload.js";

/** How {@link diagnose} reads the cluster. */
export interface DiagnoseOptions {
  /** How many of a crashed container's last log lines to give. Default: 10. With 0, no log is read. */
  logLines?: number;
  /**
   * Replaces `cluster.list`, so that many diagnoses can share watches. It is asked only for whole namespaces: their
   * Pods, ReplicaSets, claims or Events. Return the same array for as long as nothing changes.
   */
  list?: (selector: ObjectSelector) => Promise<readonly LiveObject[]>;
  signal?: AbortSignal;
  clock?: Clock;
}

const optionsShape = is.object({
  logLines: is.rule((lines) => Number.isSafeInteger(lines) && Number(lines) >= 0, "a non-negative integer"),
  list: is.func,
  signal: is.signal,
  clock: is.clock,
} satisfies is.Validators<DiagnoseOptions>);

// Without a UID nothing can be traced to the object, and an empty diagnosis would say that all is well.
const liveObjectShape = is.rule(
  (object) => ["apiVersion", "kind", "metadata.uid"].every((path) => at(object, path)),
  "an object as cluster.get() returns it",
);

/**
 * Finds out why an object, as the cluster returned it, is not ready or not gone. What cannot be read only makes the
 * diagnosis shorter.
 */
export async function diagnose(
  cluster: Pick<Cluster, "list" | "logs">,
  object: KubeObject,
  options: DiagnoseOptions = {},
): Promise<Diagnosis> {
  is.assert("diagnose", object, liveObjectShape);
  is.assert("diagnose", options, optionsShape);
  throwIfAborted(options.signal);
  const reader = createReader(cluster, object, options);
  const causes = await mergeFindings(await examine(object, reader), object, reader);
  return { causes, unreadable: [...reader.unreadable].sort() };
}

async function examine(object: KubeObject, reader: Reader): Promise<Sighting[]> {
  const here = (findings: Finding[]) => findings.map((finding) => ({ ...finding, object }));
  if (object.metadata?.deletionTimestamp) {
    // A deletion in the foreground waits for the pods, which their own finalizers may hold.
    const pods = isWorkload(object) ? await leavingPods(object, reader) : [];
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
    return here(await claimFindings(object, reader));

  const [latest] = await reader.events(object);
  if (!latest) return [];
  const { reason, message: answer } = latest;
  // Nothing withdraws a warning, so this one may be over. It explains, and does not decide.
  const message = `the latest warning is ${reason}: ${answer}`;
  return here([{ evidence: { type: "warning", reason, answer }, status: "pending", key: reason, message }]);
}

const final = <T extends Finding>(finding: T): T => ({ ...finding, status: "failed" });

async function examineWorkload(workload: KubeObject, verdict: Verdict, reader: Reader): Promise<Sighting[]> {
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
    refusal(workload, pods, reader),
  ]);

  // A pod that has failed is replaced, so it is only history while another is on its way.
  const replaced = pods.current.some((pod) => !hasEnded(pod));
  const sightings: Sighting[] = [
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
  return workload.kind === "Job" && verdict.status === "failed" ? sightings.map(final) : sightings;
}

const hasEnded = (pod: KubeObject) => ["Failed", "Succeeded"].includes(at(pod, "status.phase") as string);
