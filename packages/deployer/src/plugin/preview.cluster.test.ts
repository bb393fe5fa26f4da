import { holdsPlaceholder } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { connectCluster, groupOf, type Manifest } from "@longshore/kube";
import type { Rule } from "@longshore/readiness";
import { describe, expect, it, type TestContext } from "vitest";
import { chartYaml, configMap, helm3, helm4 } from "../../test/helm.js";
import { chartFiles, widgets } from "../../test/objects.js";
import { actions, CONFIG, cluster, config, type Program, setUp, shared } from "../../test/plugin-stack.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { helmRenderer } from "../charts/index.js";
import { kubernetes } from "./index.js";

/** A user who may only get and list these resources in a new namespace, and one stack there for any user. */
async function withReader({ onTestFinished }: TestContext, resources: string[]) {
  const namespace = await shared.createNamespace("preview");
  const rules = [{ apiGroups: [""], resources, verbs: ["get", "list"] }];
  const reader = await connectCluster({
    kubeconfig: await shared.kubeconfigFor({ serviceAccount: "reader", namespace, rules }),
  });
  onTestFinished(() => reader.close());
  const state = memoryState();
  const stackAs = (user: typeof cluster) =>
    createStack({ name: "shop", plugins: [kubernetes({ cluster: { ...user, namespace } })], state });
  return { namespace, reader, stackAs };
}

describe.concurrent("a preview", () => {
  it("lists the objects of a new release, and goes on past its exports", async () => {
    const { stack, namespace } = await setUp();
    const { changes, partial } = await stack.preview(async ({ kubernetes }) => {
      const exports = {
        host: { from: { ...CONFIG, name: "db" }, path: ".data.host", type: "string" },
      } as const;
      const db = await kubernetes.release("db", { manifests: config("db", { host: "db.local" }), exports });
      const labels = { host: db.exports.host };
      await kubernetes.object("web", { manifest: { ...CONFIG, metadata: { name: "web", labels } } });
      expect(holdsPlaceholder(db.exports.host)).toBe(true);
    });
    expect(partial).toBe(true);
    expect(changes).toMatchObject([
      { action: "create", steps: [{ action: "create", subject: `ConfigMap ${namespace}/db` }] },
      { action: "create", assumed: true, unchecked: [expect.stringContaining("placeholder")] },
    ]);
  });

  it("lists what a release's deletion deletes, keeps and runs, and holds up to that", async (context) => {
    const { stack, namespace, ref, dataOf } = await setUp();
    const marked = (name: string, annotations: object) =>
      ({ ...CONFIG, metadata: { name, annotations } }) as Manifest;
    const objects = [
      config("goes"),
      config("moves", { a: "1" }),
      marked("kept", { "helm.sh/resource-policy": "keep" }),
      marked("setup", { "helm.sh/hook": "pre-install" }),
      marked("backup", { "helm.sh/hook": "pre-delete", "helm.sh/hook-delete-policy": "hook-succeeded" }),
    ];
    const chart = await scratchFolder(chartFiles(objects), context);
    await stack.up(({ kubernetes }) => kubernetes.release("web", { chart }));
    const next: Program = ({ kubernetes }) =>
      kubernetes.object("moves", { manifest: config("moves", { a: "1" }), takeOwnership: true });
    const { plan } = await stack.plan(next);
    const [, deletion] = plan.changes;
    expect(deletion?.steps?.map(({ action, subject }) => `${action} ${subject}`)).toEqual([
      `delete ConfigMap ${namespace}/goes`,
      `run pre-delete hook ConfigMap ${namespace}/backup`,
    ]);
    expect(deletion?.warnings).toEqual([
      `ConfigMap ${namespace}/setup is not deleted: a hook created it`,
      `ConfigMap ${namespace}/moves is not deleted: it now belongs to resource shop/kubernetes.object:moves`,
      `ConfigMap ${namespace}/kept is not deleted: its helm.sh/resource-policy is keep`,
    ]);

    const keep = (value: string | null) =>
      cluster.patch(ref("kept"), { metadata: { annotations: { "helm.sh/resource-policy": value } } });
    await keep(null);
    await expect(stack.up(next, { plan })).rejects.toThrow(`would also delete ConfigMap ${namespace}/kept`);
    await keep("keep");
    await stack.up(next, { plan });
    expect([await cluster.get(ref("goes")), await dataOf("moves")]).toEqual([undefined, { a: "1" }]);
  });

  it("of an object shows a hand-edited key that the manifest drops, which then goes", async () => {
    const { stack, edit, dataOf } = await setUp();
    const holding =
      (data: Record<string, string>): Program =>
      ({ kubernetes }) =>
        kubernetes.object("one", { manifest: config("one", data) });
    await stack.up(holding({ a: "1", b: "1" }));
    await edit("one", { b: "9", theirs: "9" });
    const { changes } = await stack.preview(holding({ a: "1" }));
    expect(changes[0]?.steps).toMatchObject([{ action: "update", fields: [{ path: "data.b" }] }]);
    await stack.up(holding({ a: "1" }));
    expect(await dataOf("one")).toEqual({ a: "1", theirs: "9" });
  });

  it("lists what the old half of a replacement deletes", async () => {
    const { stack, namespace } = await setUp();
    const named =
      (name: string): Program =>
      async ({ kubernetes }) => {
        await kubernetes.release("web", { name, manifests: config(`${name}-web`) });
        await kubernetes.object("one", { manifest: config(name) });
      };
    await stack.up(named("old"));
    const { changes } = await stack.preview(named("new"));
    expect(changes).toMatchObject(
      ["-web", ""].map((suffix) => ({
        action: "replace",
        steps: [
          { action: "create", subject: `ConfigMap ${namespace}/new${suffix}` },
          { action: "delete", subject: `ConfigMap ${namespace}/old${suffix}` },
        ],
      })),
    );
  });

  it.for<[string, Program]>([
    ["no-such-chart", ({ kubernetes }) => kubernetes.release("web", { chart: "./no-such-chart" })],
    ["Bad", ({ kubernetes }) => kubernetes.release("web", { manifests: config("Bad") })],
    ["Bad", ({ kubernetes }) => kubernetes.object("web", { manifest: config("Bad") })],
    ["Widget", ({ kubernetes }) => kubernetes.object("web", { manifest: widgets("nowhere").widget("w") })],
  ])("fails for what would fail up: %s", async ([message, program]) => {
    const { stack } = await setUp();
    await expect(stack.preview(program)).rejects.toThrow(message);
  });

  it("marks a kind as not checked if an earlier change brings its CRD", async () => {
    const { stack, namespace } = await setUp();
    const { crd, widget } = widgets(namespace);
    const { changes } = await stack.preview(async ({ kubernetes }) => {
      await kubernetes.object("crd", { manifest: crd });
      await kubernetes.object("one", { manifest: widget("one") });
      await kubernetes.release("two", { manifests: widget("two") });
    });
    expect(changes.map(({ unchecked = [] }) => unchecked.length)).toEqual([0, 1, 1]);
  });

  it("shows a takeover as the diff against the live object", async () => {
    const { stack, namespace } = await setUp();
    await cluster.create(
      { ...config("a", { size: "large" }), metadata: { name: "a", namespace } },
      { fieldManager: "someone" },
    );
    const { changes } = await stack.preview(({ kubernetes }) =>
      kubernetes.object("it", { manifest: config("a", { size: "small" }) }, { adopt: true }),
    );
    expect(changes).toMatchObject([{ action: "update", reason: "adopted" }]);
    expect(changes[0]?.steps?.[0]?.fields).toContainEqual({
      path: "data.size",
      before: '"large"',
      after: '"small"',
    });
  });

  it("of an adopted Helm release names the values that it loses and the hooks that would run", async (context) => {
    const { stack, namespace } = await setUp();
    const hook = (name: string, event: string) =>
      JSON.stringify({ ...config(name), metadata: { name, annotations: { "helm.sh/hook": event } } });
    const files = {
      "Chart.yaml": chartYaml("web"),
      "values.yaml": "size: small",
      "templates/a.yaml": configMap("a", { size: ".Values.size" }),
      "templates/migrate.yaml": hook("migrate", "pre-upgrade"),
      "templates/probe.yaml": hook("probe", "test"),
    };
    const chart = await scratchFolder(files, context);
    await helm3.run(
      ["install", "web", chart, "-n", namespace, "--set", "size=large", "--disable-openapi-validation"],
      { KUBECONFIG: shared.kubeconfig },
    );
    const program: Program = ({ kubernetes }) => kubernetes.release("web", { chart }, { adopt: true });

    expect((await stack.command("render", { program })).text).toMatch(/size: "?small/);
    expect((await stack.preview(program)).changes).toMatchObject([
      {
        reason: "adopted",
        warnings: [expect.stringMatching(/loses these values.*: size$/)],
        steps: [
          { action: "update", fields: [{ path: "data.size", before: '"large"', after: '"small"' }] },
          { action: "run", subject: expect.stringMatching(/^pre-upgrade hook ConfigMap .*migrate$/) },
        ],
      },
    ]);
    await stack.up(program);
    expect((await stack.command("test")).text).toMatch(/^Passed: ConfigMap .*probe$/);
  });

  it("needs only get and list, and says that it then compares on the client", async (context) => {
    const { reader, stackAs } = await withReader(context, ["configmaps", "secrets"]);
    const program =
      (data: Record<string, string>, other: string): Program =>
      async ({ kubernetes }) => [
        await kubernetes.release("web", { manifests: [config("a", data), config(other)] }),
        await kubernetes.object("it", { manifest: config("b", data) }),
      ];
    await stackAs(cluster).up(program({ size: "1", dropped: "1" }, "old"));
    expect(actions(await stackAs(reader).preview(program({ size: "1", dropped: "1" }, "old")))).toEqual([]);

    const next = program({ size: "2" }, "new");
    const [limited, full] = [await stackAs(reader).preview(next), await stackAs(cluster).preview(next)];
    expect(limited.changes.map(({ steps }) => steps)).toEqual(full.changes.map(({ steps }) => steps));
    for (const { unchecked } of limited.changes)
      expect(unchecked).toEqual([expect.stringContaining("compared on the client")]);
  });

  it("gives a chart's lookup and a readiness rule no bigint", async (context) => {
    const namespace = await shared.createNamespace("preview");
    const { crd, widget, kind } = widgets(namespace);
    const sizes = new Set<string>();
    const rule: Rule = {
      group: groupOf(kind),
      kind: kind.kind,
      assess({ spec }) {
        sizes.add(typeof (spec as { size: unknown }).size);
        return { status: "ready", reason: "Ready", message: "It is ready." };
      },
    };
    const renderer = helmRenderer({ command: helm4.command });
    const plugins = [kubernetes({ cluster: { ...cluster, namespace }, rules: [rule], renderer })];
    const stack = createStack({ name: "shop", plugins, state: memoryState() });
    const size = `{{ (lookup \`${kind.apiVersion}\` \`Widget\` .Release.Namespace \`b\`).spec.size }}`;
    const chart = await scratchFolder(chartFiles([config("seen", { size })]), context);
    const program: Program = async ({ kubernetes }) => {
      const spec = { size: 2n ** 53n + 1n };
      await kubernetes.release("a", { manifests: [crd, widget("a", spec)] });
      await kubernetes.object("b", { manifest: widget("b", spec) });
      await kubernetes.release("reader", { chart });
    };
    await stack.up(({ kubernetes }) => kubernetes.release("a", { manifests: crd }));
    expect((await stack.preview(program)).changes.at(-1)?.steps).toMatchObject([{ action: "create" }]);
    await stack.up(program);
    expect([...sizes]).toEqual(["number"]);
  });

  it("holds up to a plan that was made without write permission", async (context) => {
    const { namespace, reader, stackAs } = await withReader(context, ["services", "secrets"]);
    const kind = { apiVersion: "v1", kind: "Service" };
    const program =
      (type: string): Program =>
      async ({ kubernetes }) => {
        const spec = { type, selector: { app: "web" }, ports: [{ port: 80 }] };
        await kubernetes.release("web", { manifests: [{ ...kind, metadata: { name: "a" }, spec }] });
        await kubernetes.object("it", { manifest: { ...kind, metadata: { name: "b" }, spec } });
      };
    await stackAs(cluster).up(program("NodePort"));
    // The server also drops the node port and the traffic policy, which the client cannot foresee.
    const next = program("ClusterIP");
    const { plan } = await stackAs(reader).plan(next);

    for (const name of ["a", "b"]) {
      const select = (app: string) =>
        cluster.patch({ ...kind, namespace, name }, { spec: { selector: { app } } });
      await select("hotfix");
      await expect(stackAs(cluster).up(next, { plan })).rejects.toThrow(
        `it would change spec.selector.app of Service ${namespace}/${name} otherwise than the plan shows`,
      );
      await select("web");
    }
    expect((await stackAs(cluster).up(next, { plan })).changes).toHaveLength(2);
  });
});
