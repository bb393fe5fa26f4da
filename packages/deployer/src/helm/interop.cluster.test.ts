import type { LiveObject } from "@longshore/kube";
import { describe, expect, it, type TestContext } from "vitest";
import { chartYaml, type Helm, helm3, helm4, helms } from "../../test/helm.js";
import { cluster, type HelmSite, helmSite } from "../../test/helm-site.js";
import { groupIn, shopChart } from "../../test/shop-chart.js";
import type { HelmRelease } from "./release.js";

const crdOf = ({ namespace }: HelmSite) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  name: `things.${groupIn(namespace)}`,
});

async function shop(context: TestContext, helm: Helm): Promise<HelmSite> {
  const site = await helmSite(context, shopChart, helm);
  context.onTestFinished(async () => void (await cluster.delete(crdOf(site))));
  return site;
}

const anywhere = <T>(value: T, { namespace }: HelmSite) =>
  JSON.parse(JSON.stringify(value).replaceAll(namespace, "NS")) as T;

/** Every object that the chart can make, less what controllers add and the annotation that names a hook's release. */
async function objectsIn(site: HelmSite): Promise<Record<string, unknown>> {
  const { namespace } = site;
  const kinds = { ConfigMap: "v1", Secret: "v1", Deployment: "apps/v1", Thing: `${groupIn(namespace)}/v1` };
  const lists = Object.entries(kinds).map(([kind, apiVersion]) =>
    cluster.list({ apiVersion, kind, namespace }),
  );
  const all = [...(await Promise.all(lists)).flat(), (await cluster.get(crdOf(site))) as LiveObject];
  const entries = all
    .filter(({ metadata }) => !/^(sh\.helm|longshore|kube-root-ca)\./.test(metadata.name))
    .map(({ metadata: { name, labels, annotations }, status, ...fields }) => {
      const {
        "deployment.kubernetes.io/revision": _,
        "longshore.dev/hook-of": __,
        ...own
      } = annotations ?? {};
      return [`${fields.kind} ${name}`, { ...fields, labels, annotations: own }] as const;
    });
  return anywhere(Object.fromEntries(entries), site);
}

/** A record without its times, and without the defaults that helm spells out. */
async function recordIn(site: HelmSite, revision: number): Promise<unknown> {
  const { info, chart, config, manifest = "", hooks } = (await site.history.read(revision)) as HelmRelease;
  const files = (list: typeof chart.files) =>
    Object.fromEntries((list ?? []).map(({ name, data }) => [name, atob(data)]));
  const record = {
    info: [info.status, info.description, info.notes],
    chart: {
      metadata: { ...chart.metadata, dependencies: undefined },
      values: chart.values,
      schema: chart.schema,
      files: files(chart.files),
      templates: files(chart.templates),
    },
    config: config ?? {},
    manifest: manifest.split("\n").filter(Boolean),
    hooks: hooks.map(({ last_run, manifest, ...hook }) => ({
      delete_policies: ["before-hook-creation"],
      ...hook,
      manifest: manifest.trim(),
      phase: last_run.phase,
    })),
  };
  return anywhere(record, site);
}

const envOf = async ({ get }: HelmSite) =>
  JSON.stringify((await get("Deployment", "web"))?.spec)
    .match(/"(SIZE|EXTRA)","value":"\w+"/g)
    ?.join()
    .replace(/"|,"value"/g, "");
const statuses = async ({ helm }: HelmSite) =>
  (JSON.parse(await helm("history", "shop", "-o", "json")) as { status: string; description: string }[]).map(
    ({ status, description }) => `${status}: ${description}`,
  );

describe.concurrent.each(helms)("Helm $major", (helm) => {
  it("and Longshore leave equal objects and records after an install, an upgrade and an uninstall", async (context) => {
    const [ours, theirs] = await Promise.all([shop(context, helm), shop(context, helm)]);

    await Promise.all([ours.deploy(), theirs.helm("install", "shop", theirs.chart)]);
    // On a busy server, Helm 4 can render before the kind from its crds/ is among the capabilities.
    if (!(await theirs.history.read(1))?.manifest?.includes("kind: Thing")) {
      await theirs.helm("uninstall", "shop", "--no-hooks");
      await theirs.helm("install", "shop", theirs.chart);
    }
    expect(await objectsIn(ours)).toEqual(await objectsIn(theirs));
    expect(Object.keys(await objectsIn(ours))).toHaveLength(10);
    expect(await recordIn(ours, 1)).toEqual(await recordIn(theirs, 1));

    await Promise.all([
      ours.deploy({ values: { size: 2, extra: false, db: { enabled: false } } }),
      theirs.helm("upgrade", "shop", theirs.chart, "--set=size=2,extra=false,db.enabled=false"),
    ]);
    expect(await objectsIn(ours)).toEqual(await objectsIn(theirs));
    expect((await ours.get("ConfigMap", "config"))?.data).toMatchObject({
      size: "2",
      upgrade: "true",
      born: "1",
    });
    expect(await recordIn(ours, 2)).toEqual(await recordIn(theirs, 2));

    await Promise.all([ours.deployer.delete(ours.ref), theirs.helm("uninstall", "shop")]);
    expect(await objectsIn(ours)).toEqual(await objectsIn(theirs));
    expect(await ours.history.list()).toEqual([]);
  });

  it("lists, reads, upgrades, rolls back and uninstalls a release of ours", async (context) => {
    const site = await shop(context, helm);
    await site.deploy();
    await site.deploy({ values: { size: 2 } });

    const json = async (verb: string, ...args: string[]) =>
      JSON.parse(await site.helm(verb, ...args, "-o", "json")) as unknown;
    expect(await json("list")).toMatchObject([
      { name: "shop", revision: "2", status: "deployed", chart: "shop-1.0.0", app_version: "1.4" },
    ]);
    expect(await json("get", "values", "shop")).toEqual({ size: 2 });
    expect(await json("get", "values", "shop", "--all")).toMatchObject({
      size: 2,
      extra: true,
      db: { port: 5432 },
    });
    expect(await site.helm("get", "all", "shop")).toMatch(
      /name: fleeting.*# Source: shop\/charts\/db\/templates\/db\.yaml.*Size 2/s,
    );

    // Helm 3 cannot roll back to an object that it has kept and forgotten.
    await site.helm("upgrade", "shop", site.chart, "--set=size=3,extra=false,kept=true");
    expect([await envOf(site), await site.get("ConfigMap", "extra")]).toEqual(["SIZE:3", undefined]);
    expect((await site.get("Secret", "web"))?.data).toEqual({ size: btoa("3") });
    await site.helm("rollback", "shop", "1");
    expect(await envOf(site)).toBe("SIZE:1,EXTRA:yes");
    expect(await statuses(site)).toEqual([
      "superseded: Install complete",
      "superseded: Upgrade complete",
      "superseded: Upgrade complete",
      "deployed: Rollback to 1",
    ]);

    await site.helm("uninstall", "shop");
    expect([await site.get("Deployment", "web"), (await site.get("ConfigMap", "deleted"))?.data]).toEqual([
      undefined,
      { revision: "1" },
    ]);
    // What we still know of it must not pass for a release that exists.
    expect((await site.deploy()).revision).toBe(1);
    expect(await statuses(site)).toEqual(["deployed: Install complete"]);
  });

  it("and Longshore take turns on a release of helm's, with no conflict and nothing left over", async (context) => {
    const site = await shop(context, helm);
    await site.helm("install", "shop", site.chart);

    const diff = await site.deployer.diff({
      ...site.ref,
      chart: site.chart,
      values: { size: 2, extra: false },
    });
    expect(diff).toMatchObject({ changed: true, revision: 2 });
    expect(diff.changes).toContainEqual(expect.objectContaining({ name: "extra", action: "deleted" }));
    expect((await site.deploy({ values: { size: 2, extra: false } })).revision).toBe(2);
    expect([
      await envOf(site),
      await site.get("ConfigMap", "extra"),
      (await site.get("ConfigMap", "kept"))?.kind,
    ]).toEqual(["SIZE:2", undefined, "ConfigMap"]);

    await site.helm("upgrade", "shop", site.chart, "--set=size=3");
    expect(await envOf(site)).toBe("SIZE:3,EXTRA:yes");
    // The same spec as before, which helm has overwritten since.
    expect((await site.deploy({ values: { size: 2, extra: false } })).revision).toBe(4);
    expect([await envOf(site), await site.get("ConfigMap", "extra")]).toEqual(["SIZE:2", undefined]);

    await site.deployer.rollback(site.ref, { revision: 3 });
    expect(await envOf(site)).toBe("SIZE:3,EXTRA:yes");
    expect((await statuses(site)).slice(3)).toEqual([
      "superseded: Upgrade complete",
      "deployed: Rollback to 3",
    ]);
    await site.deployer.delete(site.ref);
    expect([await site.get("ConfigMap", "extra"), await site.helm("list", "-q")]).toEqual([undefined, ""]);
  });
});

describe.concurrent("a release that changes hands", () => {
  const files = () => ({
    "Chart.yaml": chartYaml("shop"),
    "templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {{ toJson .Values }}",
  });

  it("has only the fields of its latest revision, whoever made the ones before", async (context) => {
    const site = await helmSite(context, files);
    const upgrade = (helm: Helm, values: string) =>
      site.helmOf(helm)("upgrade", "shop", site.chart, "--reset-values", `--set=${values}`);
    const turns = [
      () => site.deploy({ values: { a: "x" } }),
      () => upgrade(helm3, "a=x,b=x"),
      () => site.deploy({ values: { a: "x" } }),
      () => upgrade(helm4, "a=y,c=y"),
      () => upgrade(helm3, "a=z,d=z"),
      () => site.deploy({ values: { a: "z" } }),
      () => upgrade(helm4, "e=x"),
    ];
    const seen = [];
    for (const turn of turns) {
      await turn();
      seen.push((await site.get("ConfigMap", "a"))?.data);
    }
    expect(seen).toEqual([
      { a: "x" },
      { a: "x", b: "x" },
      { a: "x" },
      { a: "y", c: "y" },
      { a: "z", d: "z" },
      { a: "z" },
      { e: "x" },
    ]);
  });

  it("is installed again after `helm uninstall --keep-history`, and keeps the labels that helm gave it", async (context) => {
    const site = await helmSite(context, files);
    await site.helm("install", "shop", site.chart, "--labels=team=shop");
    await site.deploy({ values: { a: "x" } });
    expect(await site.helm("list", "-q", "--selector=team=shop")).toBe("shop\n");
    await site.helm("uninstall", "shop", "--keep-history");
    expect(await site.deploy({ values: { a: "x" } })).toMatchObject({
      revision: 3,
      changes: [{ action: "created" }],
    });
    expect((await statuses(site)).at(-1)).toBe("deployed: Install complete");
  });
});
