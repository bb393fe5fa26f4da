import type { Manifest } from "@longshore/kube";
import { simulate } from "@longshore/testing";
import { describe } from "vitest";
import { chartFiles, configMap, hookOn, job, service, widgets } from "../../test/objects.js";
import { actions, failureOf, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

describe.concurrent("a chart's hooks", () => {
  const ran = (writes: string[]) =>
    writes.flatMap((write) => /^(?:apply|create) \w+ (.*)/.exec(write)?.[1] ?? []);

  test.for([true, false])(
    "run around the objects, once for each revision (helmRecord: %s)",
    async (helmRecord, { site, expect, onTestFinished }) => {
      const { deployer, ref, names } = site;
      const events = ["install", "upgrade", "delete"].flatMap((verb) => [`pre-${verb}`, `post-${verb}`]);
      const hooks = events.map((event) =>
        configMap(event, {}, hookOn(event, { "helm.sh/hook-delete-policy": "hook-succeeded" })),
      );
      const kept = configMap("kept", {}, { annotations: { "helm.sh/resource-policy": "keep" } });
      const chart = await scratchFolder(
        chartFiles([...hooks, kept, service("web", "{{ .Values.port }}" as never)]),
        { onTestFinished },
      );
      for (const port of ["a", "a", "b"])
        await deployer.reconcile({ ...ref, chart, helmRecord, values: { port } });
      await deployer.reconcile({ ...ref, chart, helmRecord, values: { port: "c" } }, { skipHelmHooks: true });
      expect((await names("Secret")).some((name) => name.startsWith("sh.helm"))).toBe(helmRecord);
      await deployer.delete(ref);
      expect(ran(site.objectWrites()).filter((name) => name !== "kept")).toEqual([
        "pre-install",
        "web",
        "post-install",
        "pre-upgrade",
        "web",
        "post-upgrade",
        "web",
        "pre-delete",
        "post-delete",
      ]);
      expect([await names("ConfigMap"), await names("Secret")]).toEqual([["kept"], []]);
    },
  );

  test("a retry goes on with the same revision and skips those that have run, and a changed one is still an install", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref } = site;
    const failing = job("post", {
      metadata: hookOn("post-install"),
      annotations: simulate({ fault: "crash" }),
    });
    const chart = await scratchFolder(chartFiles([configMap("pre", {}, hookOn("pre-install")), failing]), {
      onTestFinished,
    });
    expect(await failureOf(deployer.reconcile({ ...ref, chart }))).toMatchObject({
      code: "RELEASE_HOOK_FAILED",
    });
    await failureOf(deployer.reconcile({ ...ref, chart }));
    await deployer.reconcile({
      ...ref,
      chart,
      transform: (objects) => objects.filter(({ kind }) => kind !== "Job"),
    });
    expect(ran(site.objectWrites())).toEqual(["pre", "post", "post", "pre"]);
    expect((await deployer.status(ref))?.history).toMatchObject([
      { status: "failed" },
      { status: "deployed", description: "Install" },
    ]);
  });

  test("crds/ is created before them, gains new CRDs in an upgrade, and is updated by choice", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, namespace, get } = site;
    const [first, second] = [widgets(namespace), widgets(`${namespace}-2`)];
    const hook = { ...first.widget("hook"), metadata: { name: "hook", ...hookOn("pre-install") } };
    const chartWith = (crds: Manifest[]) =>
      scratchFolder(
        chartFiles(
          [hook],
          Object.fromEntries(crds.map((crd, index) => [`crds/${index}.yaml`, JSON.stringify(crd)])),
        ),
        { onTestFinished },
      );
    await deployer.reconcile({ ...ref, chart: await chartWith([first.crd]) });
    const chart = await chartWith([widgets(namespace, { fields: ["size", "weight"] }).crd, second.crd]);
    expect(actions(await deployer.reconcile({ ...ref, chart }))).toEqual({
      [first.name]: "unchanged",
      [second.name]: "created",
    });
    expect(actions(await deployer.reconcile({ ...ref, chart, crds: "update" }))).toEqual({
      [first.name]: "updated",
      [second.name]: "unchanged",
    });

    expect((await deployer.reconcile({ ...ref, chart, crds: "skip", deleteCrds: true })).changes).toEqual([]);
    await deployer.reconcile({ namespace, name: "guest", chart }, { skipHelmHooks: true });
    await deployer.delete({ namespace, name: "guest" }, { deleteCrds: true });
    expect(await get("CustomResourceDefinition", second.name)).toBeDefined();
    expect(actions(await deployer.delete(ref, { deleteCrds: true }))).toEqual({
      [first.name]: "deleted",
      [second.name]: "deleted",
    });
  });
});
