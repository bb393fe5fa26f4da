import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { reveal, secret } from "@longshore/core";
import { secretDocument } from "@longshore/kube/internal";
import { describe } from "vitest";
import { chartFiles, configMap } from "../../test/objects.js";
import { actions, failureOf, type Site, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

async function store({ cluster, namespace }: Site, name: string, value: unknown): Promise<void> {
  const document = secretDocument(cluster, { name, namespace });
  await document.read();
  await document.write(value);
}

describe.concurrent("the stored record", () => {
  test("of version 1 is read, and can be rolled back to", async ({ site, expect }) => {
    const { deployer, ref, namespace, get } = site;
    const text = await readFile(new URL("../../fixtures/release-v1.json", import.meta.url), "utf8");
    const documents = JSON.parse(text.replaceAll("the-namespace", namespace)) as Record<string, unknown>;
    for (const [name, value] of Object.entries(documents)) await store(site, name, value);

    expect(await deployer.status(ref)).toMatchObject({
      phase: "Failed",
      labels: { team: "red" },
      lastError: { code: "KUBE_INVALID", checkpoint: "apply configuration of wave 0" },
      objects: [{ name: "login" }, { name: "settings" }, { name: "Broken" }],
      history: [
        { revision: 1, status: "deployed", chart: "demo-1.0.0" },
        { revision: 2, status: "failed" },
      ],
    });
    expect(await deployer.nextReconcile(ref)).toBeInstanceOf(Date);
    const { exports, notes } = await deployer.rollback(ref);
    expect([exports.word, reveal(exports.password)]).toEqual(["one", "hunter2"]);
    expect(notes).toMatch(/^Log in with (?!hunter2)/);
    expect((await get("ConfigMap", "settings"))?.data).toEqual({ word: "one", transformed: "yes" });
    expect(await get("ConfigMap", "hook")).toBeDefined();
  });

  test.for([
    ["STATE_TOO_NEW", { version: 2, inventory: [], history: [], settings: {} }],
    ["STATE_CORRUPT", { version: 1 }],
  ] as const)(
    "is refused with %s by every action, and left as it is",
    async ([code, value], { site, expect }) => {
      const { deployer, ref, writes } = site;
      await store(site, "longshore.release.app", value);
      const spec = { ...ref, manifests: [configMap("a")] };
      for (const verb of [
        "reconcile",
        "diff",
        "rollback",
        "delete",
        "abort",
        "status",
        "nextReconcile",
      ] as const) {
        expect(await failureOf(deployer[verb](spec))).toMatchObject({ code });
      }
      expect(writes).toEqual([]);
    },
  );

  test("does not hold the login to the chart's server", async ({ site, expect }) => {
    const { cluster, ref, namespace } = site;
    const files = Object.entries(chartFiles([configMap("a")])).map(
      ([path, text]) => [path, Buffer.from(text)] as const,
    );
    const chartProviders = [{ scheme: "s3", fetch: () => Promise.resolve(new Map(files)) }];
    const chart = { url: "s3://charts/demo", credentials: { token: secret("open sesame") } };
    await site
      .deployerWith({ chartProviders })
      .reconcile({ ...ref, chart, values: { key: secret("hunter2") } });
    const stored = await secretDocument(cluster, { name: "longshore.revision.1.app", namespace }).read();
    expect(stored).toMatchObject({ secrets: ["hunter2"] });
  });

  test("of a newer revision is refused too", async ({ site, expect }) => {
    await site.deployer.reconcile({ ...site.ref, manifests: [] });
    await store(site, "longshore.revision.1.app", { version: 2 });
    expect(await failureOf(site.deployer.rollback(site.ref, { revision: 1 }))).toMatchObject({
      code: "STATE_TOO_NEW",
    });
  });

  test("is cleared of the revisions that `helm uninstall` has deleted", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, cluster, namespace, names } = site;
    const spec = { ...ref, chart: await scratchFolder(chartFiles([configMap("a")]), { onTestFinished }) };
    for (const revision of [1, 2]) await deployer.reconcile({ ...spec, values: { revision } });
    for (const name of (await names("Secret")).filter((one) => one.startsWith("sh.helm")))
      await cluster.delete({ apiVersion: "v1", kind: "Secret", namespace, name });
    expect((await deployer.reconcile(spec)).revision).toBe(1);
    expect(await names("Secret")).toEqual([
      "longshore.release.app",
      "longshore.revision.1.app",
      "sh.helm.release.v1.app.v1",
    ]);
  });

  test("holds a release of more than 1 MiB", async ({ site: { deployer, ref, names, get }, expect }) => {
    const noise = randomBytes(600_000).toString("base64");
    await deployer.reconcile({ ...ref, manifests: [configMap("a", { noise }), configMap("b", { noise })] });
    await deployer.reconcile({ ...ref, manifests: [] });
    expect(actions(await deployer.rollback(ref))).toEqual({ a: "created", b: "created" });
    expect((await get("ConfigMap", "b"))?.data).toEqual({ noise });
    await deployer.delete(ref);
    expect(await names("Secret")).toEqual([]);
  });

  test("needs no more RBAC permissions than the manual lists", async ({ site, expect }) => {
    const { ref, namespace } = site;
    const rules = [
      { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "create", "update", "delete"] },
      {
        apiGroups: ["coordination.k8s.io"],
        resources: ["leases"],
        verbs: ["get", "create", "update", "patch", "delete"],
      },
      {
        apiGroups: [""],
        resources: ["configmaps"],
        verbs: ["get", "list", "watch", "create", "patch", "delete"],
      },
    ];
    const deployer = site.deployerWith({
      cluster: await site.connectAs({ user: namespace, namespace, rules }),
    });
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    const checks = [{ name: "never", objects: [{ apiVersion: "v1", kind: "ConfigMap", name: "never" }] }];
    const waiting = failureOf(
      deployer.reconcile({ ...ref, manifests: [configMap("b")], readiness: { checks } }),
    );
    await site.reached("check never");
    await site.deployer.abort(ref);
    expect(await waiting).toMatchObject({ code: "RELEASE_ABORTED" });
    expect(actions(await deployer.delete(ref))).toEqual({ a: "deleted", b: "deleted" });
  });
});
