import { join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { connectCluster } from "@longshore/kube";
import { describe, expect, it, type TestContext } from "vitest";
import { chartYaml, configMap, helm4, helms, under } from "../../test/helm.js";
import { type Files, scratchFolder } from "../../test/scratch-files.js";
import {
  caught,
  cluster,
  dataOf,
  namespace,
  packaged,
  prints,
  renderWith,
  shared,
  type Given,
} from "../../test/render.js";

const renderers = [
  { title: "our own renderer", command: undefined, run: helm4.run },
  ...helms.map(({ major, command, run }) => ({ title: `Helm ${major}`, command, run })),
];

describe.concurrent.each(renderers)("with $title", ({ command, run }) => {
  const render = (context: TestContext, files: Files, given?: Given) =>
    renderWith(command, context, files, given);

  it("a chart comes to the manifest that helm template prints", async (context) => {
    const chart = await scratchFolder(
      {
        "Chart.yaml": chartYaml("web"),
        "templates/_names.tpl": '{{ define "name" }}{{ .Release.Name }}-x{{ end }}',
        "templates/sum.yaml": configMap("sum", {
          sum: 'include (print $.Template.BasePath "/z.yaml") . | sha256sum',
          library: 'include "greeting" .',
        }),
        "charts/common-1.0.0.tgz": await packaged({
          "Chart.yaml": chartYaml("common", { type: "library" }),
          "templates/_a.tpl": '{{ define "greeting" }}Hi{{ end }}',
        }),
        "charts/db-1.0.0.tgz": await packaged({
          "Chart.yaml": chartYaml("db"),
          "files/a.txt": "A",
          "templates/NOTES.txt": "Not shown",
          "templates/a.yaml": configMap("db", { a: '.Files.Get "files/a.txt"', path: ".Template.Name" }),
        }),
        "templates/empty.yaml": "{{ if false }}a: b{{ end }}",
        "templates/comment.yaml": "# Nothing here",
        "templates/z.yaml": `${configMap('{{ include "name" . }}')}---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\n`,
        "templates/deep/a.yaml": `apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: t}\n---\n${configMap("b")}`,
        "templates/service.json": '{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}}',
      },
      context,
    );
    const [ours, theirs] = await Promise.all([
      render(context, {}, { chart }),
      run(["template", "shop", chart]),
    ]);
    const lines = (text: string) => text.split("\n").filter(Boolean);
    expect(lines(ours.manifest)).toEqual(lines(theirs));
    expect(ours.objects.at(-1)?.origin).toEqual({ file: "web/templates/deep/a.yaml", line: 1 });
  });

  it("templates, subcharts and notes see the release's revision and IsUpgrade", async (context) => {
    const release =
      'list .Release.Name .Release.Namespace .Release.Revision .Release.IsInstall .Release.IsUpgrade | join " "';
    const files = {
      ...prints({ release }),
      "templates/NOTES.txt": "Revision {{ add1 .Release.Revision }}{{ .Values.none }}: {no YAML\n",
      ...under("charts/db", {
        "Chart.yaml": chartYaml("db"),
        "templates/b.yaml": configMap("b", { release }),
      }),
    };
    const [first, seventh] = await Promise.all([
      render(context, files),
      render(context, files, { revision: 7 }),
    ]);
    expect(dataOf(first).a).toEqual({ release: `shop ${namespace} 1 true false` });
    const upgraded = { release: `shop ${namespace} 7 false true` };
    expect([dataOf(seventh), seventh.notes]).toEqual([
      { a: upgraded, b: upgraded },
      "Revision 8: {no YAML\n",
    ]);
  });

  it("notes run once, and a block at the end of a template keeps its white space", async (context) => {
    const block = (name: string) => `${configMap(name, { runs: ".Values.runs" })}  text: |+\n    > \n\n`;
    const rendered = await render(context, {
      "templates/NOTES.txt": '{{ $_ := set .Values "runs" (add1 .Values.runs) }}Hello',
      ...Object.fromEntries(
        [..."ABCDEF"].map((name) => [`templates/${name}.yaml`, block(name.toLowerCase())]),
      ),
    });
    expect(Object.values(dataOf(rendered))).toEqual(Array(6).fill({ runs: "1", text: "> \n\n\n" }));
    expect(rendered.notes).toBe("Hello");
  });

  it("layers of values merge as helm's do, and null removes a default", async (context) => {
    const layers = {
      "1.yaml":
        "image: {tag: '2', pull: ~}\nlist: [3]\nmode: 0644\nflag: yes\nbig: 12345678901\ndb: {user: null}\ngone: 1\n",
      "2.yaml":
        'image: {tag: "3"}\ngone: null\nlimits: null\ntext: "a\\u0085b\\u2028 é 😀 {{ x }}"\nglobal: {zone: eu}\n',
    };
    const values = ".Values | toJson";
    const root = await scratchFolder(
      {
        ...layers,
        ...under("web", {
          "Chart.yaml": chartYaml("web"),
          "values.yaml": "image: {name: web, tag: '1', pull: Always}\nlist: [1, 2]\nlimits: {cpu: 1}\n",
          ...prints({ values, big: ".Values.big" }),
          ...under("charts/db", {
            "Chart.yaml": chartYaml("db"),
            "values.yaml": "{user: root, port: 1}",
            "templates/b.yaml": configMap("b", { values }),
          }),
        }),
      },
      context,
    );
    const chart = join(root, "web");
    const files = Object.keys(layers).map((name) => join(root, name));
    const ours = await render(
      context,
      {},
      { chart, values: [...files, { last: true, image: { tag: undefined } }] },
    );
    const theirs = await run([
      "template",
      "shop",
      chart,
      ...files.map((file) => `--values=${file}`),
      "--set=last=true",
    ]);
    expect(ours.manifest.split("\n").filter(Boolean)).toEqual(theirs.split("\n").filter(Boolean));
    expect(ours.values).toMatchObject({ list: [3], mode: 420, flag: true, db: { global: { zone: "eu" } } });
    expect([ours.values.image, ours.values.limits]).toEqual([{ name: "web", tag: "3" }, undefined]);
  });

  it("subcharts follow their conditions and aliases, and bring their CRDs only when they are on", async (context) => {
    const crd = (name: string) =>
      `apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: ${name}}\n`;
    const subchart = (name: string) =>
      under(`charts/${name}`, {
        "Chart.yaml": chartYaml(name),
        "crds/a.yaml": crd(name),
        "templates/a.yaml": configMap("{{ .Chart.Name }}"),
      });
    const dependencies = [
      { name: "db", version: "1.0.0", alias: "main" },
      { name: "db", version: "1.0.0", alias: "replica" },
      { name: "cache", version: "1.0.0", condition: "cache.enabled" },
    ];
    const files = {
      "Chart.yaml": chartYaml("web", { dependencies }),
      "crds/README.md": "Hi",
      ...subchart("db"),
      ...subchart("cache"),
    };
    const rendered = await render(context, files, { values: { cache: { enabled: false } } });
    expect(Object.keys(dataOf(rendered))).toEqual(["main", "replica"]);
    expect(rendered.crds.map(({ object }) => object.metadata.name)).toEqual(["db"]);
  });

  it("values must fit the schema, unless that is skipped", async (context) => {
    const files = {
      ...prints({}),
      "values.schema.json": JSON.stringify({ properties: { replicas: { type: "integer" } } }),
    };
    const values = { replicas: "two" };
    expect(await caught(render(context, files, { values }))).toMatchObject({
      code: "CHART_VALUES_INVALID",
      message: expect.stringMatching(/web 1\.0\.0.*replicas/s),
    });
    expect((await render(context, files, { values, skipSchemaValidation: true })).objects).toHaveLength(1);
  });

  it("a chart sees the cluster's capabilities, with the kinds that its crds/ add", async (context) => {
    const has = (name: string) => `.Capabilities.APIVersions.Has "${name}"`;
    const spec = {
      group: "render.example.com",
      scope: "Namespaced",
      names: { kind: "Thing", plural: "things" },
      versions: [{ name: "v1", served: true }],
    };
    const files = {
      "crds/a.json": JSON.stringify({
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: "a" },
        spec,
      }),
      ...prints({
        version: ".Capabilities.KubeVersion.Version",
        served: has("apps/v1/Deployment"),
        removed: has("extensions/v1beta1"),
        own: has("render.example.com/v1/Thing"),
      }),
    };
    const { gitVersion: version } = await cluster.version();
    expect(dataOf(await render(context, files)).a).toEqual({
      version,
      served: "true",
      removed: "false",
      own: "true",
    });
    expect(dataOf(await render(context, files, { skipCrds: true })).a).toMatchObject({ own: "false" });
  });

  it("kubeVersion is held against the real one", async (context) => {
    const { gitVersion } = await cluster.version();
    const error = await caught(render(context, { "Chart.yaml": chartYaml("web", { kubeVersion: "<1.10" }) }));
    expect(error).toMatchObject({
      code: "CHART_RENDER_FAILED",
      message: expect.stringContaining(gitVersion),
    });
  });

  it("lookup finds objects and lists, also from a value through tpl", async (context) => {
    await cluster.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "found", namespace },
      stringData: { a: "b" },
    });
    const files = prints({
      one: '(lookup "v1" "Secret" .Release.Namespace "found").data.a',
      none: 'lookup "v1" "Secret" .Release.Namespace "missing" | len',
      list: '(lookup "v1" "Secret" .Release.Namespace "").items | len',
      global: '(lookup "v1" "Namespace" "" .Release.Namespace).metadata.name',
      grouped: '(lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "system:node").kind',
    });
    expect(dataOf(await render(context, files)).a).toEqual({
      one: "Yg==",
      none: "0",
      list: "1",
      global: namespace,
      grouped: "ClusterRole",
    });
    const values = { text: '{{ (lookup "v1" "Secret" .Release.Namespace "found").kind }}' };
    expect(dataOf(await render(context, prints({ kind: "tpl .Values.text ." }), { values })).a).toEqual({
      kind: "Secret",
    });
  });

  it("a refused lookup fails the render, and does not pass for an absent object", async (context) => {
    const limited = await connectCluster({ kubeconfig: await shared.kubeconfigFor({ user: "nobody" }) });
    context.onTestFinished(() => limited.close());
    const error = await caught(
      render(context, prints({ a: 'lookup "v1" "Secret" .Release.Namespace "found"' }), { cluster: limited }),
    );
    expect(error).toMatchObject({
      code: "CHART_RENDER_FAILED",
      message: expect.stringMatching(/^(?=.*templates\/a\.yaml:6).*nobody/s),
    });
  });

  it.for([
    [
      "a failing template",
      { "templates/a.yaml": '\n{{ required "give a host" .Values.host }}' },
      "CHART_RENDER_FAILED",
      /^(?=.*templates\/a\.yaml:2).*give a host$/ms,
    ],
    [
      "failing notes",
      { "templates/NOTES.txt": '{{ fail "no way" }}' },
      "CHART_RENDER_FAILED",
      /^(?=.*NOTES\.txt:1).*no way$/ms,
    ],
    [
      "output that is not YAML",
      { "templates/a.yaml": `${configMap("a")}---\na: b\n c: d\n` },
      "MANIFEST_INVALID",
      /^web\/templates\/a\.yaml:7: /,
    ],
    [
      "a missing subchart",
      { "Chart.yaml": chartYaml("web", { dependencies: [{ name: "db", version: "1" }] }) },
      "CHART_RENDER_FAILED",
      /helm dependency build/,
    ],
    [
      "a library chart",
      { "Chart.yaml": chartYaml("web", { type: "library" }) },
      "CHART_RENDER_FAILED",
      /not installable/,
    ],
  ] as const)("%s is explained", async ([, files, code, message], context) => {
    expect(await caught(render(context, files))).toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });

  it("a secret value is masked in an error", async (context) => {
    const error = await caught(
      render(context, prints({ a: "fail .Values.db.password" }), {
        values: { db: secret({ password: "hunter2" }) },
      }),
    );
    expect(error).toMatchObject({ code: "CHART_RENDER_FAILED" });
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
  });
});
