import { describe } from "vitest";
import { chartFiles, configMap, hookOn, namespaceOf, secretOf, widgets } from "../../test/objects.js";
import { actions, eventually, failureOf, test, unique, untilRefused } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

const held = (name: string) => configMap(name, {}, { finalizers: ["example.test/hold"] });

describe.concurrent("delete", () => {
  test("of a release that does not exist succeeds, and leaves nothing", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    expect(await deployer.delete(ref)).toMatchObject({ outcome: "unchanged", changes: [] });
    expect(await deployer.delete({ name: "app", namespace: unique("absent") })).toMatchObject({
      outcome: "unchanged",
    });
    expect([await names("Lease"), await names("Secret")]).toEqual([[], []]);
  });

  test("keeps CRDs and namespaces unless asked, and takes custom resources first", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, namespace, get } = site;
    const { crd, widget, name } = widgets(namespace);
    const extra = `${namespace}-extra`;
    await deployer.reconcile({ ...ref, manifests: [configMap("a"), widget("w"), crd, namespaceOf(extra)] });
    expect(actions(await deployer.delete(ref))).toEqual({
      a: "deleted",
      w: "deleted",
      [name]: "orphaned",
      [extra]: "orphaned",
    });
    expect(site.objectWrites().slice(-2)).toEqual(["delete Widget w", "delete ConfigMap a"]);
    expect((await get("CustomResourceDefinition", name))?.metadata).not.toHaveProperty("deletionTimestamp");
    expect((await get("Namespace", extra))?.metadata).not.toHaveProperty("deletionTimestamp");
  });

  test("a group is gone before the next begins, and what no group picks is deleted too", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, get, edit, names } = site;
    await deployer.reconcile({
      ...ref,
      manifests: [configMap("last"), secretOf("second", {}), held("first")],
      deletionGroups: [{ select: [{ name: "first" }] }, { select: [{ apiVersion: "v1", kind: "Secret" }] }],
      overrides: [
        {
          match: { name: "first" },
          annotateBeforeDelete: { confirm: "yes" },
          patchBeforeDelete: { data: { drain: "now" } },
        },
      ],
    });
    const deleting = deployer.delete(ref);
    await eventually(async () => (await get("ConfigMap", "first"))?.metadata.deletionTimestamp);
    expect(await get("ConfigMap", "first")).toMatchObject({
      metadata: { annotations: { confirm: "yes" } },
      data: { drain: "now" },
    });
    expect(await deployer.status(ref)).toMatchObject({ phase: "Deleting" });
    expect(await get("Secret", "second")).toBeDefined();
    await edit("ConfigMap", "first", { metadata: { finalizers: null } });
    expect((await deleting).changes.map(({ name }) => name)).toEqual(["first", "second", "last"]);
    expect(await names("ConfigMap")).toEqual([]);
  });

  test("a timeout names the finalizer and keeps the entry, and force removes it", async ({
    site,
    expect,
  }) => {
    const { ref, names, get, clock } = site;
    const deployer = site.deployerWith({ clock });
    await deployer.reconcile({ ...ref, manifests: [held("a")] });
    const deleting = failureOf(deployer.delete(ref));
    await site.reached("delete group 1");
    await eventually(async () => (await get("ConfigMap", "a"))?.metadata.deletionTimestamp);
    await eventually(() => site.events.some(({ type }) => type === "release.held") || void clock.skip(200));
    clock.skip("10m");
    expect((await deleting).message).toMatch(
      /timed out after 10m at "delete group 1".*is held by the finalizer example.test\/hold.*To skip this wait.*force: true/s,
    );
    expect(await deployer.status(ref)).toMatchObject({ phase: "DeleteFailed", objects: [{ name: "a" }] });
    await deployer.delete(ref, { deletionGroups: [{ select: "namespaced", force: true }] });
    expect(await names("ConfigMap")).toEqual([]);
  });

  test("all takes what the release never deployed, also in a target, but no record and nothing kept", async ({
    site,
    expect,
  }) => {
    const { ref, cluster, namespace, names } = site;
    const deployer = site.deployerWith({ targets: { other: cluster } });
    await cluster.create(configMap("stranger", {}, { namespace }));
    await cluster.create({ ...secretOf("", {}), metadata: { name: "stranger", namespace } });
    await deployer.reconcile({ namespace, name: "bystander", manifests: [] });
    await deployer.reconcile({ ...ref, manifests: [secretOf("kept", {})], policy: "keep" });
    const deletionGroups = [
      { select: [{ apiVersion: "v1", kind: "Secret", namespace }], all: true },
      {
        select: [{ apiVersion: "v1", kind: "ConfigMap", namespace, name: "stranger" }],
        all: true,
        target: "other",
      },
    ];
    expect(await failureOf(site.deployer.delete(ref, { deletionGroups }))).toMatchObject({
      code: "INVALID_INPUT",
    });
    expect(await names("Secret")).toContain("stranger");
    await deployer.delete(ref, { deletionGroups });
    expect([await names("ConfigMap"), await names("Secret")]).toEqual([
      [],
      ["kept", "longshore.release.bystander", "longshore.revision.1.bystander"],
    ]);
  });

  test("all spares what is kept on a second try too", async ({ site, expect, onTestFinished }) => {
    const { deployer, ref, namespace, names } = site;
    const files = chartFiles([secretOf("kept", {}), configMap("Bad", {}, hookOn("post-delete"))]);
    await deployer.reconcile({
      ...ref,
      chart: await scratchFolder(files, { onTestFinished }),
      policy: "keep",
      deletionGroups: [{ select: [{ apiVersion: "v1", kind: "Secret", namespace }], all: true }],
    });
    await failureOf(deployer.delete(ref));
    expect(actions(await deployer.delete(ref, { skipHelmHooks: true }))).toEqual({ kept: "orphaned" });
    expect(await names("Secret")).toEqual(["kept"]);
  });

  test("spares a CRD from crds/ that someone else has made anew", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, namespace, cluster, get } = site;
    const { crd, name } = widgets(namespace);
    const files = chartFiles([configMap("a")], { "crds/widget.yaml": JSON.stringify(crd) });
    const spec = { ...ref, chart: await scratchFolder(files, { onTestFinished }), deleteCrds: true };
    await deployer.reconcile(spec);
    await cluster.delete({ apiVersion: crd.apiVersion, kind: crd.kind, name });
    await eventually(async () => !(await get("CustomResourceDefinition", name)));
    await cluster.create(crd);
    await deployer.reconcile(spec);
    expect(actions(await deployer.delete(ref))).toEqual({ a: "deleted", [name]: "orphaned" });
  });

  test("without uninstalling forgets the release and leaves its objects", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    const spec = { ...ref, manifests: [configMap("a")] };
    await deployer.reconcile(spec);
    expect(actions(await deployer.delete(ref, { uninstall: false }))).toEqual({ a: "orphaned" });
    expect([await names("ConfigMap"), await names("Secret")]).toEqual([["a"], []]);
    expect(actions(await deployer.reconcile(spec))).toEqual({ a: "unchanged" });
  });

  test("succeeds in a namespace that is being deleted, and may be waiting for it", async ({
    site,
    expect,
  }) => {
    const { deployer, ref, namespace, cluster, edit, get } = site;
    const { crd, name } = widgets(namespace);
    await deployer.reconcile({ ...ref, manifests: [crd], deleteCrds: true });
    // The namespace controller must not take the record before the test has used it.
    await edit("Secret", "longshore.release.app", { metadata: { finalizers: ["example.test/hold"] } });
    await cluster.delete({ apiVersion: "v1", kind: "Namespace", name: namespace });
    await untilRefused(site, configMap("probe", {}, { namespace }));

    expect(await failureOf(deployer.reconcile({ ...ref, manifests: [] }))).toMatchObject({
      code: "RELEASE_NO_NAMESPACE",
    });
    await deployer.delete(ref);
    expect(await get("CustomResourceDefinition", name)).toBeUndefined();
    await edit("Secret", "longshore.release.app", { metadata: { finalizers: null } });
  });

  test("an object whose kind is gone counts as gone", async ({
    site: { deployer, ref, namespace, cluster, get },
    expect,
  }) => {
    const { crd, widget, name } = widgets(namespace);
    await deployer.reconcile({ ...ref, manifests: [crd, widget("w")] });
    await cluster.delete({ apiVersion: crd.apiVersion, kind: crd.kind, name });
    await eventually(async () => !(await get("CustomResourceDefinition", name)));
    expect(await deployer.delete(ref)).toMatchObject({ outcome: "changed", changes: [] });
  });
});

describe.concurrent("pruning", () => {
  test("a failed apply forgets nothing and prunes nothing", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    await deployer.reconcile({ ...ref, manifests: [configMap("old")] });
    const { message } = await failureOf(
      deployer.reconcile({
        ...ref,
        manifests: [configMap("new"), configMap("Bad"), { ...configMap("typo"), date: {} }],
      }),
    );
    expect(message).toMatch(/^2 objects failed:/);
    expect(message).toContain("manifests[2]: ");
    expect(await names("ConfigMap")).toEqual(["new", "old"]);
    expect(actions(await deployer.reconcile({ ...ref, manifests: [configMap("fixed")] }))).toEqual({
      fixed: "created",
      new: "deleted",
      old: "deleted",
    });
    expect((await deployer.status(ref))?.objects).toMatchObject([{ name: "fixed" }]);
  });

  test("an entry stays until its object is gone", async ({ site: { deployer, ref, names, get }, expect }) => {
    await deployer.reconcile({ ...ref, manifests: [held("a")] });
    const pruning = failureOf(deployer.reconcile({ ...ref, manifests: [] }));
    await eventually(async () => (await get("ConfigMap", "a"))?.metadata.deletionTimestamp);
    await Promise.all([deployer.abort(ref), pruning]);
    expect((await deployer.status(ref))?.objects).toMatchObject([{ name: "a" }]);
    await deployer.reconcile({ ...ref, manifests: [], pruneGroups: [{ select: "namespaced", force: true }] });
    expect([await names("ConfigMap"), (await deployer.status(ref))?.objects]).toEqual([[], []]);
  });

  test("with prune off, old objects stay until the release is deleted", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    await deployer.reconcile({ ...ref, manifests: [], prune: false });
    expect(await names("ConfigMap")).toEqual(["a"]);
    expect(actions(await deployer.delete(ref))).toEqual({ a: "deleted" });
  });

  test("spares a CRD and a namespace in which the release still has objects", async ({
    site: { deployer, ref, namespace },
    expect,
  }) => {
    const { crd, widget, name } = widgets(namespace);
    const extra = `${namespace}-extra`;
    const objects = [widget("w"), configMap("a", {}, { namespace: extra })];
    await deployer.reconcile({ ...ref, manifests: [crd, namespaceOf(extra), ...objects] });
    const result = await deployer.reconcile({
      ...ref,
      manifests: objects,
      deleteCrds: true,
      deleteNamespaces: true,
    });
    expect(actions(result)).toEqual({
      w: "unchanged",
      a: "unchanged",
      [name]: "orphaned",
      [extra]: "orphaned",
    });
  });

  test("an object that moves to another API version stays the same object", async ({
    site: { deployer, ref },
    expect,
  }) => {
    const spec = {
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
      maxReplicas: 2,
    };
    const run = (apiVersion: string) =>
      deployer.reconcile({
        ...ref,
        readiness: false,
        manifests: [{ apiVersion, kind: "HorizontalPodAutoscaler", metadata: { name: "web" }, spec }],
      });
    await run("autoscaling/v1");
    expect((await run("autoscaling/v2")).changes).toMatchObject([
      { action: expect.stringMatching(/updated|unchanged/) as string },
    ]);
  });
});
