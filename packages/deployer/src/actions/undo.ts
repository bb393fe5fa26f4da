import { LongshoreError, messageOf } from "@longshore/core";
import { keyOf, refOf } from "@longshore/kube";
import { safeError } from "../objects/secrets.js";
import type { Access } from "../storage/access.js";
import { rollbackRevision } from "../storage/earlier.js";
import { failRevision } from "../storage/failure.js";
import { predecessor, type Revision } from "../storage/revision.js";
import { deploy } from "./deploy.js";
import type { Run } from "./run.js";
import { uninstall } from "./uninstall.js";

/** Runs a deployment, and with `rollbackOnFailure` undoes it if it fails. The error then says what came of that. */
export async function undoOnFailure<T>(
  run: Run,
  access: Access,
  { entry, settings }: Revision,
  deployment: () => Promise<T>,
): Promise<T> {
  const isFirst = access.ledger.record.history.every((other) => other === entry);
  try {
    return await deployment();
  } catch (thrown) {
    const begun = entry.status === "pending" && access.ledger.record.history.includes(entry);
    // Whoever stops a run wants it to stop.
    if (!settings.rollbackOnFailure || !begun || !access.locked || run.stopped) throw thrown;
    const { code, message, subject, retryable, details, cause } = safeError(
      thrown,
      run.redactor,
      run.subject,
    );
    const { checkpoint = "start" } = run.deadline.toJSON();
    run.restart();
    const outcome = await failRevision(run, entry, message)
      .then(() => undo(run, access, isFirst))
      .catch((error: unknown) => `Undoing it failed too: ${messageOf(error)}`);
    run.blame = checkpoint;
    throw new LongshoreError(code, `${message}\n${outcome}`, { subject, retryable, details, cause });
  }
}

async function undo(run: Run, access: Access, isFirst: boolean): Promise<string> {
  const { ledger } = access;
  const { record } = ledger;
  const target = predecessor(ledger);
  // A release whose every revision has failed may well be serving, and hold data.
  if (!target && !isFirst) return "It was left as it is, since no earlier revision was ever deployed.";
  const aim = target ? `Rolling back to revision ${target.revision}` : "Removing what the install made";
  run.report({ type: "release.rollback", message: `${run.subject} failed. ${aim}.`, level: "warning" });
  record.attempt = undefined;

  if (target) {
    const result = await deploy(run, access, await rollbackRevision(run, ledger, target));
    return result ? `It was rolled back to revision ${target.revision}.` : "A hook stopped the rollback.";
  }
  const { deletionGroups, deleteCrds, deleteNamespaces } = record.settings;
  const home = await uninstall(run, ledger, {
    // With `all`, a group would take what the install did not make.
    deletionGroups: deletionGroups?.map(({ select, force }) => ({ select, force })),
    deleteCrds,
    deleteNamespaces,
  });
  const homeKey = home && keyOf(refOf(home));
  for (const key of ledger.inventory.keys()) if (key !== homeKey) ledger.inventory.delete(key);
  record.history = [];
  record.hooksDone = undefined;
  await ledger.tidy();
  return "What the install made was removed.";
}
