import { secret } from "@longshore/core";
import type { Cluster } from "@longshore/kube";
import { secretDocument } from "@longshore/kube/internal";
import { describe, type TestContext } from "vitest";
import { chartYaml, configMap, helm4 } from "../../test/helm.js";
import { deployment, configMap as plainMap, widgets } from "../../test/objects.js";
import { failureOf, type Site, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { type ChartRenderer, helmRenderer } from "../charts/index.js";

const lookUp = (name: string, kind = "ConfigMap") => `lookup "v1" "${kind}" .Release.Namespace "${name}"`;
const dataOf = async ({ get }: Site, name: string) =>
  (await get("ConfigMap", name))?.data as Record<string, string>;

/** A spec for a chart with these templates. */
async function specOf(
  { ref }: Site,
  onTestFinished: TestContext["onTestFinished"],
  templates: Record<string, string>,
) {
  const files = Object.entries(templates).map(([name, text]) => [`templates/${name}`, text] as const);
  const chart = await scratchFolder(
    { "Chart.yaml": chartYaml("web"), ...Object.fromEntries(files) },
    { onTestFinished },
  );
  return { ...ref, chart };
}

const create = ({ cluster, namespace }: Site, name: string, data: Record<string, string>) =>
  cluster.create(plainMap(name, data, { namespace }));

/** A password that is generated once and then looked up, and a checksum that draws another at the install. */
const GENERATED = {
  "_pw.tpl": `{{ define "pw" }}{{ ${lookUp("a")} | dig "data" "password" (randAlphaNum 12) }}{{ end }}`,
  "a.yaml": configMap("a", {
    password: 'include "pw" .',
    zone: `${lookUp("other")} | dig "data" "zone" "none"`,
    random: "randAlphaNum 12",
    day: 'now | date "2006-01-02"',
    time: "now | unixEpoch",
  }),
  "b.yaml": configMap("b", { checksum: 'include "pw" . | sha256sum' }),
};

describe.concurrent("an unchanged chart", () => {
  test.for(["its own renderer", "helm"])(
    "makes a revision for what it looks up, and none for randomness or the time, with %s",
    async (renderer, { site, expect, onTestFinished }) => {
      const { edit, cluster, namespace } = site;
      const usesHelm = renderer === "helm";
      const deployer = site.deployerWith({
        renderer: usesHelm ? helmRenderer({ command: helm4.command }) : undefined,
      });
      const hook =
        'apiVersion: v1\nkind: Pod\nmetadata: {name: "t{{ randNumeric 9 }}", annotations: {helm.sh/hook: test}}';
      const spec = await specOf(site, onTestFinished, {
        ...GENERATED,
        "test.yaml": hook,
        // The helm program reads the real date, which is a change after midnight.
        ...(usesHelm && { "a.yaml": GENERATED["a.yaml"].replace(/^ {2}day: .*\n/m, ""), "b.yaml": "" }),
      });
      await deployer.reconcile(spec);
      const first = await dataOf(site, "a");
      expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged", revision: 1 });

      await cluster.delete({ apiVersion: "v1", kind: "ConfigMap", namespace, name: "a" });
      expect(await deployer.reconcile(spec)).toMatchObject({ outcome: "changed", revision: 1 });
      expect(await dataOf(site, "a")).toEqual(first);

      await edit("ConfigMap", "a", { data: { password: "rotated" } });
      await create(site, "other", { zone: "eu" });
      expect((await deployer.reconcile(spec)).revision).toBe(2);
      expect(await dataOf(site, "a")).toMatchObject({
        ...(!usesHelm && first),
        password: "rotated",
        zone: "eu",
      });
    },
  );

  test("notices an edit of its own object and a change of another's, each alone", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, edit, cluster, namespace } = site;
    const spec = await specOf(site, onTestFinished, GENERATED);
    const revision = async () => (await deployer.reconcile(spec)).revision;
    await revision();
    await create(site, "other", { unread: "confidential" });
    await edit("ConfigMap", "a", { data: { random: "drift" } });
    expect(await revision()).toBe(1);
    await edit("ConfigMap", "other", { data: { zone: "eu" } });
    expect([await revision(), await revision()]).toEqual([2, 2]);
    await edit("ConfigMap", "a", { data: { password: "rotated" } });
    expect([await revision(), await revision()]).toEqual([3, 3]);

    const stored = await secretDocument(cluster, { name: "longshore.revision.3.app", namespace }).read();
    expect(JSON.stringify(stored)).not.toContain("confidential");
    const { random } = await dataOf(site, "a");
    await deployer.reconcile(spec, { force: true });
    expect((await dataOf(site, "a")).random).not.toBe(random);
  });

  test("is not changed by finding its own objects, records, kinds or server defaults", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { crd, kind } = widgets(site.namespace);
    const spec = await specOf(site, onTestFinished, {
      "guard.yaml": `{{ if not (${lookUp("once")}) }}\n${configMap("once")}{{ end }}`,
      "crd.yaml": JSON.stringify(crd),
      "service.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}",
      "a.yaml": configMap("a", {
        ip: `${lookUp("web", "Service")} | dig "spec" "clusterIP" ""`,
        secrets: `(${lookUp("", "Secret")}).items | len`,
        served: `.Capabilities.APIVersions.Has "${kind.apiVersion}"`,
      }),
    });
    await site.deployer.reconcile(spec);
    expect(await site.deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged", revision: 1 });
    await site.deployer.delete(site.ref, { deleteCrds: true });
  });

  test("makes a revision only for the capabilities that it acts on", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const helm = helmRenderer({ command: helm4.command });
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
    const a = configMap("a", {
      has: '.Capabilities.APIVersions.Has "wanted.test/v1"',
      random: "randAlphaNum 12",
    });
    const spec = await specOf(site, onTestFinished, {
      "a.yaml": a.replace("name: a", "name: {{ .Release.Name }}"),
    });
    const both = (more = {}) =>
      Promise.all([
        site.deployerWith({ cluster }).reconcile({ ...spec, ...more, name: "own" }),
        site.deployerWith({ cluster, renderer }).reconcile({ ...spec, ...more, name: "helm" }),
      ]);
    await both();

    serve("unrelated.test");
    expect(await both()).toMatchObject(Array(2).fill({ outcome: "unchanged", revision: 1 }));
    renders = 0;
    await both();
    expect(renders).toBe(0);

    serve("wanted.test");
    expect(await both({ updateOnChangeOnly: true })).toMatchObject([{ revision: 2 }, { revision: 2 }]);
    expect([(await dataOf(site, "own")).has, (await dataOf(site, "helm")).has]).toEqual(["true", "true"]);
  });

  test("stays as it is if it refuses to be installed over its own objects", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const guard = `{{ if and .Release.IsInstall (${lookUp("a")}) }}{{ fail "It is there already" }}{{ end }}`;
    const spec = await specOf(site, onTestFinished, { "a.yaml": `${guard}\n${configMap("a")}` });
    const revision = async (deployer = site.deployer) => (await deployer.reconcile(spec)).revision;
    expect([await revision(), await revision()]).toEqual([1, 1]);
    // The helm program cannot show why it failed, so that upgrades, as `helm upgrade` would.
    const withHelm = site.deployerWith({ renderer: helmRenderer({ command: helm4.command }) });
    expect([await revision(withHelm), await revision(withHelm)]).toEqual([2, 2]);
  });

  test("that the helm program rendered stays unchanged under the default renderer", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const kept = `${configMap("kept")}data:\n  text: |+\n    line\n\n`;
    const spec = await specOf(site, onTestFinished, { ...GENERATED, "kept.yaml": kept });
    const helm = helmRenderer({ command: helm4.command });
    // Longshore 0.1 trimmed what each template printed.
    const render: ChartRenderer["render"] = async (request) => {
      const result = await helm.render(request);
      return {
        ...result,
        templates: result.templates.map((file) => ({ ...file, content: file.content.trim() })),
      };
    };
    await site.deployerWith({ renderer: { render } }).reconcile(spec);
    site.writes.length = 0;
    expect(await site.deployer.reconcile(spec)).toMatchObject({ outcome: "unchanged", revision: 1 });
    expect(site.objectWrites()).toEqual([]);
    await site.edit("ConfigMap", "a", { data: { password: "rotated" } });
    expect((await site.deployer.reconcile(spec)).revision).toBe(2);
  });
});

describe.concurrent("drift repair", () => {
  test.for([false, true])(
    "leaves alone what only the first install sets (an upgrade must find a password: %s)",
    async (strict, { site, expect, onTestFinished }) => {
      const { deployer, ref, edit, cluster, namespace } = site;
      const guard = `{{ if and .Release.IsUpgrade (not (${lookUp("a")})) }}{{ fail "Give the password" }}{{ end }}\n`;
      const spec = await specOf(site, onTestFinished, {
        "a.yaml": `${strict ? guard : ""}${configMap("a", { always: '"1"', mode: 'ternary "open" "closed" .Release.IsInstall' })}{{ if not .Release.IsUpgrade }}  policy: Ignore{{ end }}`,
        "seed.yaml": `{{ if .Release.IsInstall }}\n${configMap("seed", { a: '"1"' })}{{ end }}`,
      });
      await deployer.reconcile(spec);
      site.writes.length = 0;
      await deployer.reconcile(spec);
      expect(site.objectWrites()).toEqual([]);

      await edit("ConfigMap", "a", { data: { policy: "Fail", mode: "closed" } });
      await edit("ConfigMap", "seed", { data: { a: "2" } });
      expect((await deployer.diff(ref)).changed).toBe(false);
      await edit("ConfigMap", "a", { data: { always: "2" } });
      await deployer.reconcile(spec);
      expect([await dataOf(site, "a"), await dataOf(site, "seed")]).toEqual([
        { always: "1", mode: "closed", policy: "Fail" },
        { a: "2" },
      ]);

      await cluster.delete({ apiVersion: "v1", kind: "ConfigMap", namespace, name: "seed" });
      expect((await deployer.reconcile(spec)).outcome).toBe("unchanged");
      expect(await site.names("ConfigMap")).toEqual(["a"]);
    },
  );
});

describe.concurrent("what derives from a secret", () => {
  const PASSWORD = 'Zq7Kp3"vW&m9!Tt2';
  const DERIVED = {
    json: "toJson .Values",
    upper: "upper .Values.p",
    query: "urlquery .Values.p",
    basic: 'printf "bot:%s" .Values.p | b64enc | b64enc',
    short: "trunc 3 .Values.p",
    sum: "sha256sum .Values.p",
  };
  const withLevel = Object.fromEntries(
    Object.entries(DERIVED).map(([key, action]) => [key, `print (${action}) .Values.level`]),
  );

  test("is masked in diffs, manifests and notes, and exported as a secret", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const { deployer, ref } = site;
    const base = await specOf(site, onTestFinished, {
      "a.yaml": configMap("a", { ...withLevel, level: ".Values.level" }),
      "NOTES.txt": "Level {{ .Values.level }}, hint {{ trunc 3 .Values.p }}.",
    });
    const from = { apiVersion: "v1", kind: "ConfigMap", name: "a" };
    const exports = {
      sum: { from, path: ".data.sum" },
      level: { from, path: ".data.level" },
      p: { path: ".Values.p" },
    };
    const spec = (level: number) => ({ ...base, exports, values: { level, p: secret(PASSWORD) } });
    const result = await deployer.reconcile(spec(1));
    expect(result.notes).toBe("Level 1, hint [secret].");
    expect(JSON.parse(JSON.stringify(result.exports))).toEqual({
      sum: "[secret]",
      level: "1",
      p: "[secret]",
    });

    const shown = async (next: object) =>
      (await deployer.diff({ ...ref, ...next })).changes
        .flatMap(({ fields }) => fields)
        .filter(({ before }) => before !== "[secret]")
        .map(({ path }) => path);
    expect(await shown(spec(2))).toEqual(["data.level"]);
    // The deployed revision's secret stays masked when the next has none.
    expect(await shown({ ...base, values: { level: 2, p: "public" } })).toEqual(["data.level"]);
    const { manifest } = await deployer.render(ref);
    expect(manifest.match(/\[secret\]/g)).toHaveLength(Object.keys(DERIVED).length);
    expect(manifest).toMatch(/level: .1./);
  });

  test("is masked once the same value is wrapped in secret()", async ({ site, expect, onTestFinished }) => {
    const spec = await specOf(site, onTestFinished, { "a.yaml": configMap("a", { upper: DERIVED.upper }) });
    await site.deployer.reconcile({ ...spec, values: { p: PASSWORD } });
    expect(await site.deployer.reconcile({ ...spec, values: { p: secret(PASSWORD) } })).toMatchObject({
      outcome: "unchanged",
    });
    expect((await site.deployer.render(site.ref)).manifest).toMatch(/upper: .\[secret\]/);
  });

  test("is masked in the errors of the chart and of the server, and in the status", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const spec = await specOf(site, onTestFinished, {
      "a.yaml": `{{ if .Values.stop }}{{ fail (print "Bad key " (upper .Values.p)) }}{{ end }}
apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {key: "{{ upper .Values.p }}!"}}`,
    });
    const attempt = (stop: boolean) =>
      failureOf(site.deployer.reconcile({ ...spec, values: { stop, p: secret("hunter2x") } }));
    expect((await attempt(true)).message).toContain("Bad key [secret]");
    const refused = await attempt(false);
    expect(refused.code).toBe("KUBE_INVALID");
    expect(
      JSON.stringify([refused.message, refused.details, site.events, await site.deployer.status(site.ref)]),
    ).not.toContain("HUNTER2X");
  });

  test("is found although the chart validates it, and else everything is masked", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const spec = await specOf(site, onTestFinished, {
      "a.yaml": `{{ if ne .Values.mode "standalone" }}{{ fail "Bad mode" }}{{ end }}
{{ if not (hasPrefix (print "s" "k_") .Values.p) }}{{ fail "Bad prefix" }}{{ end }}
{{ if and .Values.sum (ne .Values.sum (sha256sum .Values.p)) }}{{ fail "Bad checksum" }}{{ end }}
${configMap("a", { upper: DERIVED.upper, plain: '"visible"' })}`,
    });
    const values = secret({ mode: "standalone", p: "sk_0a1b2c3d4e" });
    const sum = Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from("sk_0a1b2c3d4e"))).toString(
      "hex",
    );
    expect((await site.deployer.render({ ...spec, values })).manifest).toMatch(
      /plain: visible\n\s+upper: .\[secret\]|upper: .\[secret\].\n\s+plain: visible/,
    );
    expect((await site.deployer.render({ ...spec, values: [values, { sum }] })).manifest).not.toMatch(
      /visible|SK_/,
    );
  });

  test("of manifests is masked: a whole one, and one that a failed upgrade has not removed", async ({
    site,
    expect,
  }) => {
    const { deployer, ref } = site;
    const whole = (n: number) => secret(JSON.stringify(plainMap("whole", { pin: `1.2.${n}` })));
    const web = (env: object[]) => deployment("web", { container: { env } });
    const spec = (...manifests: unknown[]) => ({ ...ref, readiness: false, manifests: manifests as never });
    await deployer.reconcile(spec(whole(1), web([{ name: "P", value: secret("hunter2x") }])));
    await failureOf(deployer.reconcile(spec(whole(1), web([]), plainMap("Bad_Name"))));
    const { changes } = await deployer.diff(spec(whole(2), web([])));
    expect(changes.map(({ action }) => action)).toEqual(["updated", "updated"]);
    expect(JSON.stringify(changes)).not.toMatch(/hunter2x|1\.2\.[12]/);
  });
});

describe.concurrent("a diff", () => {
  test("names the values that an upgrade loses, and has a digest that no secret changes", async ({
    site,
    expect,
    onTestFinished,
  }) => {
    const spec = await specOf(site, onTestFinished, { "a.yaml": configMap("a") });
    await site.deployer.reconcile({ ...spec, values: { db: { host: "a", password: "b" }, size: 1 } });
    const diff = (size: number, key: string) =>
      site.deployer.diff({ ...spec, values: { db: { host: "a" }, size, key: secret(key) } });
    const [first, rotated, resized] = [await diff(1, "x"), await diff(1, "y"), await diff(2, "x")];
    expect(first.lostValues).toEqual(["db.password"]);
    expect([rotated.digest === first.digest, resized.digest === first.digest]).toEqual([true, false]);
  });

  test("refuses cyclic values and settings", async ({ site, expect }) => {
    const cycle: Record<string, unknown> = {};
    cycle.self = cycle;
    const checks = [{ name: "a", objects: [], until: cycle as never }];
    for (const more of [
      { chart: ".", values: cycle },
      { manifests: [cycle as never] },
      { manifests: [], readiness: { checks } },
    ])
      expect(await failureOf(site.deployer.diff({ ...site.ref, ...more }))).toMatchObject({
        code: "INVALID_INPUT",
      });
  });
});
