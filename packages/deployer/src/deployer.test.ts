import type { InputIssue } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import { expect, test } from "vitest";
import { createDeployer, type ReleaseSpec } from "./index.js";

/** Any request would throw a TypeError. */
const cluster = { namespace: "default", apply: () => undefined } as unknown as Cluster;
const deployer = createDeployer({ cluster });

async function faultsOf(call: Promise<unknown>): Promise<string[]> {
  const error = (await call.catch((thrown: unknown) => thrown)) as {
    code: string;
    details: { issues: InputIssue[] };
  };
  expect(error.code).toBe("INVALID_INPUT");
  return error.details.issues.map(({ path, message }) => `${path}: ${message}`);
}

test("createDeployer refuses a connection that was not awaited, and a hook at an unknown point", () => {
  expect(() => createDeployer({ cluster: Promise.resolve(cluster) as never })).toThrow(
    "await connectCluster()",
  );
  expect(() => createDeployer({ cluster, hooks: { beforeAply: () => undefined } as never })).toThrow(
    "did you mean beforeApply?",
  );
});

test.for<[string, object, RegExp]>([
  ["no source", { manifests: undefined }, /exactly one of chart and manifests/],
  ["two sources", { chart: "./chart" }, /exactly one of chart and manifests/],
  ["a name that Helm would refuse", { name: "a".repeat(54) }, /^name: .*at most 53/],
  ["a misspelt option", { prun: false }, /did you mean prune\?/],
  ["values without a chart", { values: {} }, /^values: needs a chart/],
  [
    "an unknown policy",
    { overrides: [{ match: {}, policy: "own" }] },
    /^overrides\[0].policy: .*manage, fallback/,
  ],
  ["a field path that is none", { ignoreFields: ["spec..replicas"] }, /^ignoreFields\[0]/],
  [
    "a bad JSONPath",
    { exports: { a: { from: { apiVersion: "v1", kind: "Pod", name: "a" }, path: ".a[" } } },
    /^exports.a.path/,
  ],
  ["an export from values that manifests lack", { exports: { a: { path: ".Values.a" } } }, /needs from/],
  [
    "an unknown target",
    { readiness: { checks: [{ name: "a", target: "edge", selector: { apiVersion: "v1", kind: "Pod" } }] } },
    /target: is not among/,
  ],
  ["a check of nothing", { readiness: { checks: [{ name: "a" }] } }, /give objects or a selector/],
  [
    "a group that would take everything",
    { deletionGroups: [{ select: "namespaced", all: true }] },
    /each have apiVersion and kind/,
  ],
  ["a bad cron line", { schedule: { cron: "often" } }, /^schedule.cron/],
  ["both cron and every", { schedule: { cron: "@daily", every: "1h" } }, /exactly one of cron and every/],
])("reconcile refuses %s before any request", async ([, invalid, expected]) => {
  expect(await faultsOf(deployer.reconcile({ name: "app", manifests: [], ...invalid }))).toEqual([
    expect.stringMatching(expected),
  ]);
});

test("all validation errors are reported at once, those of the call's options too", async () => {
  const spec = { name: "App", manifests: [], timeout: "soon" } as unknown as ReleaseSpec;
  const faults = await faultsOf(deployer.reconcile(spec, { forse: true } as never));
  expect(faults.map((invalid) => invalid.split(":")[0])).toEqual(["name", "timeout", "options.forse"]);
});

test.for(["reconcile", "diff", "rollback", "delete", "abort", "status", "nextReconcile"] as const)(
  "%s refuses a bare name",
  async (verb) => {
    expect(await faultsOf(deployer[verb]("app" as never))).toEqual([": expected an object"]);
  },
);

test("a misspelt option of delete is refused, and does not uninstall", async () => {
  expect(await faultsOf(deployer.delete({ name: "app" }, { uninstal: false } as never))).toEqual([
    expect.stringContaining("did you mean uninstall?"),
  ]);
  expect(await faultsOf(deployer.delete({ name: "app", uninstall: false } as never))).toHaveLength(1);
});
