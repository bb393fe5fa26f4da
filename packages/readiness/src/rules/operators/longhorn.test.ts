import { describe } from "vitest";
import { conditions, kindOf, verdicts } from "../../../test/cases.js";

describe("Longhorn", () => {
  const volume = (state: string, robustness: string, more: object = {}) =>
    kindOf("longhorn.io/v1beta2", "Volume")({ state, robustness, ...more });
  const target = kindOf("longhorn.io/v1beta2", "BackupTarget", { backupTargetURL: "s3://backups@local/" });
  const image = (...states: string[]) =>
    kindOf(
      "longhorn.io/v1beta2",
      "BackingImage",
    )({ diskFileStatusMap: Object.fromEntries(states.map((state, disk) => [disk, { state }])) });
  verdicts([
    ["being created", volume("creating", "unknown"), "pending"],
    ["unused", volume("detached", "unknown", conditions("Scheduled=True")), "ready"],
    ["in use", volume("attached", "healthy"), "ready"],
    ["rebuilding a replica", volume("attached", "degraded"), "pending"],
    ["faulted", volume("detached", "faulted"), "stuck"],
    ["with no room", volume("detached", "unknown", conditions("Scheduled=False")), "stuck"],
    ["being restored", volume("attached", "healthy", { restoreRequired: true }), "pending"],
    ["on standby", volume("attached", "healthy", { restoreRequired: true, isStandby: true }), "ready"],
    ["reached", target({ available: true, ...conditions("Unavailable=False") }), "ready"],
    ["out of reach", target({ available: false, ...conditions("Unavailable=True") }), "stuck"],
    ["turned off", target(conditions("Unavailable=True"), { backupTargetURL: "" }), "ready"],
    ["with no copy", image(), "pending"],
    ["with one complete copy", image("in-progress", "ready"), "ready"],
    ["whose download failed", image("failed"), "stuck"],
  ]);
});
