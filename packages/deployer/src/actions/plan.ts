import { isLongshoreError, LongshoreError } from "@longshore/core";
import { groupOf, keyOf, kindKey, refOf } from "@longshore/kube";
import { numberAt, stringAt } from "@longshore/readiness/internal";
import { formatOrigin } from "@longshore/yaml/text";
import { releaseOwner } from "../helm/ownership.js";
import { rejectDuplicates, type SourcedObject } from "../manifests/index.js";
import { decide, type Decision } from "../objects/decide.js";
import { throwAll } from "../objects/errors.js";
import { defaultNamespaces } from "../objects/kinds.js";
import { observe } from "../objects/observe.js";
import { redactableSecretData } from "../objects/secrets.js";
import { type InventoryEntry, type Owner, type Target, toTarget } from "../objects/target.js";
import { optionsFor } from "../spec/match.js";
import type { ObjectOptions, ReleaseSettings } from "../spec/spec.js";
import type { Ledger } from "../storage/ledger.js";
import type { Revision } from "../storage/revision.js";
import type { Run } from "./run.js";

/** What a run is to do about each object of a revision. */
export interface Plan {
  settings: ReleaseSettings;
  owner: Owner;
  decisions: Decision[];
}

export const isWrite = ({ step }: Decision) => step !== "none" && step !== "skip";

/** Looks at the cluster and decides. It writes nothing, and throws for all that can be refused beforehand. */
export async function planRollout(run: Run, ledger: Ledger, revision: Revision): Promise<Plan> {
  run.checkpoint("plan");
  const owner = releaseOwner(run, revision.entry.helm !== undefined);
  const targets = await targetsOf(run, revision, owner);
  const live = await observe(
    run,
    targets.flatMap(({ ref, options }) => (options.policy === "ignore" ? [] : ref)),
    owner.labels,
  );

  const errors: LongshoreError[] = [];
  const decisions = targets.flatMap((target): Decision | [] => {
    const entry = ledger.inventory.get(target.key);
    if (!live.has(target.key) && revision.entry.status === "deployed" && hasExpired(target, entry)) {
      return { target, step: "skip", reason: "it has run, and its time to live is over" };
    }
    try {
      return decide(target, live.get(target.key), entry, owner);
    } catch (error) {
      if (!isLongshoreError(error)) throw error;
      errors.push(error);
      return [];
    }
  });
  throwAll(errors);
  return { settings: revision.settings, owner, decisions };
}

/** A Job that removes itself is not drift: making it again would run it again, on every reconcile. */
const hasExpired = ({ ref, object, hash }: Target, entry: InventoryEntry | undefined) =>
  kindKey(ref) === "Job.batch" &&
  numberAt(object, "spec.ttlSecondsAfterFinished") !== undefined &&
  (entry?.hash ?? hash) === hash;

async function targetsOf(run: Run, { rendering, settings }: Revision, owner: Owner): Promise<Target[]> {
  const crds = settings.crds === "skip" ? [] : rendering.crds;
  const settled = await defaultNamespaces(run, [...crds, ...rendering.objects], run.namespace);
  const own = settled.objects.slice(crds.length);
  run.conceal(redactableSecretData(own.map(({ object }) => object)));
  rejectDuplicates(own);

  const target = ({ object, origin }: SourcedObject, options: ObjectOptions, by?: Owner) =>
    toTarget(object, options, by, formatOrigin(origin));
  const shared: ObjectOptions =
    settings.crds === "update" ? { forceConflicts: true } : { policy: "immutable" };
  const targets = [
    ...settled.objects.slice(0, crds.length).map((crd) => target(crd, shared)),
    ...own.map((sourced) => target(sourced, optionsFor(settings, refOf(sourced.object)), owner)),
  ];
  // Two subcharts may bring the same CRD.
  const byKey = new Map(targets.map((one) => [one.key, one]));

  // A hook, or an operator in an earlier wave, may yet bring the kind.
  if (!rendering.hooks.some(({ events }) => events.some((event) => /^pre-(?!delete)/.test(event)))) {
    const unknown = [...settled.unknown].flatMap(({ object }) => byKey.get(keyOf(refOf(object))) ?? []);
    throwAll(hopeless(unknown, targets).map(unknownKind));
  }
  return [...byKey.values()];
}

function hopeless(unknown: readonly Target[], all: readonly Target[]): Target[] {
  const firstWave = all.reduce((first, { options }) => Math.min(first, options.wave ?? 0), Infinity);
  const aggregated = all.flatMap(({ ref, object }) =>
    ref.kind === "APIService" ? stringAt(object, "spec.group") : [],
  );
  return unknown.filter(
    ({ ref, options }) =>
      options.policy !== "ignore" && (options.wave ?? 0) === firstWave && !aggregated.includes(groupOf(ref)),
  );
}

function unknownKind({ ref, origin = "" }: Target): LongshoreError {
  const subject = `${ref.kind} (${ref.apiVersion})`;
  const message = `${origin}: the cluster does not serve ${subject}. Check the apiVersion and kind, or add its CustomResourceDefinition to the release.`;
  return new LongshoreError("KUBE_UNKNOWN_KIND", message, { subject });
}
