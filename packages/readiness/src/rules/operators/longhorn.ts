import { conditionsOf, failIfCondition } from "../../conditions.js";
import { at, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { best, noStatus, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessPhase, describePhase } from "../generic.js";

/** A volume that nothing uses is detached, and its robustness is then unknown, unless it is faulted. */
function assessVolume(volume: unknown): Verdict {
  const conditions = conditionsOf(volume);
  const state = stringAt(volume, "status.state");
  if (state === undefined) return noStatus();
  const hasRobustness = state === "attached" || at(volume, "status.robustness") === "faulted";
  // A standby volume goes on restoring each new backup.
  const restoring = at(volume, "status.restoreRequired") === true && at(volume, "status.isStandby") !== true;
  return worst([
    hasRobustness
      ? assessPhase(volume, "status.robustness", "healthy", /^faulted$/)
      : (state === "detached" ? ready : pending)(...describePhase(volume, "status.state")),
    failIfCondition(conditions, "Scheduled", "False"),
    failIfCondition(conditions, "WaitForBackingImage", "True", pending),
    restoring ? pending("Restoring", "is being restored from a backup") : undefined,
  ]);
}

function assessBackupTarget(target: unknown): Verdict {
  if (!at(target, "spec.backupTargetURL")) return ready("Exists", "exists, with no URL");
  if (at(target, "status.available") === true) return ready("Available", "available");
  return failIfCondition(conditionsOf(target), "Unavailable", "True", stuck) ?? noStatus();
}

/** One complete copy is enough, since other disks get theirs from it. */
function assessBackingImage(image: unknown): Verdict {
  const copies = Object.values(Object(at(image, "status.diskFileStatusMap")) as Record<string, unknown>);
  return (
    best(copies.map((status) => assessPhase({ status }, "status.state", "ready", /^failed/))) ?? noStatus()
  );
}

export const longhornRules: Rule[] = [
  { group: "longhorn.io", kind: "Volume", assess: assessVolume },
  { group: "longhorn.io", kind: "BackupTarget", assess: assessBackupTarget },
  { group: "longhorn.io", kind: "BackingImage", assess: assessBackingImage },
];
