import { secret } from "@longshore/core";
import { describeObject, keyOf, type LiveObject } from "@longshore/kube";
import { releaseOwner } from "../helm/ownership.js";
import type { HelmRelease } from "../helm/release.js";
import {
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
import type { HelmHookEvent } from "../spec/results.js";
import type { ReleaseSettings } from "../spec/spec.js";
import type { Revision } from "../storage/revision.js";
import type { Run } from "./run.js";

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
  { options, redactor, store }: Pick<Run, "options" | "redactor" | "store">,
  { hooks, revision }: RevisionHooks,
  event: HelmHookEvent,
): HelmHook[] {
  if (options.skipHelmHooks || store.record.hooksDone(event, revision)) return [];
  const due = hooksFor(hooks, event);
  redactor.add(secret(redactableSecretData(due.flatMap(hookObjects).map(({ object }) => object))));
  return due;
}

function hookRelease(
  { release, store: { record } }: Pick<Run, "release" | "store">,
  { revision, settings }: RevisionHooks,
): HookRelease {
  const owner = releaseOwner(release, record.state.helm);
  const deployed = record.deployed?.revision ?? 0;
  return { namespace: release.namespace, owner, settings, revision, deployed, entries: record.hookObjects };
}

/** What the hooks of a revision would do. It writes nothing, and throws if one would replace another owner's object. */
export async function planHelmHooks(
  run: Pick<Run, "options" | "release" | "kube" | "redactor" | "store">,
  { entry, content }: Revision,
): Promise<{ event: HelmHookEvent; decision: HookDecision }[]> {
  if (entry.status === "deployed") return [];
  const chart = { hooks: content.rendering.hooks, revision: entry.revision, settings: content.settings };
  const release = hookRelease(run, chart);
  const planned = ([`pre-${entry.kind}`, `post-${entry.kind}`] as const).map(async (event) => {
    const hooks = dueHooks(run, chart, event);
    const decisions = await Promise.all(hooks.map((hook) => planHook(run.kube, release, hook)));
    return decisions.flat().flatMap((decision) => (decision.step === "skip" ? [] : { event, decision }));
  });
  return (await Promise.all(planned)).flat();
}

/** Runs the hooks of one event, unless an interrupted run has completed them. Returns whether it ran any. */
export async function runHelmHooks(run: Run, chart: RevisionHooks, event: HelmHookEvent): Promise<boolean> {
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
  return `To skip this wait, ${one}pass skipHelmHooks: true to the deployer's call, which then runs no hooks.`;
}

type DeleteContext = Pick<Run, "release" | "kube" | "progress" | "store">;

/** Deletes the Jobs and Pods of hooks, which may still be running, and whose volumes cannot be deleted before them. */
export const deleteHookPods = (run: DeleteContext) => deleteTracked(run, runsToCompletion);

/**
 * Deletes what the release's hooks created. Charts rely on a hook without a delete policy outliving `helm uninstall`,
 * so such an object stays, with a warning, if the release was ever deployed.
 */
export async function deleteHookObjects(run: DeleteContext): Promise<void> {
  const { record } = run.store;
  await deleteTracked(run, (entry) => entry.temporary === true || !record.deployed);
  const left = [...record.hookObjects.values()].filter(
    (entry) => !entry.found && !record.inventory.has(keyOf(entry)),
  );
  if (left.length === 0) return;
  const message = `The hooks of ${run.release.subject} created objects that stay, as they do with helm. Remove them with kubectl delete if they are not needed:${bulleted(left.map(describeObject))}`;
  run.progress.report({ type: "release.leftover", message, level: "warning" });
}

async function deleteTracked(
  { release, kube, progress, store: { record } }: DeleteContext,
  selects: (entry: HookEntry) => boolean,
): Promise<void> {
  const entries = [...record.hookObjects.values()].filter(
    (entry) => selects(entry) && optionsFor(record.state.settings, entry).policy !== "keep",
  );
  const { gone, steps, live } = await planRemoval(kube, entries, hookOwner(releaseOwner(release, true)), {});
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
