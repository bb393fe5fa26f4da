import { createStack, memoryState } from "@longshore/engine";
import { type Cluster, connectCluster } from "@longshore/kube";
import { describe, expect, it } from "vitest";
import { actions, CONFIG, cluster, config, type Program, shared } from "../../test/plugin-stack.js";
import { type KubernetesOptions, kubernetes } from "./index.js";

const programs: [string, Program][] = [
  ["a release", ({ kubernetes }) => kubernetes.release("it", { manifests: config("a") })],
  ["an object", ({ kubernetes }) => kubernetes.object("it", { manifest: config("a") })],
];

/** The same server, posing as a rebuilt cluster. */
const rebuilt: Partial<Cluster> = {
  get: (ref, options) => cluster.get(ref.name === "kube-system" ? { ...ref, name: "default" } : ref, options),
};

async function setUp() {
  const namespace = await shared.createNamespace("identity");
  const state = memoryState();
  return {
    namespace,
    exists: async () => (await cluster.get({ ...CONFIG, namespace, name: "a" })) !== undefined,
    stackOn: (other: Partial<Cluster> = {}, options: KubernetesOptions = {}) =>
      createStack({
        name: "shop",
        plugins: [kubernetes({ cluster: { ...cluster, namespace, ...other }, ...options })],
        state,
      }),
  };
}

describe.concurrent("a resource's cluster", () => {
  it.for(programs)("is the only one in which %s is compared, read or deleted", async ([, program]) => {
    const { stackOn, exists } = await setUp();
    await stackOn().up(program);
    const wrong = stackOn(rebuilt);
    await expect(wrong.up(program)).rejects.toThrow("another one at that address");
    await expect(wrong.refresh()).rejects.toThrow("another one at that address");
    await expect(wrong.destroy()).rejects.toThrow("another one at that address");
    expect(await exists()).toBe(true);

    await stackOn({ server: "https://moved.test" }).destroy();
    expect(await exists()).toBe(false);
  });

  it.for(programs)("of %s gives way to a declared successor", async ([, program]) => {
    const { stackOn } = await setUp();
    await stackOn().up(program);
    const refusal = await stackOn(rebuilt).preview(program).catch(String);
    const formerCluster = /formerCluster: "(.+?)"/.exec(refusal as string)?.[1];
    expect((await stackOn(rebuilt, { formerCluster }).up(program)).changes).toMatchObject([
      { action: "update", paths: ["cluster"] },
    ]);
    expect(actions(await stackOn(rebuilt).up(program))).toEqual([]);
  });

  it("is known by its address to a user who may not read kube-system", async (context) => {
    const { stackOn, namespace } = await setUp();
    const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }];
    const limited = await connectCluster({
      kubeconfig: await shared.kubeconfigFor({ serviceAccount: "limited", namespace, rules }),
      namespace,
    });
    context.onTestFinished(() => limited.close());
    const { outputs } = await stackOn(limited).up(({ kubernetes }) =>
      kubernetes.object("it", { manifest: config("a") }),
    );
    expect(outputs.cluster).toEqual({ server: limited.server });
    await expect(stackOn({ server: "https://other.test" }).destroy()).rejects.toThrow(
      "connected to the one at https://other.test",
    );
    await stackOn().destroy();
  });
});
