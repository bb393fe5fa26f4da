import { secret } from "@longshore/core";
import { describeObject, keyOf, type LiveObject, refOf } from "@longshore/kube";
import { releaseOwner } from "../helm/ownership.js";
import type { HelmRelease } from "../helm/release.js";
import {
  deletionBy,
  type HelmHook,
  type HookDecision,
  type HookEntry,
  hookObjects,
  hookOwner,
  type HookRelease,
  hooksFor,
  planHook,
  runHooks,
  runsToCompletion,
} from "../helm/hooks.js";
import { deleteObjects, planRemoval } from "../objects/delete.js";
import { bulleted, withTimeoutAdvice } from "../objects/errors.js";
import { redactableSecretData } from "../objects/secrets.js";
import { optionsFor } from "../spec/settings.js";
import type { HelmHookEvent, ObjectChange } from "../spec/results.js";
import type { ReleaseSettings } from "../spec/spec.js";
import type { ReleaseRecord } from "../storage/record.js";
import type { Revision } from "../storage/revision.js";
import type { ReleaseRun } from "./run.js";

/** The hooks of one revision. */
export interface RevisionHooks {
  hooks: readonly HelmHook[];
  revision: number;
  settings: ReleaseSettings;
  /** Helm's record, if `hooks` belong to it and it is to show their runs. */
  helmRelease?: HelmRelease;
}

/** The hooks of an event that are still to run. Their Secrets' data is masked from then on. */
function dueHooks(
  { options, redactor, store }: Pick<ReleaseRun, "options" | "redactor" | "store">,
  { hooks, revision }: RevisionHooks,
  event: HelmHookEvent,
): HelmHook[] {
  if (options.skipHelmHooks || store.record.hooksDone(event, revision)) return [];
  const due = hooksFor(hooks, event);
  redactor.add(secret(redactableSecretData(due.flatMap(hookObjects).map(({ object }) => object))));
  return due;
}

function hookRelease(
  { release, store: { record } }: Pick<ReleaseRun, "release" | "store">,
  { revision, settings }: RevisionHooks,
): HookRelease {
  const owner = releaseOwner(release, record.state.helm);
  const deployed = record.deployed?.revision ?? 0;
  return { namespace: release.namespace, owner, settings, revision, deployed, entries: record.hookObjects };
}

/** One object of a hook that is due. */
export interface PlannedHook {
  event: HelmHookEvent;
  decision: HookDecision;
}

type PlanContext = Pick<ReleaseRun, "options" | "release" | "kube" | "redactor" | "store">;

/** What the hooks of a revision would do. It writes nothing, and throws if one would replace another owner's object. */
export async function planHelmHooks(run: PlanContext, { entry, content }: Revision): Promise<PlannedHook[]> {
  if (entry.status === "deployed") return [];
  const chart = { hooks: content.rendering.hooks, revision: entry.revision, settings: content.settings };
  return planHookEvents(run, chart, [`pre-${entry.kind}`, `post-${entry.kind}`]);
}

/** As {@link planHelmHooks}, for any events. */
export async function planHookEvents(
  run: PlanContext,
  chart: RevisionHooks,
  events: readonly HelmHookEvent[],
): Promise<PlannedHook[]> {
  const release = hookRelease(run, chart);
  const planned = events.map(async (event) => {
    const hooks = dueHooks(run, chart, event);
    const decisions = await Promise.all(hooks.map((hook) => planHook(run.kube, release, hook)));
    return decisions.flat().flatMap((decision) => (decision.step === "skip" ? [] : { event, decision }));
  });
  return (await Promise.all(planned)).flat();
}

/** A hook as a diff lists it. */
export const hookRef = ({ event, decision: { object } }: PlannedHook) => ({
  ...refOf(object),
  name: object.metadata.name ?? object.metadata.generateName ?? "",
  event,
});

/** The existing objects that hooks would delete or recreate, each once. */
export function deletedByHooks(hooks: readonly PlannedHook[]): ObjectChange[] {
  const changes = hooks.flatMap(({ event, decision }) => deletionBy(decision, event) ?? []);
  return [...new Map(changes.map((change) => [keyOf(change), change])).values()];
}

/** Runs the hooks of one event, unless an interrupted run has completed them. Returns whether it ran any. */
export async function runHelmHooks(
  run: ReleaseRun,
  chart: RevisionHooks,
  event: HelmHookEvent,
): Promise<boolean> {
  const { kube, deadline, progress, store } = run;
  const { record } = store;
  const due = dueHooks(run, chart, event);
  if (due.length === 0) return false;

  deadline.checkpoint(`${event} hooks`);
  const saveRuns = async () => chart.helmRelease && store.updateHelmRelease(chart.helmRelease);
  /** Both writes end before a failure is handled, since that writes the same Secrets. */
  async function save(): Promise<void> {
    // A test of a release that only helm has deployed must not create our record of it.
    const writes = [store.exists ? store.save() : Promise.resolve(), saveRuns()];
    await Promise.allSettled(writes);
    await Promise.all(writes);
  }
  try {
    await runHooks(kube, hookRelease(run, chart), due, event, {
      beforeHook(entries) {
        record.trackHookObjects(entries);
        return save();
      },
      onDeleted: (ref) => record.untrackHookObject(ref),
      onChange: (change) => progress.changed(change),
    });
  } catch (error) {
    await saveRuns().catch(() => undefined);
    throw withTimeoutAdvice(error, timeoutAdvice(event));
  }
  if (event !== "test") record.markHooksDone(event, chart.revision);
  await save();
  return true;
}

/** A hook is never left running, since what follows may depend on it. So only leaving it out skips its wait. */
function timeoutAdvice(event: HelmHookEvent): string {
  if (event === "test") return "Raise the timeout if the test needs longer.";
  // The hooks of a rollback or a deletion come from a stored revision, which no transform changes any more.
  const one = /install|upgrade/.test(event) ? "leave the hook out with a transform, or " : "";
  return `To skip this wait, ${one}pass skipHelmHooks: true to the deployer's call or to kubernetes.release, which then runs no hooks.`;
}

type DeleteContext = Pick<ReleaseRun, "release" | "kube" | "progress" | "store">;

/** Deletes the Jobs and Pods of hooks, which may still be running, and whose volumes cannot be deleted before them. */
export const deleteHookPods = (run: DeleteContext) => deleteTracked(run, runsToCompletion);

/**
 * Deletes what the release's hooks created. Charts rely on a hook without a delete policy outliving `helm uninstall`,
 * so such an object stays, with a warning, if the release was ever deployed.
 */
export async function deleteHookObjects(run: DeleteContext): Promise<void> {
  const { record } = run.store;
  await deleteTracked(run, (entry) => goesWithRelease(record, entry));
  const left = madeByHooks(record);
  if (left.length === 0) return;
  const message = `The hooks of ${run.release.subject} created objects that stay, as they do with helm. Remove them with kubectl delete if they are not needed:${bulleted(left.map(describeObject))}`;
  run.progress.report({ type: "release.leftover", message, level: "warning" });
}

const goesWithRelease = (record: ReleaseRecord, entry: HookEntry) =>
  entry.temporary === true || !record.deployed;

const madeByHooks = (record: ReleaseRecord) =>
  [...record.hookObjects.values()].filter((entry) => !entry.found && !record.inventory.has(keyOf(entry)));

/** What {@link deleteHookPods} and {@link deleteHookObjects} would delete and leave. It writes nothing. */
export async function planHookObjectDeletion(run: DeleteContext): Promise<ObjectChange[]> {
  const { record } = run.store;
  const goes = (entry: HookEntry) => runsToCompletion(entry) || goesWithRelease(record, entry);
  const { steps } = await planTracked(run, goes);
  const reason = "a hook created it";
  return [
    ...steps.flatMap(({ entries }) =>
      entries.map((entry) => ({ ...refOf(entry), action: "deleted" as const, reason })),
    ),
    ...madeByHooks(record).flatMap((entry) =>
      goes(entry) ? [] : { ...refOf(entry), action: "orphaned" as const, reason },
    ),
  ];
}

function planTracked(
  { release, kube, store: { record } }: DeleteContext,
  selects: (entry: HookEntry) => boolean,
) {
  const entries = [...record.hookObjects.values()].filter(
    (entry) => selects(entry) && optionsFor(record.state.settings, entry).policy !== "keep",
  );
  return planRemoval(kube, entries, hookOwner(releaseOwner(release, true)), {});
}

async function deleteTracked(run: DeleteContext, selects: (entry: HookEntry) => boolean): Promise<void> {
  const { kube, progress } = run;
  const { record } = run.store;
  const { gone, steps, live } = await planTracked(run, selects);
  for (const entry of gone) record.untrackHookObject(entry);
  for (const step of steps) {
    const objects = step.entries.map((entry) => ({ live: live.get(keyOf(entry)) as LiveObject }));
    await deleteObjects(kube, objects, {
      labels: {},
      force: false,
      onGone(ref) {
        record.untrackHookObject(ref);
        progress.changed({ ...ref, action: "deleted", reason: "a hook created it" });
      },
    });
  }
}
