import { conditionsOf } from "./conditions.js";
import { at, lastWriteTime, listAt, numberAt, stringAt } from "./object.js";
import { inconclusive, type Verdict } from "./verdict.js";

export const notFound = (): Verdict => inconclusive("NotFound", "does not exist");

/** The verdict on an object that is being deleted. */
export function terminating(object: unknown): Verdict | undefined {
  if (!at(object, "metadata.deletionTimestamp")) return undefined;
  const finalizers = listAt(object, "metadata.finalizers").filter((name) => typeof name === "string");
  const held = finalizers.length > 0 ? `, held by ${finalizers.join(", ")}` : "";
  return inconclusive("Terminating", `being deleted${held}`);
}

/** The verdict on an object whose controller has not seen its present spec. */
export function staleStatus(object: unknown): Verdict | undefined {
  const observed = observedGeneration(object);
  const generation = numberAt(object, "metadata.generation");
  if (generation === undefined || observed === undefined || observed >= generation) return undefined;
  return inconclusive("StaleStatus", `the controller has not yet seen generation ${generation}`);
}

function observedGeneration(object: unknown): number | undefined {
  const isKind = (group: string, kind: string) =>
    at(object, "kind") === kind && stringAt(object, "apiVersion")?.startsWith(`${group}/`);
  // KubeVirt's is the generation that the machine was started with, so it stays behind until the next boot.
  if (isKind("kubevirt.io", "VirtualMachine"))
    return at(object, "status.created") ? numberAt(object, "status.desiredGeneration") : undefined;
  // KServe copies that of the Deployment or Knative Service that it makes, which may stay behind for good.
  if (
    isKind("serving.kserve.io", "InferenceService") &&
    lastWriteTime(object, "status") > lastWriteTime(object, "spec")
  )
    return undefined;
  return numberAt(object, "status.observedGeneration");
}

/** The verdict of `rule`, unless the object is being deleted or its status is of an older generation. */
export function ifCurrent(object: unknown, rule: () => Verdict): Verdict {
  const deleted = terminating(object);
  if (deleted) return deleted;
  const stale = staleStatus(object);
  if (!stale) return rule();
  // Flux moves `status.observedGeneration` only on success, so only the condition tells of a failed attempt.
  const summary = conditionsOf(object).get("Ready");
  const verdict = summary?.current && summary.status !== "True" ? rule() : stale;
  return verdict.status === "ready" ? stale : verdict;
}

/** Why the status cannot be trusted, if it cannot. An expression that reads the field in question decides for itself. */
export function checkPreconditions(object: unknown, expression: string): Verdict | undefined {
  return (
    (/deletionTimestamp|finalizers/.test(expression) ? undefined : terminating(object)) ??
    (expression.includes("observedGeneration") ? undefined : staleStatus(object))
  );
}
