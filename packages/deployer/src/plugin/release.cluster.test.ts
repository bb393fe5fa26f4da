import { definePlugin } from "@longshore/core";
import { defineRule, readinessRules } from "@longshore/readiness";
import { describe, expect, it } from "vitest";
import { chartYaml, configMap, helm4 } from "../../test/helm.js";
import { chartFiles, hookOn } from "../../test/objects.js";
import { scratchFolder, writeFiles } from "../../test/scratch-files.js";
import { actions, CONFIG, cluster, config, type Program, setUp, shared } from "../../test/plugin-stack.js";
import { chartProviders } from "../charts/index.js";
import { createDeployer } from "../deployer.js";
import { deployerHooks } from "../extensions/hooks.js";

describe.concurrent("kubernetes.release", () => {
  it("is previewed, created, left alone, updated from its files, and deleted", async (context) => {
    const { stack, namespace, dataOf } = await setUp();
    const files = {
      "Chart.yaml": chartYaml("web"),
      "values.yaml": "size: 1",
      "templates/a.yaml": configMap("a", { size: ".Values.size" }),
    };
    const chart = await scratchFolder(files, context);
    const program: Program = async ({ kubernetes }) => (await kubernetes.release("web", { chart })).namespace;

    expect(await stack.preview(program)).toMatchObject({
      outputs: namespace,
      changes: [{ action: "create" }],
    });
    expect(await dataOf("a")).toBeUndefined();
    await stack.up(program);
    expect(actions(await stack.up(program))).toEqual([]);

    await writeFiles(chart, { "values.yaml": "size: 2" });
    expect((await stack.preview(program)).changes).toMatchObject([
      {
        action: "update",
        paths: [`ConfigMap ${namespace}/a: data.size`],
        steps: [{ action: "update", fields: [{ path: "data.size", before: '"1"', after: '"2"' }] }],
      },
    ]);
    expect(await dataOf("a")).toEqual({ size: "1" });
    await stack.up(program);
    expect(await dataOf("a")).toEqual({ size: "2" });

    await stack.destroy();
    expect([await dataOf("a"), await cluster.list({ apiVersion: "v1", kind: "Secret", namespace })]).toEqual([
      undefined,
      [],
    ]);
  });

  it("gives its exports, a Secret's data among them", async () => {
    const { stack } = await setUp();
    const login = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "login" },
      stringData: { password: "hunter2" },
    };
    const { outputs } = await stack.up(async ({ kubernetes }) => {
      const web = await kubernetes.release("web", {
        manifests: [config("a", { size: "1" }), Buffer.from(JSON.stringify(login))],
        exports: {
          all: { from: { ...CONFIG, name: "a" }, path: ".data" },
          size: { from: { ...CONFIG, name: "a" }, path: ".data.size", type: "string" },
          password: { from: { apiVersion: "v1", kind: "Secret", name: "login" }, path: ".data.password" },
        },
      });
      return web.exports;
    });
    expect([outputs.all, outputs.size, outputs.password.reveal()]).toEqual([{ size: "1" }, "1", "hunter2"]);
  });

  it("shows drift and stale exports in a refresh, and repairs it", async () => {
    const { stack, namespace, ref, dataOf, edit } = await setUp();
    await cluster.apply({ ...config("other", { ip: "1" }), metadata: { name: "other", namespace } });
    const exports = { ip: { from: ref("other"), path: ".data.ip" } };
    const program: Program = async ({ kubernetes }) =>
      (await kubernetes.release("web", { manifests: config("a", { size: "1" }), exports })).exports;
    await stack.up(program);
    expect((await stack.refresh()).drift).toEqual([]);

    await Promise.all([edit("a", { size: "9" }), edit("other", { ip: "2" })]);
    const { drift } = await stack.refresh();
    expect(drift).toMatchObject([{ status: "changed", paths: ["drift[0]", "exports.ip"] }]);
    expect(drift[0]?.fields[0]?.after).toContain("a: data.size");
    expect([(await stack.up(program)).outputs, await dataOf("a")]).toEqual([{ ip: "2" }, { size: "1" }]);

    await createDeployer({ cluster }).delete({ name: "web", namespace });
    expect((await stack.refresh()).drift).toMatchObject([{ status: "gone" }]);
    expect(actions(await stack.up(program))).toEqual(["create web"]);
  });

  it("has commands for its status, its history and a rollback, which the next up undoes", async () => {
    const { stack, namespace, dataOf } = await setUp();
    const sized =
      (size: string): Program =>
      ({ kubernetes }) =>
        kubernetes.release("web", { manifests: config("a", { size }) });
    await stack.up(sized("1"));
    await stack.up(sized("2"));
    expect((await stack.command("status")).text).toBe(
      `release ${namespace}/web: Succeeded, revision 2\n  ConfigMap ${namespace}/a`,
    );
    await expect(stack.command("rollback", { args: ["last"] })).rejects.toThrow("the number of a revision");
    expect((await stack.command("rollback")).text).toContain("The next up will undo this");
    expect(await dataOf("a")).toEqual({ size: "1" });
    expect((await stack.command("history")).text).toMatch(/^REVISION .*\n1 .*\n2 .*\n3 .*Rollback to 1$/);
    await stack.up(sized("2"));
    expect(await dataOf("a")).toEqual({ size: "2" });
  });

  it("with skipHelmHooks neither previews nor runs a hook", async (context) => {
    const { stack, namespace } = await setUp();
    const hook = {
      ...CONFIG,
      metadata: { name: "hook", ...hookOn("pre-install,pre-upgrade,pre-rollback,pre-delete") },
    };
    const chart = await scratchFolder(chartFiles([hook, config("a", { a: "{{ .Values.a }}" })]), context);
    const program =
      (a: number, skipHelmHooks: unknown = true): Program =>
      ({ kubernetes }) =>
        kubernetes.release("web", { chart, values: { a }, skipHelmHooks: skipHelmHooks as boolean });
    const previewed = async (next: Program) =>
      (await stack.preview(next)).changes[0]?.steps?.map(({ action }) => action);

    await expect(stack.preview(program(1, "yes"))).rejects.toThrow("skipHelmHooks");
    expect([await previewed(program(1, false)), await previewed(program(1))]).toEqual([
      ["create", "run"],
      ["create"],
    ]);
    for (const a of [1, 2]) await stack.up(program(a));
    await stack.command("rollback");
    expect(await previewed(() => Promise.resolve())).toEqual(["delete"]);
    await stack.destroy();
    expect(await cluster.get({ ...CONFIG, namespace, name: "hook" })).toBeUndefined();
  });

  it("follows what its transform does", async () => {
    const { stack, dataOf } = await setUp();
    const sized =
      (size: string): Program =>
      ({ kubernetes }) =>
        kubernetes.release("web", {
          name: "web",
          manifests: config("a"),
          transform: (objects) => objects.map((object) => ({ ...object, data: { size } })),
        });
    await stack.up(sized("1"));
    expect([
      actions(await stack.up(sized("1"))),
      actions(await stack.up(sized("2"))),
      await dataOf("a"),
    ]).toEqual([[], ["update web"], { size: "2" }]);
  });

  it("keeps its transform when it is declared again after a deletion that failed at its end", async () => {
    let failing = false;
    const end = () => {
      if (failing) throw new Error("Too late");
    };
    const other = definePlugin({ name: "other", contributes: [deployerHooks.contribute({ end })] });
    const { stack, dataOf } = await setUp({ plugins: [other] });
    const program: Program = ({ kubernetes }) =>
      kubernetes.release("web", {
        name: "web",
        manifests: config("a"),
        transform: (objects) => objects.map((object) => ({ ...object, data: { size: "1" } })),
      });
    await stack.up(program);
    failing = true;
    await expect(stack.destroy()).rejects.toThrow("Too late");
    failing = false;
    await stack.up(program);
    expect(await dataOf("a")).toEqual({ size: "1" });
  });

  it("is replaced under a new name, and stays under a new id", async () => {
    const { stack, dataOf } = await setUp();
    await stack.up(({ kubernetes }) => kubernetes.release("old", { manifests: config("a") }));
    const renamed = await stack.up(({ kubernetes }) =>
      kubernetes.release("web", { manifests: config("a") }, { formerId: "old" }),
    );
    expect([renamed.outputs.name, renamed.changes]).toEqual(["old", []]);
    const replaced = await stack.up(({ kubernetes }) =>
      kubernetes.release("web", { name: "new", manifests: config("b", { a: "b" }) }),
    );
    expect([replaced.changes[0]?.action, await dataOf("a"), await dataOf("b")]).toEqual([
      "replace",
      undefined,
      { a: "b" },
    ]);
  });

  it("takes another stack's release only when told to, and is then safe from that stack", async () => {
    const first = await setUp();
    const second = await setUp({ name: "second", namespace: first.namespace });
    const manifests = config("a", { a: "b" });
    await first.stack.up(({ kubernetes }) => kubernetes.release("web", { manifests }));
    await expect(
      second.stack.up(({ kubernetes }) => kubernetes.release("web", { manifests })),
    ).rejects.toThrow("belongs to shop/kubernetes.release:web");
    await second.stack.up(({ kubernetes }) => kubernetes.release("web", { manifests, takeOwnership: true }));
    await first.stack.destroy();
    expect(await first.dataOf("a")).toEqual({ a: "b" });
  });

  it("clears up after a failed creation, but never deletes what helm had installed", async (context) => {
    const { stack, namespace, dataOf } = await setUp();
    const chart = await scratchFolder(
      { "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("a", { a: "1" }) },
      context,
    );
    await helm4.run(["install", "old", chart, "-n", namespace, "--disable-openapi-validation"], {
      KUBECONFIG: shared.kubeconfig,
    });
    const exports = { size: { from: { ...CONFIG, name: "a" }, path: ".data.a", type: "number" } } as const;

    await expect(stack.up(({ kubernetes }) => kubernetes.release("old", { chart }))).rejects.toThrow(
      "was not made by a stack",
    );
    await expect(
      stack.up(({ kubernetes }) => kubernetes.release("old", { chart, exports, takeOwnership: true })),
    ).rejects.toThrow("not a number");
    await expect(
      stack.up(({ kubernetes }) =>
        kubernetes.release("new", { manifests: config("b", { a: "1" }), exports }),
      ),
    ).rejects.toThrow("not a number");
    expect(await dataOf("b")).toEqual({ a: "1" });
    await stack.destroy();
    expect([await dataOf("a"), await dataOf("b")]).toEqual([{ a: "1" }, undefined]);
  });

  it("neither upgrades nor deletes a release that helm has uninstalled and installed anew", async (context) => {
    const { stack, namespace, dataOf } = await setUp();
    const files = {
      "Chart.yaml": chartYaml("web"),
      "templates/a.yaml": configMap("a", { by: ".Values.by" }),
    };
    const chart = await scratchFolder(files, context);
    const helm = (...args) => helm4.run([...args, "-n", namespace], { KUBECONFIG: shared.kubeconfig });
    const program: Program = ({ kubernetes }) =>
      kubernetes.release("web", { chart, values: { by: "stack" } });
    await stack.up(program);
    await helm("uninstall", "web");
    await helm("install", "web", chart, "--set", "by=helm", "--disable-openapi-validation");
    await expect(stack.up(program)).rejects.toThrow("was not made by a stack");
    await stack.destroy();
    await expect(stack.up(program)).rejects.toThrow("was not made by a stack");
    expect(await dataOf("a")).toEqual({ by: "helm" });
  });

  it("is still the stack's after Helm's record was restored from a backup", async (context) => {
    const { stack, namespace, dataOf } = await setUp();
    const chart = await scratchFolder(
      { "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("a", { a: "1" }) },
      context,
    );
    const program: Program = ({ kubernetes }) => kubernetes.release("web", { chart });
    await stack.up(program);
    const ref = { apiVersion: "v1", kind: "Secret", namespace, name: "sh.helm.release.v1.web.v1" };
    const backup = await cluster.get(ref);
    await cluster.delete(ref);
    await cluster.create({
      ...backup,
      metadata: { ...backup.metadata, uid: undefined, resourceVersion: undefined },
    });
    await stack.up(program);
    await stack.destroy();
    expect(await dataOf("a")).toBeUndefined();
  });

  it("leaves a release that had only ever failed, if taking it over fails too", async () => {
    const { stack, namespace, dataOf } = await setUp();
    const manifests = [config("a", { a: "b" }), config("Bad")];
    const earlier = createDeployer({ cluster }).reconcile({ name: "web", namespace, manifests });
    await expect(earlier).rejects.toThrow("Bad");
    await expect(
      stack.up(({ kubernetes }) => kubernetes.release("web", { manifests, takeOwnership: true })),
    ).rejects.toThrow("Bad");
    await stack.destroy();
    expect(await dataOf("a")).toEqual({ a: "b" });
  });

  it("is not uninstalled by a stack that lost its state and then corrected a bad input", async () => {
    const first = await setUp();
    const { stack } = await setUp({ namespace: first.namespace });
    const from =
      (manifests: string | ReturnType<typeof config>): Program =>
      ({ kubernetes }) =>
        kubernetes.release("web", { manifests });
    await first.stack.up(from(config("a")));
    const before = await cluster.get(first.ref("a"));
    await expect(stack.up(from("./misspelt.yaml"))).rejects.toThrow("no such file");
    await stack.up(from(config("a")));
    expect(await cluster.get(first.ref("a"))).toEqual(before);
  });

  it("needs a name if its id is not one", async () => {
    const { stack } = await setUp();
    await expect(
      stack.up(({ kubernetes }) => kubernetes.release("Web_1", { manifests: [] })),
    ).rejects.toThrow("name: is required");
    expect(
      actions(
        await stack.up(({ kubernetes }) => kubernetes.release("Web_1", { name: "web", manifests: [] })),
      ),
    ).toEqual(["create Web_1"]);
  });

  it("uses the hooks, chart providers and readiness rules of other plugins", async () => {
    let frozen = false;
    const files = new Map(
      Object.entries({ "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("a", { a: "1" }) }).map(
        ([path, text]) => [path, Buffer.from(text)],
      ),
    );
    const assessed: unknown[] = [];
    const other = definePlugin({
      name: "other",
      contributes: [
        deployerHooks.contribute({ beforeAnyReconcile: () => ({ abort: frozen }) }),
        chartProviders.contribute({ scheme: "memory", fetch: () => Promise.resolve(files) }),
        readinessRules.contribute(
          defineRule({
            group: "",
            kind: "ConfigMap",
            assess: ({ metadata }) => (
              assessed.push(metadata?.name), { status: "ready", reason: "Seen", message: "" }
            ),
          }),
        ),
      ],
    });
    const { stack, dataOf } = await setUp({ plugins: [other] });
    await stack.up(async ({ kubernetes }) => [
      await kubernetes.release("web", { chart: "memory://web" }),
      await kubernetes.object("b", { manifest: config("b") }),
    ]);
    expect(new Set(assessed)).toEqual(new Set(["a", "b"]));
    frozen = true;
    await expect(stack.destroy()).rejects.toThrow("A hook stopped the run");
    expect(await dataOf("a")).toEqual({ a: "1" });
  });
});
