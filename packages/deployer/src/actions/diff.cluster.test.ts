import { secret } from "@longshore/core";
import { MASK } from "@longshore/core/internal";
import type { Cluster } from "@longshore/kube";
import { describe } from "vitest";
import { configMap, deployment, job, secretOf, widgets } from "../../test/objects.js";
import { actions, failureOf, test, unique } from "../../test/release.js";

describe.concurrent("diff", () => {
  test("gives field-level changes, masks secrets, writes nothing, and matches the run", async ({
    site: { deployer, ref, writes },
    expect,
  }) => {
    const common = { ...ref, readiness: false, recreate: true };
    const token = (text: unknown) => configMap("token", { token: text as string });
    await deployer.reconcile({
      ...common,
      manifests: [
        configMap("a", { a: "1", b: "1" }),
        configMap("same"),
        configMap("old"),
        token(secret("was secret")),
        secretOf("s", { key: "old" }),
        deployment("web", { replicas: 0 }),
        job("once"),
      ],
    });
    const next = {
      ...common,
      manifests: [
        configMap("a", { a: "2", c: "3" }),
        configMap("same"),
        configMap("new"),
        token("plain"),
        secretOf("s", { key: "new" }),
        deployment("web", { replicas: 0, image: "app:2" }),
        job("once", { image: "app:2" }),
      ],
    };
    writes.length = 0;
    const diff = await deployer.diff(next);
    expect(writes).toEqual([]);
    expect(diff).toMatchObject({ changed: true, revision: 2 });
    const image = [
      { path: "spec.template.spec.containers[0].image", before: "example.test/app:1", after: "app:2" },
    ];
    expect(
      Object.fromEntries(diff.changes.map(({ name, action, fields }) => [name, [action, fields]])),
    ).toEqual({
      a: [
        "updated",
        [
          { path: "data.a", before: "1", after: "2" },
          { path: "data.b", before: "1" },
          { path: "data.c", after: "3" },
        ],
      ],
      same: ["unchanged", []],
      new: ["created", []],
      old: ["deleted", []],
      token: ["updated", [{ path: "data.token", before: MASK, after: MASK }]],
      s: ["updated", [{ path: "data.key", before: MASK, after: MASK }]],
      web: ["updated", image],
      once: ["recreated", image],
    });
    expect(actions(await deployer.reconcile(next))).toEqual(actions(diff));
    expect(await deployer.diff(next)).toMatchObject({ changed: false, revision: 2 });
  });

  test("without a source gives the drift from the latest revision", async ({
    site: { deployer, ref, edit },
    expect,
  }) => {
    expect(await failureOf(deployer.diff(ref))).toMatchObject({ code: "RELEASE_NOT_FOUND" });
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    expect(await deployer.diff(ref)).toMatchObject({ changed: false });
    await edit("ConfigMap", "a", { data: { a: "edited" } });
    expect(await deployer.diff(ref)).toMatchObject({
      changed: true,
      revision: 1,
      changes: [{ fields: [{ path: "data.a", before: "edited", after: "1" }] }],
    });
  });

  test("leaves out what someone else writes while it runs", async ({ site, expect }) => {
    await site.deployer.reconcile({ ...site.ref, manifests: [configMap("a")] });
    const apply: Cluster["apply"] = async (object, options) => {
      await site.edit("ConfigMap", "a", { metadata: { annotations: { theirs: "1" } } });
      return site.cluster.apply(object, options);
    };
    const { changes } = await site
      .deployerWith({ cluster: { ...site.cluster, apply } })
      .diff({ ...site.ref, manifests: [configMap("a", { a: "2" })] });
    expect(changes[0]?.fields).toEqual([{ path: "data.a", before: "1", after: "2" }]);
  });

  test("of a first install needs neither the namespace nor the kinds", async ({
    site: { deployer, writes },
    expect,
  }) => {
    const namespace = unique("absent");
    const { crd, widget, name } = widgets(namespace);
    const diff = await deployer.diff({
      name: "app",
      namespace,
      manifests: [configMap("a"), widget("w"), crd],
    });
    expect(actions(diff)).toEqual({ a: "created", w: "created", [name]: "created" });
    expect(writes).toEqual([]);
  });

  test("finds what the server would refuse", async ({ site: { deployer, ref }, expect }) => {
    expect(
      await failureOf(deployer.diff({ ...ref, manifests: [deployment("web", { replicas: -1 })] })),
    ).toMatchObject({ code: "KUBE_INVALID" });
  });
});
