import type { ResourceChange } from "@longshore/engine";
import { createStack, memoryState } from "@longshore/engine";
import { describe, expect, it } from "vitest";
import { chartYaml, configMap } from "../../test/helm.js";
import { widgets } from "../../test/objects.js";
import { actions, CONFIG, cluster, config, type Program, shared } from "../../test/plugin-stack.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { kubernetes } from "./index.js";

/** With the built-in renderer, and a plugin that stays open, so that one run's forecast could reach the next. */
async function setUp() {
  const namespace = await shared.createNamespace("forecast");
  const plugins = [kubernetes({ cluster: { ...cluster, namespace } })] as const;
  const stack = createStack({ name: "shop", plugins, state: memoryState(), keepPluginsOpen: true });
  return {
    stack,
    namespace,
    get: (name: string) => cluster.get({ ...CONFIG, namespace, name }),
    /** Plans, and checks that `up` accepts the plan. */
    async planAndApply(program: Program) {
      const preview = await stack.plan(program);
      return { ...preview, applied: actions(await stack.up(program, { plan: preview.plan })) };
    },
  };
}

const stepsOf = ({ changes }: { changes: readonly ResourceChange[] }) =>
  changes.flatMap(({ id, steps = [] }) =>
    steps.map(({ action, subject }) => `${id}: ${action} ${subject.replace(/ .*\//, " ")}`),
  );

const lookupChart = (name: string) => ({
  "Chart.yaml": chartYaml("app"),
  "templates/a.yaml": configMap("app", {
    v: `(lookup "v1" "ConfigMap" .Release.Namespace "${name}").data.v`,
  }),
});

describe.concurrent("a chart in a preview", () => {
  it("sees the kinds that an earlier change adds", async (context) => {
    const { stack, namespace, planAndApply } = await setUp();
    const { crd, widget } = widgets(namespace);
    const object = widget("w");
    const template = `{{ if .Capabilities.APIVersions.Has "${object.apiVersion}" }}\n${JSON.stringify(object)}\n{{ end }}`;
    const chart = await scratchFolder(
      { "Chart.yaml": chartYaml("app"), "templates/w.yaml": template },
      context,
    );
    const app: Program = ({ kubernetes }) => kubernetes.release("app", { chart });
    await stack.up(app);
    const preview = await planAndApply(async (scope, ...rest) => {
      await scope.kubernetes.release("crd", { manifests: crd });
      await app(scope, ...rest);
    });
    expect(stepsOf(preview)).toContain("app: create Widget w");
    expect([preview.partial, actions(preview)]).toEqual([false, preview.applied]);
  });

  it("looks up what an earlier change writes, and is then assumed", async (context) => {
    const { stack, get, planAndApply } = await setUp();
    const chart = await scratchFolder(lookupChart("source"), context);
    const program =
      (v: string): Program =>
      async ({ kubernetes }) => {
        await kubernetes.object("source", { manifest: config("source", { v }) });
        await kubernetes.release("app", { chart });
      };
    expect(stepsOf(await planAndApply(program("one")))).toContain("app: create ConfigMap app");
    const { changes, partial } = await planAndApply(program("two"));
    expect(changes[1]).toMatchObject({
      assumed: true,
      unchecked: [expect.stringContaining("looks up ConfigMap")],
      steps: [{ fields: [{ path: "data.v", before: '"one"', after: '"two"' }] }],
    });
    expect([partial, (await get("app"))?.data]).toEqual([true, { v: "two" }]);
    expect(await stack.preview(program("two"))).toMatchObject({ changes: [], partial: false });
  });

  it("fails for a missing object, unless an earlier change may have a controller create it", async (context) => {
    const { stack } = await setUp();
    const chart = await scratchFolder(lookupChart("generated"), context);
    const { changes, partial } = await stack.preview(async ({ kubernetes }) => {
      await kubernetes.object("request", { manifest: config("request") });
      await kubernetes.release("app", { chart });
    });
    expect([partial, changes[1]?.unchecked?.join()]).toEqual([true, expect.stringContaining("nil pointer")]);
    await expect(stack.preview(({ kubernetes }) => kubernetes.release("app", { chart }))).rejects.toThrow(
      "nil pointer",
    );
  });
});

it.concurrent("a wait that exports from an object which an earlier change writes is an assumed change", async () => {
  const { stack, namespace, planAndApply } = await setUp();
  const from = { ...CONFIG, namespace, name: "source" };
  const program =
    (v: string): Program =>
    async ({ kubernetes }) => {
      await kubernetes.object("source", { manifest: config("source", { v }) });
      await kubernetes.wait("read", { objects: [from], exports: { v: { from, path: ".data.v" } } });
    };
  await stack.up(program("one"));
  const preview = await planAndApply(program("two"));
  expect([preview.changes[1]?.assumed, actions(preview)]).toEqual([true, preview.applied]);
});

describe.concurrent("a preview of an object that", () => {
  type Scope = Parameters<Program>[0];
  const release = ({ kubernetes }: Scope, id: string, hasIt: boolean, takeOwnership = false) =>
    kubernetes.release(id, {
      takeOwnership,
      manifests: [config(id), ...(hasIt ? [config("x", { id })] : [])],
    });

  it("an earlier release prunes shows its creation", async () => {
    const { stack, planAndApply } = await setUp();
    await stack.up(async (scope) => [await release(scope, "a", true), await release(scope, "b", false)]);
    const preview = await planAndApply(async (scope) => [
      await release(scope, "a", false),
      await release(scope, "b", true),
    ]);
    expect(stepsOf(preview)).toEqual(["a: delete ConfigMap x", "b: create ConfigMap x"]);
  });

  it.for(["release", "object"])("an earlier %s takes over shows no deletion", async (kind) => {
    const { stack, get, planAndApply } = await setUp();
    await stack.up((scope) => release(scope, "a", true));
    const uid = (await get("x"))?.metadata.uid;
    const preview = await planAndApply(async (scope) => {
      if (kind === "release") await release(scope, "b", true, true);
      else await scope.kubernetes.object("b", { manifest: config("x"), takeOwnership: true });
      await release(scope, "a", false);
    });
    expect(stepsOf(preview).filter((step) => step.endsWith(" x"))).toEqual(["b: update ConfigMap x"]);
    expect([actions(preview), (await get("x"))?.metadata.uid]).toEqual([preview.applied, uid]);
  });

  it("an earlier release creates shows its adoption", async () => {
    const { planAndApply } = await setUp();
    const preview = await planAndApply(async (scope) => {
      await release(scope, "a", true);
      await scope.kubernetes.object("b", { manifest: config("x", { id: "b" }), takeOwnership: true });
    });
    expect([actions(preview), preview.applied]).toEqual([
      ["create a", "update b"],
      ["create a", "update b"],
    ]);
  });

  it.for<[string, Program]>([
    ["in turn", async (scope) => [await release(scope, "a", true), await release(scope, "b", true)]],
    ["in parallel", (scope) => Promise.all([release(scope, "a", true), release(scope, "b", true)])],
    [
      "as a release and an object",
      async (scope) => [
        await release(scope, "a", true),
        await scope.kubernetes.object("b", { manifest: config("x") }),
      ],
    ],
  ])("two resources create fails: %s", async ([, program]) => {
    const { stack } = await setUp();
    await expect(stack.preview(program)).rejects.toMatchObject({ cause: { code: "RELEASE_NOT_OWNER" } });
  });

  it("is new keeps its Namespace from being deleted", async () => {
    const { stack, namespace } = await setUp();
    const name = `${namespace}-inner`;
    const manifests = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    await stack.up(({ kubernetes }) => kubernetes.release("ns", { manifests, deleteNamespaces: true }));
    const { changes } = await stack.preview(({ kubernetes }) =>
      kubernetes.object("x", { manifest: { ...CONFIG, metadata: { name: "x", namespace: name } } }),
    );
    expect(changes[1]).toMatchObject({ action: "delete", warnings: [expect.stringContaining(`${name}/x`)] });
    expect(changes[1]?.steps).toBeUndefined();
  });
});
