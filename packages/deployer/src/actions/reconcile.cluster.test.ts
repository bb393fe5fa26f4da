import { secret } from "@longshore/core";
import { describe } from "vitest";
import {
  chartFiles,
  configMap,
  deployment,
  job,
  namespaceOf,
  secretOf,
  service,
  widgets,
} from "../../test/objects.js";
import { actions, eventually, failureOf, test, unique } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

describe.concurrent("reconcile", () => {
  test("installs, upgrades, prunes and deletes manifests", async ({
    site: { deployer, ref, names, get, events },
    expect,
  }) => {
    const first = await deployer.reconcile({
      ...ref,
      manifests: [configMap("a"), configMap("b"), deployment("web")],
    });
    expect(first).toMatchObject({ ...ref, outcome: "changed", revision: 1, exports: {} });
    expect(actions(first)).toEqual({ a: "created", b: "created", web: "created" });
    expect(await get("Deployment", "web")).toMatchObject({ status: { availableReplicas: 1 } });
    expect(events.flatMap((event) => ("phase" in event ? event.phase : []))).toEqual([
      "Init",
      "Progressing",
      "Completing",
      "Succeeded",
    ]);

    const second = await deployer.reconcile({
      ...ref,
      manifests: [configMap("a", { b: "2" }), deployment("web")],
    });
    expect(actions(second)).toEqual({ a: "updated", b: "deleted", web: "unchanged" });
    expect((await get("ConfigMap", "a"))?.data).toEqual({ b: "2" });
    expect(await deployer.status(ref)).toMatchObject({
      phase: "Succeeded",
      revision: 2,
      objects: [{ name: "a" }, { name: "web" }],
      history: [
        { status: "superseded", description: "Install" },
        { status: "deployed", description: "Upgrade" },
      ],
    });

    expect(actions(await deployer.delete(ref))).toEqual({ a: "deleted", web: "deleted" });
    expect([await names("ConfigMap"), await names("Secret"), await names("Lease")]).toEqual([[], [], []]);
    expect(await deployer.status(ref)).toBeUndefined();
  });

  test("writes no object when nothing changed, and still repairs drift", async ({ site, expect }) => {
    const { deployer, ref, edit, get, writes, cluster, namespace } = site;
    const maps = ["a", "b", "c", "d", "e", "f"].map((name) => configMap(name));
    const spec = {
      ...ref,
      manifests: [...maps, secretOf("key", { key: "value" }), service("web"), deployment("web")],
    };
    await deployer.reconcile(spec);
    await edit("ConfigMap", "e", { data: { theirs: "stays" } });
    writes.length = 0;
    expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged", revision: 1 });
    expect(site.objectWrites()).toEqual([]);

    await edit("ConfigMap", "a", { data: { a: "edited" } });
    await edit("ConfigMap", "b", { data: null });
    await edit("ConfigMap", "c", { metadata: { labels: null } });
    await cluster.delete({ apiVersion: "v1", kind: "ConfigMap", namespace, name: "d" });
    const repair = await deployer.reconcile(spec);
    expect(repair).toMatchObject({ outcome: "changed", revision: 1 });
    expect(actions(repair)).toMatchObject({
      a: "updated",
      b: "updated",
      c: "updated",
      d: "created",
      e: "unchanged",
      f: "unchanged",
    });
    for (const name of ["a", "b", "c", "d"]) expect((await get("ConfigMap", name))?.data).toEqual({ a: "1" });
    expect((await get("ConfigMap", "e"))?.data).toEqual({ a: "1", theirs: "stays" });
  });

  test("keeps what a chart makes up at random until the chart or its values change", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref, get } = site;
    const data = {
      random: "{{ randAlphaNum 12 }}",
      state: "{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Values.word }}",
    };
    const chart = await scratchFolder(
      chartFiles([configMap("a", data)], { "templates/NOTES.txt": "Say {{ .Values.word }}" }),
      { onTestFinished },
    );
    const spec = { ...ref, chart, values: { word: secret("open sesame") } };
    expect((await deployer.reconcile(spec)).notes).toMatch(/^Say (?!open)/);
    const first = (await get("ConfigMap", "a"))?.data;
    expect(first).toMatchObject({ state: "1 false open sesame" });

    await site.edit("ConfigMap", "a", { data: null });
    expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "changed", revision: 1 });
    expect((await get("ConfigMap", "a"))?.data).toEqual(first);
    expect(await deployer.diff(spec)).toMatchObject({ changed: false });

    await deployer.reconcile({ ...spec, values: { word: "hello" } });
    expect((await get("ConfigMap", "a"))?.data).toMatchObject({ state: "2 true hello" });
    expect(await deployer.reconcile({ ...spec, values: { word: "hello" } }, { force: true })).toMatchObject({
      revision: 3,
    });
  });

  test("a transform changes a chart's objects, and a new result of it is a new revision", async ({
    site: { deployer, ref, get },
    expect,
    onTestFinished,
  }) => {
    const chart = await scratchFolder(chartFiles([configMap("a")]), { onTestFinished });
    const run = (team: string) =>
      deployer.reconcile({
        ...ref,
        chart,
        updateOnChangeOnly: true,
        transform: (objects) => [...objects, configMap("added", { team })],
      });
    expect(await run("red")).toMatchObject({ outcome: "changed", revision: 1 });
    expect(await run("red")).toMatchObject({ outcome: "skipped", revision: 1 });
    expect(await run("blue")).toMatchObject({ outcome: "changed", revision: 2 });
    expect((await get("ConfigMap", "added"))?.data).toEqual({ team: "blue" });
  });

  test("a chart with no Helm record still gets its revision, the capabilities and its schema", async ({
    site: { deployer, ref, get },
    expect,
    onTestFinished,
  }) => {
    const a =
      "{{ .Release.Revision }} {{ .Release.IsUpgrade }} {{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }}";
    const schema = JSON.stringify({ properties: { size: { type: "integer" } } });
    const chart = await scratchFolder(chartFiles([configMap("a", { a })], { "values.schema.json": schema }), {
      onTestFinished,
    });
    const run = (size: unknown) => deployer.reconcile({ ...ref, chart, helmRecord: false, values: { size } });
    await run(1);
    await run(2);
    expect((await get("ConfigMap", "a"))?.data).toEqual({ a: "2 true true" });
    expect(await failureOf(run("large"))).toMatchObject({ code: "CHART_VALUES_INVALID" });
  });

  test("bad input leaves nothing behind, not even the namespace", async ({
    site: { deployer, writes },
    expect,
  }) => {
    const ref = { name: "app", namespace: unique("absent") };
    const unknown =
      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: nope.test/v1\nkind: Nope\nmetadata: {name: a}\n";
    const failures = await Promise.all(
      [
        { manifests: [configMap("a"), configMap("a", {}, { namespace: ref.namespace })] },
        { manifests: unknown },
        { manifests: [configMap("a")], createNamespace: false },
        { manifests: [configMap("a")], transform: () => [{ kind: "ConfigMap" }] as never },
        { manifests: [configMap("a")], transform: () => ({}) as never },
      ].map((spec) => failureOf(deployer.reconcile({ ...ref, ...spec }))),
    );
    expect(failures.map(({ code }) => code)).toEqual([
      "MANIFEST_DUPLICATE",
      "KUBE_UNKNOWN_KIND",
      "RELEASE_NO_NAMESPACE",
      "MANIFEST_INVALID",
      "RELEASE_EXTENSION_FAILED",
    ]);
    expect(failures[1]?.message).toMatch(/^manifests\[0]:5: the cluster does not serve Nope/);
    expect(writes).toEqual([]);
  });

  test("manifests replace a Helm release of the same name only when told to", async ({
    site: { deployer, ref, names },
    expect,
    onTestFinished,
  }) => {
    await deployer.reconcile({
      ...ref,
      chart: await scratchFolder(chartFiles([configMap("a"), configMap("b")]), { onTestFinished }),
    });
    // This leaves what `helm install` would.
    await deployer.delete(ref, { uninstall: false });
    const spec = { ...ref, manifests: [configMap("a", { a: "2" })] };
    expect(await failureOf(deployer.reconcile(spec))).toMatchObject({ code: "RELEASE_NOT_OWNER" });
    expect(await names("Secret")).toEqual(["sh.helm.release.v1.app.v1"]);
    expect(actions(await deployer.reconcile({ ...spec, takeOwnership: true }))).toEqual({
      a: "updated",
      b: "deleted",
    });
    expect(await names("Secret")).toEqual(["longshore.release.app", "longshore.revision.2.app"]);
  });

  test("makes its namespace, and keeps it on delete", async ({ site: { deployer, get }, expect }) => {
    const ref = { name: "app", namespace: unique("made") };
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    await deployer.delete(ref, { deleteNamespaces: true });
    expect(await get("Namespace", ref.namespace)).toMatchObject({ status: { phase: "Active" } });
  });

  test("its own namespace may be among its objects, and is then deleted last if asked", async ({
    site: { deployer, get },
    expect,
  }) => {
    const ref = { name: "app", namespace: unique("own") };
    const spec = { ...ref, createNamespace: false, manifests: [configMap("a"), namespaceOf(ref.namespace)] };
    expect(actions(await deployer.reconcile(spec))).toEqual({ a: "created", [ref.namespace]: "created" });
    expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged" });
    expect(actions(await deployer.delete(ref, { deleteNamespaces: true }))).toEqual({
      a: "deleted",
      [ref.namespace]: "deleted",
    });
    expect(await get("Namespace", ref.namespace)).toBeUndefined();
  });

  test.for(["Namespaced", "Cluster"])(
    "a %s kind and its objects come in one release, and grow together",
    async (scope, { site, expect }) => {
      const { deployer, ref, namespace, cluster } = site;
      const { crd, widget, name, kind } = widgets(namespace, { scope });
      await deployer.reconcile({ ...ref, manifests: [widget("w"), crd] });
      const next = {
        ...ref,
        manifests: [
          widget("w", { size: 1, weight: 2 }),
          widgets(namespace, { scope, fields: ["size", "weight"] }).crd,
        ],
      };
      expect((await deployer.diff(next)).changes).toContainEqual(
        expect.objectContaining({ name: "w", fields: [{ path: "spec.weight", after: 2 }] }),
      );
      expect(actions(await deployer.reconcile(next))).toEqual({ w: "updated", [name]: "updated" });
      expect(await cluster.get({ ...kind, namespace, name: "w" })).toMatchObject({ spec: { weight: 2 } });
      expect(actions(await deployer.delete(ref, { deleteCrds: true }))).toEqual({
        w: "deleted",
        [name]: "deleted",
      });
    },
  );

  test("a Job that has removed itself is not run again until the release changes", async ({
    site: { deployer, ref, get },
    expect,
  }) => {
    const once = job("once", { spec: { ttlSecondsAfterFinished: 0 } });
    await deployer.reconcile({ ...ref, manifests: [once] });
    await eventually(async () => !(await get("Job", "once")));
    for (let round = 0; round < 2; round++)
      expect(actions(await deployer.reconcile({ ...ref, manifests: [once] }))).toEqual({ once: "skipped" });
    expect(actions(await deployer.reconcile({ ...ref, manifests: [once, configMap("a")] }))).toEqual({
      once: "created",
      a: "created",
    });
  });

  test("a spec that cannot be read is the last error of a release that exists, and changes none of its objects", async ({
    site: { deployer, ref, names },
    expect,
  }) => {
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    await failureOf(
      deployer.reconcile({ ...ref, manifests: "./no-such-file.yaml", updateOnChangeOnly: true }),
    );
    expect(await deployer.status(ref)).toMatchObject({
      phase: "Failed",
      lastError: { code: "MANIFEST_UNREADABLE", checkpoint: "load" },
      history: [{ status: "deployed" }],
    });
    expect(await names("ConfigMap")).toEqual(["a"]);
    await deployer.reconcile({ ...ref, manifests: [configMap("a")] });
    expect(await deployer.status(ref)).not.toHaveProperty("lastError");
  });
});
