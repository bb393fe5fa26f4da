import { isLongshoreError, LongshoreError, secret } from "@longshore/core";
import { groupOf, keyOf, kindKey, type LiveObject, refOf } from "@longshore/kube";
import { numberAt, stringAt } from "@longshore/readiness/internal";
import { formatOrigin } from "@longshore/yaml/text";
import { objectName } from "../charts/rendering.js";
import { pathsToLeave } from "../charts/rerender.js";
import { HELM_FIELD_MANAGER, releaseOwner } from "../helm/ownership.js";
import { hookOwner } from "../helm/hooks.js";
import { rejectDuplicates, type SourcedObject, withoutDuplicates } from "../manifests/index.js";
import { autoscales, isAutoscaler } from "../objects/autoscaling.js";
import { type Decision, decide } from "../objects/decide.js";
import { throwAll } from "../objects/errors.js";
import { defaultNamespaces, definedKind, isCrd } from "../objects/kinds.js";
import { observe } from "../objects/observe.js";
import { redactableSecretData } from "../objects/secrets.js";
import { type InventoryEntry, type Owner, type ApplyTarget, toTarget } from "../objects/target.js";
import { optionsFor } from "../spec/settings.js";
import type { ObjectOptions, ReleaseSettings } from "../spec/spec.js";
import type { ReleaseRecord } from "../storage/record.js";
import type { Revision, RevisionContent } from "../storage/revision.js";
import type { WithPrevious } from "./previous.js";
import type { ReleaseRun } from "./run.js";

/** What a run is to do about each object of a revision. */
export interface Plan {
  settings: ReleaseSettings;
  owner: Owner;
  decisions: Decision[];
}

export const isWrite = ({ step }: Decision) => step !== "none" && step !== "skip";

/** Reads the live objects and decides. It writes nothing, and throws for everything that can be refused in advance. */
export async function planRevision(
  run: Pick<ReleaseRun, "release" | "kube" | "deadline" | "redactor" | "store">,
  { entry, content }: Revision,
  withPrevious: WithPrevious,
): Promise<Plan> {
  run.deadline.checkpoint("plan");
  const owner = releaseOwner(run.release, entry.helm !== undefined);
  const targets = await toTargets(run, content, owner);
  const refs = targets.flatMap(({ ref, options }) => (options.policy === "ignore" ? [] : ref));
  const found = await observe(run.kube, refs, owner.labels);

  const errors: LongshoreError[] = [];
  const decisions = targets.flatMap((target): Decision | [] => {
    const live = found.get(target.key);
    const tracked = trackedEntry(run.store.record, target, live, owner);
    try {
      return entry.status === "deployed"
        ? decideRepair(
            target,
            live,
            tracked,
            owner,
            pathsToLeave(content.installOnly?.[objectName(target.object)], live),
          )
        : decide(target, live, tracked, owner);
    } catch (error) {
      if (!isLongshoreError(error)) throw error;
      errors.push(error);
      return [];
    }
  });
  throwAll(errors);
  return {
    settings: content.settings,
    owner,
    decisions: await Promise.all(decisions.map((decision) => withPrevious(decision, owner))),
  };
}

/** A chart may declare an object both as a hook and as a regular object. What its own hook created is not foreign. */
function trackedEntry(
  record: ReleaseRecord,
  target: ApplyTarget,
  live: LiveObject | undefined,
  owner: Owner,
) {
  const fromHook =
    live && record.hookObjects.has(target.key) && hookOwner(owner).ownerOf(live)?.id === owner.id;
  return fromHook ? { ...target.ref, uid: live.metadata.uid } : record.inventory.get(target.key);
}

/** Decides for an object of the deployed revision, whose drift is repaired except in its `installOnly` fields. */
export function decideRepair(
  target: ApplyTarget,
  live: LiveObject | undefined,
  entry: InventoryEntry | undefined,
  owner: Owner,
  installOnly: readonly string[] = [],
): Decision {
  // Creating a Job that deleted itself would run it again, on every reconcile.
  const expires =
    kindKey(target.ref) === "Job.batch" &&
    numberAt(target.object, "spec.ttlSecondsAfterFinished") !== undefined;
  if (!live && expires && (entry?.hash ?? target.hash) === target.hash)
    return { target, step: "skip", reason: "it has run, and ttlSecondsAfterFinished has removed it" };
  if (!installOnly.includes("")) {
    // The target keeps its hash, so an object without drift is still not written.
    const ignoreFields = [...(target.options.ignoreFields ?? []), ...installOnly];
    return decide({ ...target, options: { ...target.options, ignoreFields } }, live, entry, owner);
  }
  const decision = decide(target, live, entry, owner);
  if (decision.step === "create")
    return { target, step: "skip", reason: "only the first install creates it" };
  return decision.step === "update" && !decision.foreign ? { ...decision, step: "none" } : decision;
}

async function toTargets(
  { release, kube, redactor }: Pick<ReleaseRun, "release" | "kube" | "redactor">,
  { rendering, settings }: RevisionContent,
  owner: Owner,
): Promise<ApplyTarget[]> {
  const crds = settings.crds === "skip" ? [] : rendering.crds;
  const { objects, unknown } = await defaultNamespaces(
    kube,
    [...crds, ...rendering.objects],
    release.namespace,
  );
  const given = objects.slice(crds.length);
  redactor.add(secret(redactableSecretData(given.map(({ object }) => object))));
  // A chart is someone else's work, and may count on what Helm 3 lets pass.
  const isChart = rendering.context !== undefined || owner.manager === HELM_FIELD_MANAGER;
  const own = isChart
    ? withoutDuplicates(given, ({ subject, message }) =>
        kube.emit({
          type: "release.warning",
          level: "warning",
          subject,
          message: `${message} The last one is used.`,
        }),
      )
    : rejectDuplicates(given);

  // The server may still have the old schema of a CRD that this run updates, and would drop the new fields.
  const redefined = new Set(objects.flatMap(({ object }) => (isCrd(object) ? definedKind(object) : [])));
  const autoscalers = own.map(({ object }) => object).filter(isAutoscaler);
  const target = ({ object, origin }: SourcedObject, options: ObjectOptions, by?: Owner) =>
    toTarget(object, options, by, {
      origin: formatOrigin(origin),
      lenient: isChart && !redefined.has(kindKey(object)),
      autoscaled: autoscalers.some((autoscaler) => autoscales(autoscaler, refOf(object))),
    });
  const crdOptions: ObjectOptions =
    settings.crds === "update" ? { forceConflicts: true } : { policy: "immutable" };
  const targets = [
    ...objects.slice(0, crds.length).map((crd) => target(crd, crdOptions)),
    ...own.map((sourced) => target(sourced, optionsFor(settings, refOf(sourced.object)), owner)),
  ];
  // Two subcharts may bring the same CRD.
  const byKey = new Map(targets.map((one) => [one.key, one]));

  // A hook may still install the kind.
  if (!rendering.hooks.some(({ events }) => events.some((event) => /^pre-(?!delete)/.test(event)))) {
    const unserved = [...unknown].flatMap(({ object }) => byKey.get(keyOf(refOf(object))) ?? []);
    throwAll(neverServed(unserved, targets).map(unknownKindError));
  }
  return [...byKey.values()];
}

/** The targets whose kind neither an operator in an earlier wave nor an APIService of the release can add. */
export function neverServed(unserved: readonly ApplyTarget[], all: readonly ApplyTarget[]): ApplyTarget[] {
  const firstWave = all.reduce((first, { options }) => Math.min(first, options.wave ?? 0), Infinity);
  const aggregated = all.flatMap(({ ref, object }) =>
    ref.kind === "APIService" ? stringAt(object, "spec.group") : [],
  );
  return unserved.filter(
    ({ ref, options }) =>
      options.policy !== "ignore" && (options.wave ?? 0) === firstWave && !aggregated.includes(groupOf(ref)),
  );
}

function unknownKindError({ ref, origin = "" }: ApplyTarget): LongshoreError {
  const subject = `${ref.kind} (${ref.apiVersion})`;
  const message = `${origin}: the cluster does not serve ${subject}. Check the apiVersion and kind, or add its CustomResourceDefinition to the release.`;
  return new LongshoreError("KUBE_UNKNOWN_KIND", message, { subject });
}
