import { expect, test } from "vitest";
import { describeObject, keyOf, kindKey, refOf, splitApiVersion } from "./identity.js";

const web = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
const node = { apiVersion: "v1", kind: "Node", name: "a" };

test("the core group is the empty string", () => {
  expect(splitApiVersion("v1")).toEqual({ group: "", version: "v1" });
  expect(splitApiVersion("apps/v1")).toEqual({ group: "apps", version: "v1" });
  expect([kindKey(node), kindKey(web)]).toEqual(["Node", "Deployment.apps"]);
});

test("an object keeps its key in another API version, but not in another group", () => {
  expect([keyOf(web), keyOf(node)]).toEqual(["Deployment.apps/shop/web", "Node//a"]);
  expect(keyOf({ ...web, apiVersion: "apps/v2" })).toBe(keyOf(web));
  expect(keyOf({ ...web, apiVersion: "example.com/v1" })).not.toBe(keyOf(web));
});

test("a reference has only the properties that identify the object", () => {
  expect(refOf({ apiVersion: "v1", kind: "Node", metadata: { name: "a" }, spec: {} })).toStrictEqual(node);
  expect(refOf({ ...web, uid: "1" })).toStrictEqual(web);
});

test("messages name the kind, the namespace and the name", () => {
  expect([web, node, { kind: "Pod", namespace: "shop" }].map(describeObject)).toEqual([
    "Deployment shop/web",
    "Node a",
    "Pod objects in shop",
  ]);
});
