import { keyOf, type LiveObject, type Manifest, refOf } from "@longshore/kube";
import { expect, test } from "vitest";
import type { ReleaseSettings } from "../spec/spec.js";
import { releaseOwner } from "./ownership.js";
import { decideHook, type HelmHook, type HookEntry, hookObjects, hooksFor } from "./hooks.js";

const owner = releaseOwner({ name: "web", namespace: "shop" }, true);
const hookWith = (fields: Partial<HelmHook>): HelmHook => ({
  ...{ kind: "", path: "hook.yaml", manifest: "", events: ["pre-upgrade"], last_run: { phase: "" } },
  ...fields,
});

const HOOK = { "helm.sh/hook": "pre-upgrade" };
const LIVE = {
  ours: (object: Manifest) => annotate(object, { ...HOOK, "longshore.dev/hook-of": owner.id }),
  "another release's hook": (object: Manifest) =>
    annotate(object, { ...HOOK, "longshore.dev/hook-of": "release shop/db" }),
  "another release's": releaseOwner({ name: "db", namespace: "shop" }, false).mark,
  "a regular object of ours": owner.mark,
  "helm's": (object: Manifest) => annotate(object, HOOK),
  "nobody's": (object: Manifest) => object,
};
const annotate = (object: Manifest, annotations: Record<string, string>) => ({
  ...object,
  metadata: { ...object.metadata, annotations },
});

interface Case {
  policies?: string[];
  deployed?: number;
  entry?: Partial<HookEntry>;
  settings?: ReleaseSettings;
}

function outcome(
  kind: string,
  whose: keyof typeof LIVE,
  { policies, deployed = 1, entry, settings = {} }: Case,
): string {
  const object = { apiVersion: kind === "Job" ? "batch/v1" : "v1", kind, metadata: { name: "a" } };
  const tracked = entry ?? (whose === "ours" ? {} : undefined);
  const entries = new Map(tracked && [[keyOf(refOf(object)), { ...refOf(object), revision: 1, ...tracked }]]);
  const release = { namespace: "shop", owner, settings, revision: 2, deployed, entries };
  try {
    const { step, owned } = decideHook(
      release,
      hookWith({ delete_policies: policies }),
      object,
      LIVE[whose](object) as LiveObject,
    );
    return owned ? step : `${step} and never delete`;
  } catch (error) {
    return (error as { code: string }).code;
  }
}

const REPLACE = ["before-hook-creation"];

test.for<[string, keyof typeof LIVE, Case, string]>([
  ["ConfigMap", "ours", {}, "recreate"],
  ["ConfigMap", "ours", { policies: ["hook-succeeded"] }, "update"],
  ["ConfigMap", "ours", { settings: { policy: "keep" } }, "update"],
  ["ConfigMap", "helm's", {}, "recreate"],
  ["ConfigMap", "helm's", { deployed: 0 }, "update and never delete"],
  ["ConfigMap", "helm's", { entry: { found: true } }, "update and never delete"],
  ["ConfigMap", "a regular object of ours", {}, "update and never delete"],
  ["ConfigMap", "nobody's", {}, "RELEASE_NOT_OWNER"],
  ["ConfigMap", "nobody's", { settings: { takeOwnership: true } }, "update and never delete"],
  ["ConfigMap", "another release's", {}, "RELEASE_NOT_OWNER"],
  ["ConfigMap", "another release's", { settings: { policy: "fallback" } }, "skip and never delete"],
  ["Job", "ours", { policies: ["hook-failed"] }, "recreate"],
  ["Job", "helm's", { deployed: 0 }, "recreate"],
  ["Job", "nobody's", {}, "RELEASE_NOT_OWNER"],
  ["Job", "another release's hook", {}, "RELEASE_NOT_OWNER"],
  ["PersistentVolumeClaim", "ours", {}, "update"],
  ["PersistentVolumeClaim", "ours", { policies: REPLACE }, "recreate"],
  ["PersistentVolumeClaim", "ours", { policies: REPLACE, entry: { revision: 2 } }, "update"],
  ["PersistentVolumeClaim", "ours", { policies: REPLACE, deployed: 0 }, "update"],
  ["PersistentVolumeClaim", "helm's", { policies: REPLACE }, "update and never delete"],
  ["Namespace", "nobody's", { policies: REPLACE }, "update and never delete"],
  ["Namespace", "another release's", { settings: { takeOwnership: true } }, "skip and never delete"],
])("an existing %s that is %s, with %j: %s", ([kind, whose, given, expected]) => {
  expect(outcome(kind, whose, given)).toBe(expected);
});

test("hooks run by weight and then by name", () => {
  const hooks = [
    { name: "b" },
    { name: "z", weight: -1 },
    { name: "a", weight: 10 },
    { name: "c", weight: 2 },
    { name: "a" },
  ].map(hookWith);
  expect(hooksFor([...hooks, hookWith({ events: ["test"] })], "pre-upgrade").map(({ name }) => name)).toEqual(
    ["z", "a", "b", "c", "a"],
  );
});

test("the items of a List are hooks with its annotations", () => {
  const list = {
    apiVersion: "v1",
    kind: "SecretList",
    metadata: { annotations: { ...HOOK, note: "x" } },
    items: [{ metadata: { name: "a" } }],
  };
  expect(hookObjects(hookWith({ manifest: JSON.stringify(list) })).map(({ object }) => object)).toEqual([
    { apiVersion: "v1", kind: "Secret", metadata: { name: "a", annotations: HOOK } },
  ]);
});
