import { inspect } from "node:util";
import { isSecret, secret } from "@longshore/core";
import { createStack, memoryState } from "@longshore/engine";
import { manualClock } from "@longshore/waiter";
import { describe, expect, it } from "vitest";
import { actions, CONFIG, cluster, config, type Program, setUp, shared } from "../../test/plugin-stack.js";
import { skippingClock } from "../../test/skipping-clock.js";
import { kubernetes } from "./index.js";

describe.concurrent("kubernetes.object", () => {
  const sized =
    (size: string, name = "a"): Program =>
    ({ kubernetes }) =>
      kubernetes.object("it", { manifest: config(name, { size }) });

  it("is created, left alone, updated, repaired, replaced and deleted", async () => {
    const { stack, ref, dataOf, edit } = await setUp();
    expect((await stack.up(sized("1"))).outputs).toMatchObject({ ref: ref("a"), uid: expect.any(String) });
    expect(actions(await stack.up(sized("1")))).toEqual([]);
    expect((await stack.preview(sized("2"))).changes[0]?.fields).toEqual([
      { path: "manifest.data.size", before: '"1"', after: '"2"' },
    ]);
    await stack.up(sized("2"));

    await edit("a", { size: "9", theirs: "kept" });
    expect((await stack.refresh()).drift[0]?.fields[0]?.after).toContain("data.size");
    await stack.up(sized("2"));
    expect([await dataOf("a"), (await stack.refresh()).drift]).toEqual([{ size: "2", theirs: "kept" }, []]);
    await cluster.delete(ref("a"));
    expect([actions(await stack.up(sized("2"))), await dataOf("a")]).toEqual([["update it"], { size: "2" }]);

    await stack.up(sized("2", "b"));
    expect([await dataOf("a"), await dataOf("b")]).toEqual([undefined, { size: "2" }]);
    await stack.destroy();
    expect(await dataOf("b")).toBeUndefined();
  });

  it("costs no watch if it is ready at once, and then one read a run", async () => {
    const namespace = await shared.createNamespace("plugin");
    const calls: string[] = [];
    const noted = (["get", "list", "snapshot", "watch", "apply"] as const).map((verb) => [
      verb,
      (...args: [{ kind: string }]): unknown => {
        calls.push(`${verb} ${args[0].kind}`);
        return Reflect.apply(cluster[verb].bind(cluster), undefined, args);
      },
    ]);
    // Time stands still, so what `find` saw is fresh however slow the machine is.
    const clock = manualClock();
    const plugin = kubernetes({ clock, cluster: { ...cluster, namespace, ...Object.fromEntries(noted) } });
    const stack = createStack({ name: "shop", plugins: [plugin], state: memoryState() });
    await stack.up(sized("1"));
    expect(calls.splice(0)).toEqual(["get Namespace", "get ConfigMap", "apply ConfigMap"]);

    await cluster.patch(
      { ...CONFIG, namespace, name: "a" },
      { data: { theirs: "1" } },
      { fieldManager: "x" },
    );
    expect([(await stack.refresh()).drift, actions(await stack.up(sized("1")))]).toEqual([[], []]);
    expect(calls).toEqual(["get ConfigMap", "get ConfigMap"]);
  });

  it("neither takes nor deletes an object of someone else's", async () => {
    const { stack, namespace, dataOf } = await setUp();
    await cluster.create({ ...config("a", { size: "theirs" }), metadata: { name: "a", namespace } });
    await expect(stack.up(sized("1"))).rejects.toThrow("Set takeOwnership");
    await stack.up(({ kubernetes }) =>
      kubernetes.object("it", { manifest: config("a"), policy: "fallback" }),
    );
    await stack.destroy();
    expect(await dataOf("a")).toEqual({ size: "theirs" });
  });

  it("keeps a Namespace unless asked", async () => {
    const { stack, namespace } = await setUp();
    const manifest = { apiVersion: "v1", kind: "Namespace", metadata: { name: `${namespace}-own` } };
    const { ref } = (await stack.up(({ kubernetes }) => kubernetes.object("it", { manifest }))).outputs;
    await stack.destroy();
    expect([ref.namespace, (await cluster.get(ref))?.status]).toEqual([undefined, { phase: "Active" }]);
  });

  it("exports from itself, and shows a Secret's data nowhere", async () => {
    const { stack, events } = await setUp();
    const login = (password: string) => (scope: Parameters<Program>[0]) =>
      scope.kubernetes.object("login", {
        manifest: {
          apiVersion: "v1",
          kind: "Secret",
          metadata: { name: "login" },
          stringData: { password, token: secret("uvwxyz") },
        },
        exports: { password: { path: ".data.password" } },
      });
    const { outputs } = await stack.up(login("hunter2"));
    expect(outputs.exports.password.reveal()).toBe("hunter2");
    expect(isSecret(outputs.fingerprint)).toBe(true);
    const preview = await stack.preview(login("hunter3"));
    expect(actions(preview)).toEqual(["update login"]);
    expect(inspect([preview.changes, events], { depth: 9 })).not.toMatch(/hunter|aHVudGVy|uvwxyz/);
  });

  it("says why it is not ready", async () => {
    const { stack } = await setUp();
    const manifest = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "web" },
      spec: { containers: [{ name: "web", image: "web:missing" }] },
    };
    await expect(
      stack.up(({ kubernetes }) => kubernetes.object("web", { manifest, gracePeriod: 0 })),
    ).rejects.toThrow(/web:missing/);
    await stack.destroy();
  });
});

describe.concurrent("kubernetes.wait", () => {
  it("holds a program back in every run, or only in the first", async () => {
    const { stack, namespace, ref, edit, events } = await setUp();
    await cluster.apply({ ...config("a", { open: "no" }), metadata: { name: "a", namespace } });
    const gate = {
      objects: [ref("a")],
      until: { cel: "self.data.open == 'yes'" },
      exports: { by: { from: ref("a"), path: ".data.by" } },
    };
    const program: Program = async ({ kubernetes }) => {
      const [always] = await Promise.all([
        kubernetes.wait("always", gate),
        kubernetes.wait("once", { ...gate, once: true }),
      ]);
      return always;
    };

    const running = stack.up(program);
    await expect
      .poll(() => events, { timeout: 30_000 })
      .toContainEqual(expect.objectContaining({ type: "stack.progress" }));
    await edit("a", { open: "yes", by: "me" });
    expect((await running).outputs).toMatchObject({ objects: [ref("a")], exports: { by: "me" } });
    expect(actions(await stack.up(program))).toEqual([]);
    await edit("a", { by: "you" });
    expect((await stack.up(program)).outputs).toMatchObject({ exports: { by: "you" } });
    await edit("a", { open: "no" });
    expect(actions(await stack.preview(program))).toEqual(["update always"]);
  });

  it("names what it was waiting for when time is up", async () => {
    const clock = skippingClock();
    const { stack, events } = await setUp({ clock });
    const selector = { ...CONFIG, labels: { no: "such" } };
    const failure = stack
      .up(({ kubernetes }) => kubernetes.wait("it", { selector, timeout: "1h" }))
      .catch(String);
    await expect.poll(() => JSON.stringify(events), { timeout: 60_000 }).toContain("0 matches");
    clock.skip("1h");
    expect(await failure).toMatch(/timed out after 1h.*ConfigMap/s);
  });

  it("takes an export for gone only if it is, however slow the server", async () => {
    const namespace = await shared.createNamespace("plugin");
    const from = { ...CONFIG, namespace, name: "a" };
    await cluster.apply({ ...config("a", { ip: "1" }), metadata: { name: "a", namespace } });
    const clock = skippingClock();
    const get: typeof cluster.get = (ref, options) => (clock.skip("10s"), cluster.get(ref, options));
    const plugins = [kubernetes({ clock, cluster: { ...cluster, get } })] as const;
    const stack = createStack({ name: "shop", plugins, state: memoryState() });
    const program: Program = ({ kubernetes }) =>
      kubernetes.wait("it", { objects: [from], exports: { ip: { from, path: ".data.ip" } } });
    await stack.up(program);
    expect(actions(await stack.preview(program))).toEqual([]);
    await cluster.patch(from, { data: null });
    expect((await stack.preview(program)).changes).toMatchObject([{ paths: ["exports.ip"] }]);
  });
});

describe.concurrent("the plugin", () => {
  it("leaves a given connection open, under any name", async () => {
    const namespace = await shared.createNamespace("plugin");
    const stack = createStack({
      name: "shop",
      plugins: [kubernetes({ name: "eu", cluster })],
      state: memoryState(),
    });
    const { outputs } = await stack.up(({ eu }) =>
      eu.object("a", { manifest: { ...CONFIG, metadata: { name: "a", namespace } } }),
    );
    expect((await cluster.get(outputs.ref))?.metadata.uid).toBe(outputs.uid);
  });

  it("refuses bad options at once", () => {
    expect(() => kubernetes({ clutser: cluster } as never)).toThrow("did you mean cluster?");
    expect(() => kubernetes({ cluster: Promise.resolve(cluster) as never })).toThrow(
      "await connectCluster()",
    );
  });

  it.for([
    ["release", { chart: "a", manifests: [], shedule: {} }, /shedule.*exactly one/s],
    [
      "release",
      { chart: "a", transform: () => undefined, schedule: { every: 1 } },
      /name: is required with a transform.*schedule/s,
    ],
    [
      "object",
      { manifest: { kind: "A" }, exports: { a: { path: ".a[" } } },
      /manifest: the object has no apiVersion.*exports\.a\.path/s,
    ],
    ["wait", { exports: { a: { path: ".a" } } }, /give objects or a selector.*exports\.a\.from/s],
  ] as const)("reports all issues of a %s with no cluster", async ([kind, input, message]) => {
    const stack = createStack({ name: "shop", plugins: [kubernetes()], state: memoryState() });
    await expect(
      stack.preview(({ kubernetes }) =>
        (kubernetes[kind] as (id: string, input: unknown) => Promise<unknown>)("it", input),
      ),
    ).rejects.toThrow(message);
  });
});

it("lends its one connection to other plugins, and closes it itself", async () => {
  const plugin = kubernetes({ cluster: { kubeconfig: shared.kubeconfig } });
  const lent = await plugin.connect();
  expect(await lent.get({ apiVersion: "v1", kind: "Namespace", name: "default" })).toBeDefined();
  expect(await plugin.connect()).toBe(lent);
  await plugin.close?.();
  expect(await plugin.connect()).not.toBe(lent);
  await plugin.close?.();
});
