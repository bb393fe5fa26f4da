import type { Cluster } from "@longshore/kube";
import { describe } from "vitest";
import { chartYaml, configMap } from "../../test/helm.js";
import { test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { type ChartRenderer, helmRenderer } from "../charts/index.js";

const lookUp = (name: string) => `lookup "v1" "ConfigMap" .Release.Namespace "${name}"`;

describe.concurrent("an unchanged chart", { timeout: 240_000 }, () => {
  test("makes a revision for what it looks up, and none for chance or the time", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, get, edit, cluster, namespace } = site;
    const hook =
      'apiVersion: v1\nkind: Pod\nmetadata: {name: "t{{ randNumeric 9 }}", annotations: {helm.sh/hook: test}}';
    const a = configMap("a", {
      password: `${lookUp("a")} | dig "data" "password" (randAlphaNum 12)`,
      zone: `${lookUp("other")} | dig "data" "zone" "none"`,
      random: "randAlphaNum 12",
      time: "now | unixEpoch",
    });
    const files = { "Chart.yaml": chartYaml("web"), "templates/a.yaml": a, "templates/test.yaml": hook };
    const spec = { ...ref, chart: await scratchFolder(files, { onTestFinished }) };
    await deployer.reconcile(spec);
    const first = (await get("ConfigMap", "a"))?.data as { password: string };
    expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged", revision: 1 });

    await cluster.delete({ apiVersion: "v1", kind: "ConfigMap", namespace, name: "a" });
    expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "changed", revision: 1 });
    expect((await get("ConfigMap", "a"))?.data).toEqual(first);

    await edit("ConfigMap", "a", { data: { password: "rotated" } });
    await cluster.create({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "other", namespace },
      data: { zone: "eu" },
    });
    expect((await deployer.reconcile(spec)).revision).toBe(2);
    expect((await get("ConfigMap", "a"))?.data).toMatchObject({ password: "rotated", zone: "eu" });
  });

  test("makes a revision only for the capabilities that it acts on", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployerWith, ref, get } = site;
    const helm = helmRenderer();
    let renders = 0;
    const renderer: ChartRenderer = { render: (request) => (renders++, helm.render(request)) };
    // Other tests add kinds to the shared cluster at any time.
    const served = await site.cluster.resources();
    const cluster: Cluster = { ...site.cluster, resources: () => Promise.resolve([...served]) };
    const serve = (group: string) =>
      served.push({
        apiVersion: `${group}/v1`,
        group,
        kind: "A",
        plural: "as",
        namespaced: true,
        hasStatus: false,
      });
    const deployer = deployerWith({ cluster, renderer });
    const a = configMap("a", {
      has: '.Capabilities.APIVersions.Has "wanted.test/v1"',
      random: "randAlphaNum 12",
    });
    const files = { "Chart.yaml": chartYaml("web"), "templates/a.yaml": a };
    const spec = { ...ref, chart: await scratchFolder(files, { onTestFinished }) };
    await deployer.reconcile(spec);

    serve("unrelated.test");
    expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged", revision: 1 });
    renders = 0;
    await deployer.reconcile(spec);
    expect(renders).toBe(0);

    serve("wanted.test");
    expect((await deployer.reconcile({ ...spec, updateOnChangeOnly: true })).revision).toBe(2);
    expect((await get("ConfigMap", "a"))?.data).toMatchObject({ has: "true" });
  });

  test("is upgraded if it refuses to be installed over its own objects", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const guard = `{{ if and .Release.IsInstall (${lookUp("a")}) }}{{ fail "It is there already" }}{{ end }}`;
    const files = { "Chart.yaml": chartYaml("web"), "templates/a.yaml": `${guard}\n${configMap("a")}` };
    const spec = { ...site.ref, chart: await scratchFolder(files, { onTestFinished }) };
    const revision = async () => (await site.deployer.reconcile(spec)).revision;
    expect([await revision(), await revision(), await revision()]).toEqual([1, 2, 2]);
  });
});
