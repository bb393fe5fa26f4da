import { isSecret, secret } from "@longshore/core";
import { describe, expect, it } from "vitest";
import { chartYaml, configMap } from "../../test/helm.js";
import { actions, CONFIG, cluster, config, type Program, setUp } from "../../test/plugin-stack.js";
import { scratchFolder } from "../../test/scratch-files.js";

type Scope = Parameters<Program>[0];
type Options = { formerId?: string; adopt?: boolean; protect?: boolean };

/** Each kind, declaring the ConfigMap `a`. */
const KINDS = Object.entries({
  release: ({ kubernetes }: Scope, id: string, input: object = {}, options: Options = {}) =>
    kubernetes.release(id, { name: "db", manifests: config("a", { a: "1" }), ...input }, options),
  object: ({ kubernetes }: Scope, id: string, input: object = {}, options: Options = {}) =>
    kubernetes.object(id, { manifest: config("a", { a: "1" }), ...input }, options),
});

/** Fails a run after the ConfigMap has been made. */
const FAILING = { exports: { a: { from: { ...CONFIG, name: "a" }, path: ".data.a", type: "number" } } };

async function setUpWithUid(options?: Parameters<typeof setUp>[0]) {
  const site = await setUp(options);
  return { ...site, uid: async () => (await cluster.get(site.ref("a")))?.metadata.uid };
}

describe.concurrent.for(KINDS)("kubernetes.%s", ([kind, declare]) => {
  it("continues a failed creation once its input is corrected, and is then deleted", async () => {
    const { stack, uid } = await setUpWithUid();
    await expect(stack.up((scope) => declare(scope, "it", FAILING))).rejects.toThrow("not a number");
    const made = await uid();
    expect(actions(await stack.up((scope) => declare(scope, "it")))).toEqual(["create it"]);
    expect([made, await uid()]).toEqual([expect.any(String), made]);
    await stack.destroy();
    expect(await uid()).toBeUndefined();
  });

  it("removes what a failed creation made, also with takeOwnership", async () => {
    const { stack, namespace, uid } = await setUpWithUid();
    await expect(
      stack.up((scope) => declare(scope, "it", { ...FAILING, takeOwnership: true })),
    ).rejects.toThrow("not a number");
    expect(actions(await stack.destroy())).toEqual(["delete it"]);
    expect([await uid(), await cluster.list({ apiVersion: "v1", kind: "Secret", namespace })]).toEqual([
      undefined,
      [],
    ]);
  });

  it("survives a rename that is undone", async () => {
    const { stack, uid } = await setUpWithUid();
    await stack.up((scope) => declare(scope, "old"));
    const made = await uid();
    await stack.up((scope) => declare(scope, "new", {}, { formerId: "old" }));
    await stack.up((scope) => declare(scope, "old"));
    expect(await uid()).toBe(made);
    await stack.destroy();
    expect(await uid()).toBeUndefined();
  });

  it("leaves nothing in state when it is refused, and takes over with adopt", async () => {
    const first = await setUpWithUid();
    await first.stack.up((scope) => declare(scope, "it"));
    const { stack, uid } = await setUpWithUid({ name: "second", namespace: first.namespace });
    await expect(stack.preview((scope) => declare(scope, "it"))).rejects.toThrow("belongs to");
    await expect(stack.up((scope) => declare(scope, "it"))).rejects.toThrow("belongs to");
    expect(await stack.resources()).toEqual([]);

    await stack.up((scope) => declare(scope, "it", {}, { adopt: true }));
    await first.stack.destroy();
    expect(await uid()).toBeDefined();
    await stack.destroy();
    expect(await uid()).toBeUndefined();
  });

  it("leaves nothing in state or in the cluster when the server refuses its object", async () => {
    const { stack, namespace } = await setUp();
    const invalid = { [kind === "release" ? "manifests" : "manifest"]: config("Bad") };
    await expect(stack.up((scope) => declare(scope, "it", invalid))).rejects.toThrow("Bad");
    expect([
      await stack.resources(),
      await cluster.list({ apiVersion: "v1", kind: "Secret", namespace }),
    ]).toEqual([[], []]);
  });

  it("is not deleted by a stack that lost its state, though it has the stack's labels", async () => {
    const first = await setUp();
    await first.stack.up((scope) => declare(scope, "it"));
    const { stack, uid } = await setUpWithUid({ namespace: first.namespace });
    await stack.up((scope) => declare(scope, "it"));
    expect([actions(await stack.destroy()), await uid()]).toEqual([["forget it"], expect.any(String)]);
  });

  it.for(KINDS)("hands its object to a %s that declares it as a fallback", async ([, declareOther]) => {
    const { stack, uid } = await setUpWithUid();
    const other = (scope: Scope) =>
      declareOther(scope, "other", {
        policy: "fallback",
        ...(declareOther === KINDS[0]?.[1] && { name: "other" }),
      });
    await stack.up(async (scope) => [await declare(scope, "it"), await other(scope)]);
    const made = await uid();
    await stack.up(other);
    expect(await uid()).toBe(made);
  });

  it("names a recreation in the paths of a preview", async () => {
    const { stack, namespace } = await setUp();
    const frozen = (a: string) => ({
      recreate: true,
      [kind === "release" ? "manifests" : "manifest"]: { ...config("a", { a }), immutable: true },
    });
    await stack.up((scope) => declare(scope, "it", frozen("1")));
    const [change] = (await stack.preview((scope) => declare(scope, "it", frozen("2")))).changes;
    expect(change?.paths).toContain(`ConfigMap ${namespace}/a: to be recreated`);
    expect(change?.steps).toMatchObject([{ action: "replace" }]);
    const listed = [kind === "object" ? "replace it" : "update it"];
    expect(actions({ changes: change ? [change] : [] })).toEqual(listed);
    expect(actions(await stack.up((scope) => declare(scope, "it", frozen("2"))))).toEqual(listed);
  });

  it("is not recreated while it is protected, also when it is being adopted", async () => {
    const { stack, uid } = await setUpWithUid();
    const program =
      (a: string, options: Options): Program =>
      (scope) => {
        const frozen = { ...config("a", { a }), immutable: true };
        return declare(
          scope,
          "it",
          { recreate: true, [kind === "release" ? "manifests" : "manifest"]: frozen },
          options,
        );
      };
    const refused = { cause: { code: "STACK_PROTECTED" } };
    await stack.up(program("1", { protect: true }));
    const made = await uid();
    await expect(stack.preview(program("2", { protect: true }))).rejects.toMatchObject(refused);
    await expect(stack.up(program("2", { protect: true }))).rejects.toMatchObject(refused);
    await stack.forget([`kubernetes.${kind}:it`]);
    await expect(stack.up(program("2", { protect: true, adopt: true }))).rejects.toMatchObject(refused);
    expect(await uid()).toBe(made);
  });
});

describe.concurrent("recreate", () => {
  const frozen = (a: string) => ({ ...config("a", { a }), immutable: true });

  it("does not delete a retained object", async () => {
    const { stack, dataOf } = await setUp();
    const program =
      (a: string): Program =>
      ({ kubernetes }) =>
        kubernetes.object("it", { manifest: frozen(a), recreate: true }, { retainOnDelete: true });
    await stack.up(program("1"));
    await expect(stack.up(program("2"))).rejects.toThrow('"retainOnDelete"');
    expect(await dataOf("a")).toEqual({ a: "1" });
  });

  it("applies in a protected release to the objects that an override sets it for", async () => {
    const { stack, dataOf } = await setUp();
    const overrides = [{ match: { kind: "ConfigMap" }, recreate: true }];
    for (const a of ["1", "2"])
      await stack.up(({ kubernetes }) =>
        kubernetes.release("it", { manifests: frozen(a), overrides }, { protect: true }),
      );
    expect(await dataOf("a")).toEqual({ a: "2" });
  });
});

describe.concurrent("a first release leaves nothing in state or in the cluster", () => {
  it.for([
    ["its chart is missing", {}],
    [
      "the server refuses its chart's object",
      { "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("Bad") },
    ],
    [
      "its object is someone else's",
      { "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("kube-root-ca.crt") },
    ],
  ] as const)("if %s", async ([, files], context) => {
    const { stack, namespace, dataOf } = await setUp();
    await expect.poll(() => dataOf("kube-root-ca.crt"), { timeout: 60_000 }).toBeDefined();
    const chart = await scratchFolder(files, context);
    await expect(stack.up(({ kubernetes }) => kubernetes.release("web", { chart }))).rejects.toThrow();
    expect([
      await stack.resources(),
      await cluster.list({ apiVersion: "v1", kind: "Secret", namespace }),
    ]).toEqual([[], []]);
  });
});

describe.concurrent("an export", () => {
  const from = { ...CONFIG, name: "a" };

  it("of a release is plain when it only contains a secret's text", async (context) => {
    const { stack } = await setUp();
    const chart = await scratchFolder(
      { "Chart.yaml": chartYaml("web"), "templates/a.yaml": configMap("a", { ip: '"10.0.0.1"' }) },
      context,
    );
    const { outputs } = await stack.up(({ kubernetes }) =>
      kubernetes.release("web", {
        chart,
        values: secret("redisDb: 0\n"),
        exports: { ip: { from, path: ".data.ip", type: "string" } },
      }),
    );
    expect(outputs.exports.ip).toBe("10.0.0.1");
  });

  it("of a release is plain when its object shares a YAML text with a Secret", async () => {
    const { stack } = await setUp();
    const manifests = `${JSON.stringify(config("a", { ip: "10.0.0.1" }))}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\n`;
    const { outputs } = await stack.up(({ kubernetes }) =>
      kubernetes.release("web", { manifests, exports: { ip: { from, path: ".data.ip", type: "string" } } }),
    );
    expect(outputs.exports.ip).toBe("10.0.0.1");
  });

  it("of an object is secret exactly if its field was given as one", async () => {
    const { stack } = await setUp();
    const { outputs } = await stack.up(({ kubernetes }) =>
      kubernetes.object("it", {
        manifest: { ...config("a"), data: { index: secret("0"), shard: "0" } },
        exports: { index: { path: ".data.index" }, shard: { path: ".data.shard" } },
      }),
    );
    expect([isSecret(outputs.exports.index), outputs.exports.shard]).toEqual([true, "0"]);
  });
});
