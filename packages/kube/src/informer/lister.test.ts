import { expect, test } from "vitest";
import type { LiveObject } from "../cluster.js";
import { createOwnerIndex } from "./lister.js";

const owned = (uid: string, owner: string) =>
  ({ metadata: { uid, ownerReferences: [{ uid: owner }] } }) as LiveObject;
const eventAbout = (uid: string) =>
  ({ metadata: { uid: "event" }, involvedObject: { uid } }) as unknown as LiveObject;

test("a change reaches the workload that it is about, and no other", () => {
  const owners = createOwnerIndex();
  owners.record(owned("set", "web"), false);
  owners.record(owned("pod", "set"), false);
  const heard: string[] = [];
  const [stop] = ["web", "db"].map((uid) => owners.subscribe(uid, () => heard.push(uid)));

  owners.record(eventAbout("pod"), false);
  owners.record(owned("pod", "set"), true);
  expect(heard.splice(0)).toEqual(["web", "web"]);

  owners.record(eventAbout("pod"), false);
  stop?.();
  owners.record(owned("set", "web"), false);
  expect(heard).toEqual([]);
});

test("owners that form a cycle do not hang it", () => {
  const owners = createOwnerIndex();
  owners.record(owned("a", "b"), false);
  expect(() => owners.record(owned("b", "a"), false)).not.toThrow();
});
