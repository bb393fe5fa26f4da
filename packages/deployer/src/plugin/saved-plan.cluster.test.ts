import { createStack, memoryState } from "@longshore/engine";
import { describe, expect, it } from "vitest";
import { chartYaml, configMap, helm3 } from "../../test/helm.js";
import { actions, cluster, CONFIG, shared } from "../../test/plugin-stack.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { kubernetes } from "./index.js";

async function setUp(context, data) {
  const namespace = await shared.createNamespace("plan");
  const files = {
    "Chart.yaml": chartYaml("web"),
    "values.yaml": "size: small",
    "templates/a.yaml": configMap("a", data),
  };
  return {
    stack: createStack({ name: "shop", plugins: [kubernetes({ cluster })], state: memoryState() }),
    release: { name: "web", namespace, chart: await scratchFolder(files, context) },
    live: async () => (await cluster.get({ ...CONFIG, namespace, name: "a" }))?.data,
  };
}

describe.concurrent("a saved plan", () => {
  it("does not take over a Helm release that was upgraded since", async (context) => {
    const { stack, release, live } = await setUp(context, { size: ".Values.size" });
    const helm = (verb, ...flags) =>
      helm3.run(
        [verb, "web", release.chart, "-n", release.namespace, "--disable-openapi-validation", ...flags],
        {
          KUBECONFIG: shared.kubeconfig,
        },
      );
    await helm("install");
    const program = ({ kubernetes }) => kubernetes.release("web", release, { adopt: true });
    const { plan } = await stack.plan(program);
    await helm("upgrade", "--set", "size=large");
    await expect(stack.up(program, { plan })).rejects.toThrow("it would also update ConfigMap");
    expect(await live()).toEqual({ size: "large" });
  });

  it("pins what a transform does", async (context) => {
    const { stack, release, live } = await setUp(context, { size: ".Values.size" });
    const program =
      (size) =>
      ({ kubernetes }) =>
        kubernetes.release("web", { ...release, transform: ([first]) => [{ ...first, data: { size } }] });
    const { plan } = await stack.plan(program("reviewed"));
    await expect(stack.up(program("other"), { plan })).rejects.toThrow("has changed since the plan");
    await stack.up(program("reviewed"), { plan });
    expect(await live()).toEqual({ size: "reviewed" });
  });

  it("holds for a chart that renders random values, also with a transform", async (context) => {
    const { stack, release } = await setUp(context, { size: ".Values.size", salt: "randAlpha 12" });
    const transform = ([first]) => [{ ...first, metadata: { ...first.metadata, labels: { team: "shop" } } }];
    for (const [size, action] of [
      ["small", "create web"],
      ["large", "update web"],
    ]) {
      const program = ({ kubernetes }) =>
        kubernetes.release("web", { ...release, values: { size }, transform });
      expect(actions(await stack.up(program, { plan: (await stack.plan(program)).plan }))).toEqual([action]);
    }
  });
});
