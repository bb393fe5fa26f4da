import { describe, expect, it } from "vitest";
import { chartFiles, configMap, hookOn, job, widgets } from "../../test/objects.js";
import { CONFIG, cluster, config, type Program, setUp } from "../../test/plugin-stack.js";
import { scratchFolder } from "../../test/scratch-files.js";

type Scope = Parameters<Program>[0];

async function setUpWithNamespace() {
  const site = await setUp();
  const name = `${site.namespace}-inner`;
  const ref = { apiVersion: "v1", kind: "Namespace", name };
  return {
    ...site,
    name,
    inner: { apiVersion: "v1", kind: "Namespace", metadata: { name } },
    data: { ...CONFIG, metadata: { name: "data", namespace: name } },
    phase: async () => ((await cluster.get(ref))?.status as { phase: string } | undefined)?.phase,
  };
}

const warning = (text: string): unknown =>
  expect.objectContaining({ level: "warning", message: expect.stringContaining(text) as unknown });

describe.concurrent("a Namespace is kept", () => {
  it("while a declared object is in it", async () => {
    const { stack, events, name, inner, data, phase } = await setUpWithNamespace();
    const rest = ({ kubernetes }: Scope) => kubernetes.object("data", { manifest: data });
    await stack.up(async (scope) => {
      await scope.kubernetes.object("ns", { manifest: inner, deleteNamespaces: true });
      await rest(scope);
    });
    await stack.up(rest);
    expect(await phase()).toBe("Active");
    expect(events).toContainEqual(
      warning(`Namespace ${name} is not deleted: ConfigMap ${name}/data of the resource "data"`),
    );
  });

  it("from pruning while another release has its record in it", async () => {
    const { stack, name, inner, phase } = await setUpWithNamespace();
    const program =
      (manifests: object[]): Program =>
      async ({ kubernetes }) => {
        await kubernetes.release("base", { manifests: [config("a"), ...manifests], deleteNamespaces: true });
        await kubernetes.release("app", { namespace: name, manifests: [] });
      };
    await stack.up(program([inner]));
    const [change] = (await stack.preview(program([]))).changes;
    expect(change?.steps).toBeUndefined();
    expect(change?.warnings).toEqual([expect.stringContaining(`release ${name}/app of the resource "app"`)]);
    await stack.up(program([]));
    expect(await phase()).toBe("Active");
  });

  it("while it holds an object that the run leaves because it existed before", async () => {
    const { stack, inner, data, phase } = await setUpWithNamespace();
    const program: Program = async ({ kubernetes }) => {
      await kubernetes.object("ns", { manifest: inner, deleteNamespaces: true });
      await kubernetes.object("data", { manifest: data });
    };
    await stack.up(program);
    await stack.forget(["kubernetes.object:data"]);
    await stack.up(program);
    await stack.destroy();
    expect(await phase()).toBe("Active");
  });

  it("while a remaining release declares an object in it as a fallback", async () => {
    const { stack, inner, data, phase } = await setUpWithNamespace();
    const container = ({ kubernetes }: Scope) =>
      kubernetes.object("ns", { manifest: inner, deleteNamespaces: true });
    const heir = ({ kubernetes }: Scope) =>
      kubernetes.release("heir", { manifests: data, policy: "fallback" });
    await stack.up(container);
    await cluster.create(data);
    await stack.up(async (scope) => [await container(scope), await heir(scope)]);
    await stack.up(heir);
    expect(await phase()).toBe("Active");
  });

  it.for(["an earlier run retained", "another stack manages"])(
    "while it holds an object that %s",
    async (how) => {
      const { stack, namespace, inner, data, phase } = await setUpWithNamespace();
      const container = ({ kubernetes }: Scope) =>
        kubernetes.object("ns", { manifest: inner, deleteNamespaces: true });
      const content = ({ kubernetes }: Scope) =>
        kubernetes.object("data", { manifest: data }, { retainOnDelete: true });
      await stack.up(container);
      if (how === "another stack manages")
        await (await setUp({ name: "other", namespace })).stack.up(content);
      else {
        await stack.up(async (scope) => [await container(scope), await content(scope)]);
        await stack.up(container);
      }
      const [change] = (await stack.preview(() => Promise.resolve())).changes;
      expect(change?.warnings).toEqual([
        expect.stringMatching(/data would be deleted with it.*kubernetes.object:data/),
      ]);
      await stack.destroy();
      expect(await phase()).toBe("Active");
    },
  );
});

it.concurrent.for(["before", "after"])(
  "a preview deletes a Namespace whose other resources are deleted %s it, unless one keeps an object",
  async (when) => {
    const { stack, name, inner, data } = await setUpWithNamespace();
    const container = ({ kubernetes }: Scope) =>
      kubernetes.object("ns", { manifest: inner, deleteNamespaces: true, takeOwnership: true });
    const program =
      (policy?: "keep"): Program =>
      async (scope) => {
        if (when === "before") await container(scope);
        await scope.kubernetes.release("app", { namespace: name, manifests: config("a"), policy });
        await scope.kubernetes.object("data", { manifest: data });
        if (when === "after") await container(scope);
      };
    const stepsOfNamespace = async () =>
      (await stack.preview(() => Promise.resolve())).changes.find(({ id }) => id === "ns")?.steps;
    await stack.up(program());
    expect(await stepsOfNamespace()).toMatchObject([{ action: "delete", subject: `Namespace ${name}` }]);
    await stack.up(program("keep"));
    expect((await stepsOfNamespace()) ?? []).toEqual([]);
  },
);

it.concurrent.for(["before", "after"])(
  "a Namespace lists the same if a release with hooks and a CRD are deleted %s it",
  async (when, context) => {
    const { stack, namespace, name, inner } = await setUpWithNamespace();
    const { crd, widget } = widgets(namespace);
    const chart = await scratchFolder(
      chartFiles([job("migrate", { metadata: hookOn("pre-install") })]),
      context,
    );
    const container = ({ kubernetes }: Scope) =>
      kubernetes.object("ns", { manifest: inner, deleteNamespaces: true, takeOwnership: true });
    await stack.up(async (scope) => {
      if (when === "before") await container(scope);
      await scope.kubernetes.release("app", { namespace: name, chart });
      await scope.kubernetes.object("crd", { manifest: crd, deleteCrds: true });
      if (when === "after") await container(scope);
    });
    await cluster.create({ ...widget("by-hand"), metadata: { name: "by-hand", namespace: name } });
    const { changes } = await stack.preview(() => Promise.resolve());
    expect(changes.find(({ id }) => id === "ns")?.steps?.map(({ subject }) => subject)).toEqual([
      `Widget ${name}/by-hand`,
      `Namespace ${name}`,
    ]);
  },
);

it.concurrent("what a delete hook leaves in a Namespace does not differ from the plan", async (context) => {
  const { stack, name, inner } = await setUpWithNamespace();
  const chart = await scratchFolder(chartFiles([configMap("script", {}, hookOn("pre-delete"))]), context);
  const container = ({ kubernetes }: Scope) =>
    kubernetes.object("ns", { manifest: inner, deleteNamespaces: true });
  await stack.up(async (scope) => {
    await container(scope);
    await scope.kubernetes.release("app", { namespace: name, chart });
  });
  const stepsOfNamespace = async () =>
    (await stack.preview(() => Promise.resolve())).changes.find(({ id }) => id === "ns")?.steps;
  const planned = await stepsOfNamespace();
  await stack.up(container);
  expect(await cluster.get({ ...CONFIG, namespace: name, name: "script" })).toBeDefined();
  expect(await stepsOfNamespace()).toEqual(planned);
});

describe.concurrent("a CRD", () => {
  it.for([true, false])(
    "is kept by destroy if an object of its kind is retained: %s",
    async (retainOnDelete) => {
      const { stack, namespace } = await setUp();
      const { crd, widget } = widgets(namespace);
      await stack.up(async ({ kubernetes }) => {
        await kubernetes.release("operator", { manifests: crd, deleteCrds: true });
        await kubernetes.release("db", { manifests: widget("db") }, { retainOnDelete });
      });
      await stack.destroy();
      const live = await cluster.get({
        apiVersion: crd.apiVersion,
        kind: crd.kind,
        name: crd.metadata.name ?? "",
      });
      expect(live !== undefined && !live.metadata.deletionTimestamp).toBe(retainOnDelete);
    },
  );
});
