import { expect, test } from "vitest";
import { liveOf, owner } from "../../test/live-objects.js";
import { configMap } from "../../test/objects.js";
import { releaseOwner } from "../helm/ownership.js";
import type { ObjectOptions } from "../spec/spec.js";
import { decide } from "./decide.js";
import { fingerprint } from "./managed-fields.js";
import { toTarget } from "./target.js";

const manifest = configMap("a", { a: "1" }, { namespace: "shop" });
const { object, hash, ref } = toTarget(manifest, {}, owner);
const ours = liveOf(object);
const entry = { ...ref, uid: "1", hash, seen: fingerprint(ours, object, owner.manager) };

const SITUATIONS = {
  absent: [undefined, undefined],
  "as applied": [ours, entry],
  edited: [{ ...ours, data: { a: "2" } }, entry],
  "stripped of its labels": [liveOf(manifest), entry],
  unlabelled: [liveOf(manifest), undefined],
  "made again without labels": [liveOf(manifest, { uid: "2" }), entry],
  "another release's": [
    liveOf(releaseOwner({ name: "other", namespace: "shop" }, true).mark(manifest)),
    entry,
  ],
  terminating: [liveOf(manifest, { deletionTimestamp: "2020-01-01T00:00:00Z" }), undefined],
} as const;

test.for<[keyof typeof SITUATIONS, ObjectOptions, string]>([
  ["absent", {}, "create"],
  ["absent", { policy: "ignore" }, "skip"],
  ["as applied", {}, "none"],
  ["as applied", { ignoreFields: ["data.a"] }, "update"],
  ["edited", {}, "update"],
  ["edited", { policy: "immutable" }, "none"],
  ["stripped of its labels", {}, "update"],
  ["unlabelled", { policy: "fallback" }, "skip"],
  ["unlabelled", { takeOwnership: true }, "update"],
  ["another release's", { takeOwnership: true, policy: "immutable" }, "adopt"],
  ["terminating", {}, "create"],
])("an object that is %s, with %j: %s", ([situation, options, step]) => {
  const [live, stored] = SITUATIONS[situation];
  expect(decide(toTarget(manifest, options, owner), live, stored, owner).step).toBe(step);
});

test.for([
  ["unlabelled", "was made by something else"],
  ["made again without labels", "was made by something else"],
  ["another release's", "belongs to release shop/other"],
] as const)("an object that is %s is refused", ([situation, reason]) => {
  const [live, stored] = SITUATIONS[situation];
  expect(() => decide(toTarget(manifest, {}, owner), live, stored, owner)).toThrow(reason);
});

test("an interrupted takeover goes on as a takeover", () => {
  const target = toTarget(manifest, { takeOwnership: true }, owner);
  expect(decide(target, ours, { ...ref, found: true }, owner)).toMatchObject({
    step: "update",
    foreign: true,
  });
});

test("a placeholder for a field that a controller fills is not sent, but a real value is", () => {
  const webhooks = ["", "Cg==", "Y2E="].map((caBundle) => ({ clientConfig: { caBundle } }));
  const kind = { apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration" };
  expect(toTarget({ ...kind, metadata: { name: "a" }, webhooks }, {}, owner).object.webhooks).toEqual([
    { clientConfig: {} },
    { clientConfig: {} },
    { clientConfig: { caBundle: "Y2E=" } },
  ]);
});
