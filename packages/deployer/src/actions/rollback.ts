import { LongshoreError, messageOf } from "@longshore/core";
import { refOf } from "@longshore/kube";
import { contentDigest } from "../charts/rendering.js";
import { rollbackHelmRelease } from "../helm/release.js";
import { safeError } from "../objects/secrets.js";
import type { ReconcileResult } from "../spec/results.js";
import type { ReleaseRef } from "../spec/spec.js";
import {
  type HistoryEntry,
  latestRevision,
  type ReleaseId,
  type ReleaseRecord,
  wasDeployed,
} from "../storage/record.js";
import type { Revision } from "../storage/revision.js";
import { uninstall } from "./delete.js";
import { type Deployed, deploy, finishDeploy } from "./deploy.js";
import { checkRef, type DeployerConfig, type RollbackOptions } from "./options.js";
import { isResponsible, mayBegin, type ReleaseRun, type WriteRun, withLock } from "./run.js";

/** {@link Deployer.rollback} */
export async function rollback(
  config: DeployerConfig,
  release: ReleaseRef,
  options: RollbackOptions,
): Promise<ReconcileResult> {
  checkRef("rollback", release, options);
  return withLock(config, { operation: "rollback", release, options }, async (run) => {
    const { store } = run;
    if (!(await isResponsible(run)) || !(await mayBegin(run, "beforeReconcile")))
      return finishDeploy(run, undefined);

    // Check the target before preempting, so that a wrong one does not abort the running deploy.
    rollbackTarget(run.release, store.record, options.revision);
    await run.lock();
    const target = rollbackTarget(run.release, store.record, options.revision);
    const resumes = options.revision === undefined && target === store.record.latest;
    const revision = await (resumes ? store.getRevision(target) : rollbackRevision(run, target));
    return finishDeploy(run, await deploy(run, revision));
  });
}

/** The revision to roll back to. Throws `RELEASE_NOT_FOUND` or `RELEASE_NO_REVISION`. */
export function rollbackTarget(
  release: ReleaseId,
  record: ReleaseRecord,
  number: number | undefined,
): HistoryEntry {
  const latest = latestRevision(release, record);
  // An unfinished rollback is resumed: the revision before it is the one that it was to replace.
  if (number === undefined && latest.kind === "rollback" && !wasDeployed(latest)) return latest;
  const target =
    number === undefined ? record.history.slice(0, -1).findLast(wasDeployed) : record.revision(number);
  if (target) return target;

  const { subject } = release;
  const missing = number === undefined ? "no earlier revision that was deployed" : `no revision ${number}`;
  const known = record.history.map(({ revision, status }) => `${revision} (${status})`).join(", ");
  throw new LongshoreError(
    "RELEASE_NO_REVISION",
    `The ${subject} has ${missing}. Its revisions are ${known}.`,
    { subject },
  );
}

/** A new revision with the content of an earlier one. */
async function rollbackRevision(
  { kube: { clock }, deadline, store }: Pick<ReleaseRun, "kube" | "deadline" | "store">,
  target: HistoryEntry,
): Promise<Revision> {
  deadline.checkpoint("load");
  const revision = store.record.nextRevision;
  const [{ content }, stored, previous] = await Promise.all([
    store.getRevision(target),
    store.readHelmRelease(target),
    store.readHelmRelease(store.record.deployed),
  ]);
  const helmRelease = stored && rollbackHelmRelease(stored, { revision, previous, clock });
  const entry: HistoryEntry = {
    revision,
    status: "pending",
    createdAt: helmRelease?.info.last_deployed ?? new Date(clock.now()).toISOString(),
    description: `Rollback to ${target.revision}`,
    kind: "rollback",
    chart: target.chart,
    source: target.source,
    capabilities: target.capabilities,
    analysis: target.analysis,
    content: contentDigest(content.rendering),
    helm: helmRelease && {},
  };
  return { entry, content, isNew: true, helmRelease };
}

/** Deploys a revision, and with `rollbackOnFailure` undoes it if that fails. The error then ends with the outcome. */
export async function deployOrRollBack(run: WriteRun, revision: Revision): Promise<Deployed | undefined> {
  const { store } = run;
  const { entry, content } = revision;
  const isFirst = store.record.history.every((other) => other.revision === entry.revision);
  try {
    return await deploy(run, revision);
  } catch (thrown) {
    const stored = store.record.revision(entry.revision);
    const begun = stored?.status === "pending" && stored.createdAt === entry.createdAt;
    // A run that was aborted must stop, not start a rollback.
    if (!content.settings.rollbackOnFailure || !begun || !store.locked || run.stopped()) throw thrown;
    const { code, message, subject, retryable, details, cause } = safeError(
      thrown,
      run.redactor,
      run.release.subject,
    );
    const outcome = await run
      .withNewDeadline(async (next) => {
        await next.store.failRevision(entry, message);
        return undo(next, isFirst);
      })
      .catch((error: unknown) => `Undoing it failed too: ${messageOf(error)}`);
    throw new LongshoreError(code, `${message}\n${outcome}`, { subject, retryable, details, cause });
  }
}

/** Rolls back to the deployed revision, or uninstalls a first install. Returns a sentence for the error. */
async function undo(run: WriteRun, isFirst: boolean): Promise<string> {
  const { release, progress, store } = run;
  const { record } = store;
  const target = record.deployed;
  // A release whose revisions have all failed may still be serving, and hold data.
  if (!target && !isFirst) return "It was left as it is, since no earlier revision was ever deployed.";
  const action = target ? `Rolling back to revision ${target.revision}` : "Removing what the install made";
  progress.report({
    type: "release.rollback",
    message: `${release.subject} failed. ${action}.`,
    level: "warning",
  });
  record.setAttempt(undefined);

  if (target) {
    const deployed = await deploy(run, await rollbackRevision(run, target));
    return deployed ? `It was rolled back to revision ${target.revision}.` : "A hook stopped the rollback.";
  }
  const { deletionGroups, deleteCrds, deleteNamespaces } = record.state.settings;
  const { namespace } = await uninstall(run, {
    // Without `all`, which would delete objects that the install did not create.
    deletionGroups: deletionGroups?.map(({ select, force }) => ({ select, force })),
    deleteCrds,
    deleteNamespaces,
  });
  record.clear(namespace && refOf(namespace));
  await store.deleteUnusedRevisions();
  return "What the install made was removed.";
}
