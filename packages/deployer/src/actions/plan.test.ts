import { expect, test } from "vitest";
import { configMap, job } from "../../test/objects.js";
import { releaseOwner } from "../helm/ownership.js";
import { toTarget } from "../objects/target.js";
import { decideRepair, neverServed } from "./plan.js";

const owner = releaseOwner({ name: "web", namespace: "shop" }, true);

test("a Job whose time to live is over is created again only if it has changed", () => {
  const target = toTarget(job("a", { spec: { ttlSecondsAfterFinished: 0 } }), {}, owner);
  const step = (hash: string) => decideRepair(target, undefined, { ...target.ref, hash }, owner).step;
  expect([step(target.hash), step("other")]).toEqual(["skip", "create"]);
});

test("install-only fields are ignored without changing the hash, and an install-only object is not created again", () => {
  const target = toTarget(configMap("a"), { ignoreFields: ["data.b"] }, owner);
  expect(decideRepair(target, undefined, undefined, owner, ["data.a"])).toMatchObject({
    step: "create",
    target: { hash: target.hash, options: { ignoreFields: ["data.b", "data.a"] } },
  });
  expect(decideRepair(target, undefined, undefined, owner, [""]).step).toBe("skip");
});

test("an unknown kind is refused unless an earlier wave or an APIService may add it", () => {
  const widget = (group: string, wave?: number) =>
    toTarget({ apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: group } }, { wave }, owner);
  const api = {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "a" },
    spec: { group: "aggregated.test" },
  };
  const unserved = [widget("never.test"), widget("later.test", 1), widget("aggregated.test")];
  expect(neverServed(unserved, [...unserved, toTarget(api, {}, owner)])).toEqual([unserved[0]]);
});
