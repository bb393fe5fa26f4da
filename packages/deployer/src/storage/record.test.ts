import type { LiveObject } from "@longshore/kube";
import { describe, expect, test } from "vitest";
import { configMap } from "../../test/objects.js";
import { rollbackTarget } from "../actions/rollback.js";
import { releaseOwner } from "../helm/ownership.js";
import { decide } from "../objects/decide.js";
import { toTarget } from "../objects/target.js";
import { assertHelmIsIdle } from "./helm-import.js";
import { type HistoryEntry, ReleaseRecord, releaseId } from "./record.js";

const release = releaseId({ name: "web", namespace: "shop" });

function recordOf(...revisions: (HistoryEntry["status"] | Partial<HistoryEntry>)[]): ReleaseRecord {
  const record = new ReleaseRecord();
  for (const [index, given] of revisions.entries()) {
    const common = { revision: index + 1, createdAt: "2026-01-01T00:00:00Z", description: "", content: "c" };
    record.addRevision({
      ...common,
      kind: "upgrade",
      status: "pending",
      ...(typeof given === "string" ? { status: given } : given),
    });
  }
  return record;
}
const summary = ({ history }: ReleaseRecord) =>
  history.map(({ revision, status }) => `${revision} ${status}`);

describe("the history", () => {
  test("has one deployed revision, and forgets its completed hooks", () => {
    const record = recordOf("deployed", "failed", "pending");
    record.markHooksDone("pre-upgrade", 3);
    expect([record.hooksDone("pre-upgrade", 3), record.hooksDone("post-upgrade", 3)]).toEqual([true, false]);
    record.markDeployed(3);
    expect(summary(record)).toEqual(["1 superseded", "2 failed", "3 deployed"]);
    expect(record.hooksDone("pre-upgrade", 3)).toBe(false);
  });

  test("is trimmed, but never of the deployed or the latest revision", () => {
    const record = recordOf("superseded", "deployed", "failed", "failed");
    expect([record.trimHistory(4), record.trimHistory(1)]).toEqual([false, true]);
    expect(summary(record)).toEqual(["2 deployed", "4 failed"]);
  });

  test("continues after the revisions that helm uninstall has kept", () => {
    const record = new ReleaseRecord();
    record.importFromHelm({ history: [], objects: [], lastRevision: 7 });
    expect([record.nextRevision, record.deployed, record.state.helm]).toEqual([8, undefined, false]);
  });

  test("loses helm's own revisions with Helm's record", () => {
    const record = recordOf({ content: undefined, helm: { uid: "a" } }, { helm: { uid: "b" } });
    record.forgetHelm();
    expect([record.history, record.state.helm]).toMatchObject([[{ revision: 2, helm: undefined }], false]);
  });

  test("blocks a run while a recent revision of helm's is pending", () => {
    const began = Date.parse("2026-01-01T00:00:00Z");
    const helms = recordOf({ content: undefined });
    expect(() => assertHelmIsIdle(release, helms, began + 60_000)).toThrow(/locked by helm/);
    expect(() => assertHelmIsIdle(release, helms, began + 16 * 60_000)).not.toThrow();
    expect(() => assertHelmIsIdle(release, recordOf("pending"), began)).not.toThrow();
  });
});

test("a deletion clears the source digest, and a deploy cancels the deletion's progress", () => {
  const record = recordOf({ source: "s" });
  record.beginDelete();
  record.markHooksDone("pre-delete", 1);
  expect([record.latest?.source, record.hooksDone("pre-delete", 1)]).toEqual([undefined, true]);
  record.beginDeploy({});
  expect(record.hooksDone("pre-delete", 1)).toBe(false);
});

describe("the inventory", () => {
  const owner = releaseOwner(release, false);
  const target = toTarget(configMap("a", {}, { namespace: "shop" }), { takeOwnership: true }, owner);
  const live = (object = configMap("a", {}, { namespace: "shop" })) =>
    ({ ...object, metadata: { ...object.metadata, uid: "1" } }) as LiveObject;

  test("has an object before it is created, and its UID afterwards", () => {
    const record = new ReleaseRecord();
    record.trackPlanned([decide(target, undefined, undefined, owner)], owner);
    expect(record.toJSON().inventory).toEqual([target.ref]);
    record.trackApplied(target, live(target.object), owner, true);
    const read = new ReleaseRecord(JSON.parse(JSON.stringify(record)) as never);
    expect(decide(target, live(target.object), read.inventory.get(target.key), owner).step).toBe("none");
  });

  test.for([
    ["is taken over", live()],
    ["only has our labels", live(target.object)],
  ] as const)("does not own an existing object that %s until a run succeeds", ([, existing]) => {
    const record = new ReleaseRecord();
    const decisions = [decide(target, existing, undefined, owner)];
    record.trackPlanned(decisions, owner);
    record.trackPlanned(
      [decide(target, live(target.object), record.inventory.get(target.key), owner)],
      owner,
    );
    expect(record.inventory.get(target.key)?.found).toBe(true);
    record.succeed(decisions, undefined);
    expect(record.inventory.get(target.key)?.found).toBeUndefined();
  });
});

describe("a rollback's target", () => {
  test.for<[string, ReleaseRecord, number]>([
    ["the revision before the deployed one", recordOf("superseded", "failed", "deployed"), 1],
    ["the deployed revision after a failure", recordOf("superseded", "deployed", "failed"), 2],
    ["an unfinished rollback", recordOf("superseded", "deployed", { kind: "rollback", status: "failed" }), 3],
  ])("is %s", ([, record, revision]) => {
    expect(rollbackTarget(release, record, undefined).revision).toBe(revision);
  });

  test("that does not exist is refused with the revisions that do", () => {
    expect(() => rollbackTarget(release, recordOf("failed", "deployed"), undefined)).toThrow(
      "1 (failed), 2 (deployed)",
    );
    expect(() => rollbackTarget(release, recordOf("deployed"), 5)).toThrow("has no revision 5");
    expect(() => rollbackTarget(release, recordOf(), 1)).toThrow("There is no release shop/web");
  });
});
