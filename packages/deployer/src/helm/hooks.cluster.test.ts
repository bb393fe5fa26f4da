import { randomBytes } from "node:crypto";
import { simulate } from "@longshore/testing";
import { describe, expect, it } from "vitest";
import { chartYaml, configMap, helm4 } from "../../test/helm.js";
import { cluster, type HelmSite, helmSite } from "../../test/helm-site.js";
import { writeFiles } from "../../test/scratch-files.js";
import { groupIn, shopChart } from "../../test/shop-chart.js";
import { helmRenderer } from "../charts/index.js";
import { createDeployer } from "../deployer.js";
import { withStatus } from "./release.js";

function hook(name: string, events: string, more: Record<string, string> = {}, fields: object = {}): string {
  const own = Object.entries(more).map(([key, value]) => [`helm.sh/hook-${key}`, value] as const);
  const annotations = { "helm.sh/hook": events, ...Object.fromEntries(own) };
  return JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations }, ...fields });
}

const pod = (annotations: object = {}) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  spec: {
    backoffLimit: 0,
    template: {
      metadata: { annotations },
      spec: { restartPolicy: "Never", containers: [{ name: "it", image: "it:1" }] },
    },
  },
});

const chartOf =
  (...hooks: string[]) =>
  () => ({
    "Chart.yaml": chartYaml("shop"),
    "templates/a.yaml": configMap("a", { size: ".Values.size" }),
    "templates/hooks.yaml": hooks.join("\n---\n"),
  });

/** The hooks that were started and the objects that were written since the last call, in order. */
const steps = ({ events }: HelmSite) =>
  events.splice(0).flatMap((event) => {
    if (event.type === "release.helmHook")
      return event.state === "running" ? event.subject.split(" ").slice(1) : [];
    if (event.type !== "release.object" || event.change.action === "unchanged") return [];
    return [`${event.change.action} ${event.change.name}`];
  });

const exists = (site: HelmSite, ...names: string[]) =>
  Promise.all(
    names.map(
      async (name) => ((await site.get("ConfigMap", name)) ?? (await site.get("Job", name))) !== undefined,
    ),
  );

describe.concurrent("a chart's hooks", () => {
  it("run around each operation, by weight and then by name, and not when nothing changed", async (context) => {
    const around = ["install", "upgrade", "rollback", "delete"].flatMap((verb) => [
      `pre-${verb}`,
      `post-${verb}`,
    ]);
    const site = await helmSite(
      context,
      chartOf(
        hook("ten", "pre-install", { weight: "10" }),
        hook("two", "pre-install", { weight: "2" }),
        hook("minus", "pre-install", { weight: "-1" }),
        hook("odd", " Pre-Install", { weight: "heavy" }),
        hook("never", "test"),
        hook("ancient", "crd-install"),
        ...around.map((event) => hook(event, event)),
      ),
    );
    await site.deploy({ values: { size: 1 } });
    expect(steps(site)).toEqual(["minus", "odd", "pre-install", "two", "ten", "created a", "post-install"]);
    await site.deploy({ values: { size: 1 } });
    expect(steps(site)).toEqual([]);
    await site.deploy({ values: { size: 2 } });
    expect(steps(site)).toEqual(["pre-upgrade", "updated a", "post-upgrade"]);
    await site.deployer.rollback(site.ref);
    expect(steps(site)).toEqual(["pre-rollback", "updated a", "post-rollback"]);
    await site.deployer.reconcile(
      { ...site.ref, chart: site.chart, values: { size: 3 } },
      { skipHelmHooks: true },
    );
    expect(steps(site)).toEqual(["updated a"]);
    await site.deployer.delete(site.ref);
    expect(steps(site)).toEqual(["pre-delete", "deleted a", "post-delete"]);
    expect(await exists(site, "never", "ancient", "ten")).toEqual([false, false, true]);
  });

  it("are made anew each time, or deleted once all have succeeded", async (context) => {
    const both = "pre-install,pre-upgrade";
    const site = await helmSite(
      context,
      chartOf(
        hook("stays", both, {}, pod()),
        hook("goes", both, { "delete-policy": "hook-succeeded" }),
        hook("if-failed", both, { "delete-policy": "hook-failed" }, pod()),
      ),
    );
    const uids = () =>
      Promise.all(["stays", "if-failed"].map(async (name) => (await site.get("Job", name))?.metadata.uid));
    await site.deploy();
    const first = await uids();
    await site.deploy({ values: { size: 2 } });
    expect(new Set([...first, ...(await uids()), undefined]).size).toBe(5);
    expect(await exists(site, "goes")).toEqual([false]);
  });

  it("fail the release with the cause, before any object is applied, and helm can go on from there", async (context) => {
    const site = await helmSite(
      context,
      chartOf(
        hook("before", "pre-install", { weight: "-1", "delete-policy": "hook-succeeded" }),
        hook(
          "migrate",
          "pre-install",
          { "delete-policy": "hook-failed" },
          pod(simulate({ fault: "crash", exitCode: 3, log: "no such table" })),
        ),
        hook("after", "pre-install", { weight: "1" }),
      ),
    );
    await expect(site.deploy()).rejects.toMatchObject({
      code: "RELEASE_HOOK_FAILED",
      message: expect.stringMatching(
        /pre-install hook Job migrate \(shop\/templates\/hooks\.yaml\).*no such table/s,
      ),
    });
    expect(await exists(site, "before", "migrate", "after", "a")).toEqual([false, false, false, false]);
    const record = await site.history.read(1);
    expect([
      record?.info.status,
      record?.hooks.find(({ name }) => name === "migrate")?.last_run.phase,
    ]).toEqual(["failed", "Failed"]);
    await site.helm("upgrade", "shop", site.chart);
    expect(await exists(site, "a")).toEqual([true]);
  });

  it("put their log tail in the error before they are deleted, also if diagnosis could not read them", async (context) => {
    const failing = pod(simulate({ fault: "crash", log: "no such table" }));
    const site = await helmSite(
      context,
      chartOf(hook("migrate", "pre-install", { "delete-policy": "hook-failed" }, failing)),
    );
    let diagnosed = false;
    const logs: typeof cluster.logs = (of, options) =>
      diagnosed ? cluster.logs(of, options) : Promise.resolve("");
    const deployer = createDeployer({
      cluster: { ...cluster, logs },
      onEvent: (event) => (diagnosed ||= event.type === "release.helmHook" && event.state === "failed"),
      renderer: helmRenderer({ command: helm4.command }),
    });
    await expect(deployer.reconcile({ ...site.ref, chart: site.chart })).rejects.toThrow(
      /\/it:\nno such table$/,
    );
  });

  it("of an install run again when the first install failed", async (context) => {
    const site = await helmSite(
      context,
      chartOf(hook("setup", "pre-install", {}, pod(simulate({ fault: "crash" })))),
    );
    await expect(site.deploy()).rejects.toMatchObject({ code: "RELEASE_HOOK_FAILED" });
    steps(site);
    await writeFiles(site.chart, chartOf(hook("setup", "pre-install", {}, pod()))());
    await site.deploy();
    expect(steps(site)).toEqual(["setup", "recreated setup", "created a"]);
  });

  it("pass through the transform, and may leave their name to the server", async (context) => {
    const metadata = { generateName: "once-", annotations: { "helm.sh/hook": "post-install" } };
    const site = await helmSite(context, chartOf(JSON.stringify({ ...pod(), metadata })));
    await site.deploy({
      transform: (objects) => objects.forEach((object) => (object.metadata.labels = { team: "shop" })),
    });
    expect(
      await cluster.list({
        apiVersion: "batch/v1",
        kind: "Job",
        namespace: site.namespace,
        labels: { team: "shop" },
      }),
    ).toHaveLength(1);
    expect(await site.helm("get", "manifest", "shop")).toContain("team: shop");
  });
});

describe.concurrent("crds/", () => {
  it("are created once, updated or skipped by choice, and outlive the release", async (context) => {
    const crdIn = (namespace: string) => String(shopChart(namespace)["crds/thing.yaml"]);
    const site = await helmSite(context, (namespace) => ({
      ...chartOf()(),
      "crds/thing.yaml": crdIn(namespace),
    }));
    const crd = {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      name: `things.${groupIn(site.namespace)}`,
    };
    context.onTestFinished(async () => void (await cluster.delete(crd)));
    const shortNames = async () =>
      ((await cluster.get(crd))?.spec as { names: { shortNames?: string[] } }).names.shortNames;

    await site.deploy({ crds: "skip" });
    expect(await cluster.get(crd)).toBeUndefined();
    await site.deploy();
    await writeFiles(site.chart, {
      "crds/thing.yaml": crdIn(site.namespace).replace("plural:", "shortNames: [th], plural:"),
    });
    await site.deploy();
    expect(await shortNames()).toBeUndefined();
    await site.deploy({ crds: "update" });
    await site.deployer.delete(site.ref);
    expect(await shortNames()).toEqual(["th"]);
  });
});

describe.concurrent("Helm's record", () => {
  it("is not written in the manifest-only mode", async (context) => {
    const site = await helmSite(context, chartOf(hook("setup", "pre-install")));
    await site.deploy({ helmRecord: false });
    expect([await site.history.list(), await exists(site, "setup", "a")]).toEqual([[], [true, true]]);
    expect(JSON.stringify((await site.get("ConfigMap", "a"))?.metadata)).not.toMatch(/"helm"|helm\.sh/i);
  });

  it("is as bounded as ours", async (context) => {
    const site = await helmSite(context, chartOf());
    for (const size of [1, 2, 3, 4]) await site.deploy({ values: { size }, historyLimit: 2 });
    expect((await site.history.list()).map(({ revision, status }) => `${revision} ${status}`)).toEqual([
      "3 superseded",
      "4 deployed",
    ]);
  });

  it("of a running helm blocks a run", async (context) => {
    const site = await helmSite(context, chartOf());
    await site.deploy();
    const first = await site.history.read(1);
    if (first) await site.history.create(withStatus({ ...first, version: 2 }, "pending-upgrade"));
    await expect(site.deploy({ values: { size: 2 } })).rejects.toMatchObject({
      code: "RELEASE_LOCKED",
      message: expect.stringContaining("helm"),
    });
  });

  it("gives up the chart's files to fit a Secret, and else is refused before any write", async (context) => {
    const noise = () => randomBytes(450_000).toString("base64");
    const site = await helmSite(context, () => ({ ...chartOf()(), "files/a": noise(), "files/b": noise() }));
    await expect(site.deploy({ values: { a: noise(), b: noise() } })).rejects.toMatchObject({
      code: "RELEASE_RECORD_TOO_LARGE",
    });
    expect(await exists(site, "a")).toEqual([false]);
    await site.deploy();
    expect(await site.helm("get", "manifest", "shop")).toContain("name: a");
  });
});
