import { once } from "node:events";
import { join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import fc from "fast-check";
import { describe, expect, it, type TestContext } from "vitest";
import { chartYaml, configMap, helm4, under } from "../../test/helm-program.js";
import { type Files, scratchFolder } from "../../test/scratch-files.js";
import { packChart } from "../chart/archive.js";
import { type RenderChartOptions, renderChart } from "../index.js";

type Given = Omit<RenderChartOptions, "chart" | "values"> & { values?: object };

/** Each side's manifest, or undefined where it refuses. */
async function renderBoth(context: TestContext, files: Files, { values = {}, ...given }: Given = {}) {
  const all = {
    ...under("web", { "Chart.yaml": chartYaml("web"), ...files }),
    "values.json": JSON.stringify(values),
  };
  const root = await scratchFolder(all, context);
  const [chart, file] = [join(root, "web"), join(root, "values.json")];
  const { name = "release-name", namespace = "default", kubeVersion, apiVersions = [] } = given;
  const flags = [
    `--values=${file}`,
    `--namespace=${namespace}`,
    kubeVersion && `--kube-version=${kubeVersion}`,
    ...apiVersions.map((version) => `--api-versions=${version}`),
    given.isUpgrade && "--is-upgrade",
    given.includeCrds && "--include-crds",
    given.skipSchemaValidation && "--skip-schema-validation",
  ].filter((flag) => typeof flag === "string");
  const [ours, theirs] = await Promise.allSettled([
    renderChart({ chart, values: file, ...given }),
    helm4.run(["template", name, chart, ...flags]),
  ]);
  return {
    ours: ours.status === "fulfilled" ? ours.value.manifest : undefined,
    theirs: theirs.status === "fulfilled" ? theirs.value : undefined,
    error: ours.status === "rejected" ? ours.reason : undefined,
    helmError: theirs.status === "rejected" ? String(theirs.reason) : undefined,
  };
}

const prints = (action: string) => ({ "templates/a.yaml": `# {{ ${action} }}` });
const json = JSON.stringify;
const dependency = (name: string, more: object = {}) => ({ name, version: "1.0.0", ...more });

/** A chart that prints its values and what is left of its dependencies. */
function chartOf(name: string, values: object = {}, dependencies?: object[], subcharts: Files[] = []): Files {
  return {
    "Chart.yaml": chartYaml(name, { dependencies }),
    "values.yaml": json(values),
    ...prints(
      "list .Chart.Name .Chart.IsRoot .Values .Chart.Dependencies (keys .Subcharts | sortAlpha) | toJson",
    ),
    ...Object.assign({}, ...subcharts.map((files, index) => under(`charts/folder-${index}`, files))),
  };
}

const withSchema = (schema: object) => ({
  ...prints(".Values | toJson"),
  "values.schema.json": json(schema),
});
const DRAFT_7 = "http://json-schema.org/draft-07/schema#";
const hook = (kind: string, events: string) =>
  `kind: ${kind}\nmetadata:\n  annotations: {helm.sh/hook: ${events}, weight: 5}\n`;
const packaged = (files: Files) =>
  packChart(Object.entries(files).map(([path, data]) => [path, Buffer.from(data)]));

const accepted: Record<string, [Files, Given?]> = {
  "a chart with no templates": [{}],
  "documents, with their separators and white space": [
    {
      "templates/a.yaml": "\n\n---\n---\na: 1  \n\n---   # two\n\n---\n\n---\nb: |+\n  x\n\n\n",
      "templates/b.yaml": "a: 1\r\n---\r\nb: 2\r\n---c: 3\n...\nignored: [",
      "templates/c.yaml": "\u00a0\u0085 # only a comment ",
      "templates/d.yaml": " \n\t\n",
      "templates/e.yaml": "\ufeff{}",
      "templates/.hidden.yaml": "[",
    },
  ],
  "kinds in the order of installation, and then by name and path": [
    {
      "templates/b.yaml": ["Zebra", "Service", "Ant", "Namespace", "5", "ant"]
        .map((kind) => `kind: ${kind}`)
        .join("\n---\n"),
      "templates/a/z.txt": "Kind: Service",
      "templates/a.json": '{"kind": "Service"}',
      "templates/B": "kind: Service\n---\nno: kind",
    },
  ],
  "hooks last, without those of unknown events": [
    {
      "templates/a.yaml": [
        hook("Job", "post-install"),
        hook("Secret", '" Pre-Upgrade , test-success"'),
        "kind: Pod\n\n",
      ].join("---\n"),
      "templates/b.yaml": [
        hook("Pod", '"pre-install,crd-install"'),
        hook("Pod", "null"),
        hook("List", "test"),
      ].join("---\n"),
    },
  ],
  "nothing but hooks": [{ "templates/a.yaml": hook("Job", "test") }],
  "no notes and no partials": [
    {
      "templates/NOTES.txt": '{{ $_ := set .Values "n" (add1 .Values.n) }}[',
      "templates/more/OLD-NOTES.txt": "[",
      "templates/_a.yaml": "[",
      "templates/_folder/a.yaml": "a: 1",
      "templates/A.yaml": "n: {{ .Values.n }}",
    },
  ],
  "the default capabilities and release": [
    prints("list .Capabilities.KubeVersion .Capabilities.APIVersions .Release .Template | toJson"),
  ],
  "the given capabilities and release": [
    {
      "Chart.yaml": chartYaml("web", { kubeVersion: ">=1.30" }),
      ...prints(
        "list .Capabilities.KubeVersion .Capabilities.KubeVersion.String .Capabilities.APIVersions .Release | toJson",
      ),
    },
    {
      name: "a.b",
      namespace: "shop",
      kubeVersion: "1.31.2-gke.1",
      apiVersions: ["a.io/v1/A"],
      isUpgrade: true,
    },
  ],
  "a Kubernetes version with no patch": [prints(".Capabilities.KubeVersion"), { kubeVersion: "v1.29" }],
  "Chart.yaml as Go decodes it": [
    {
      "Chart.yaml": `name: web\nversion: 1.10\nappversion: 3.14159265358979\nunknown: 1\ndescription: "a\\n\\tb\\u200b"
keywords: [1, yes, ~]\nannotations: {a: 1, b: true, c: ~, d: "x\\ny"}\nmaintainers: [{name: a, other: b}]\ndeprecated: true\n`,
      ...prints(".Chart | toJson"),
    },
  ],
  "the files that templates may read": [
    {
      ...chartOf("web", {}, undefined, [chartOf("db")]),
      ...Object.fromEntries(
        [
          "README.md",
          "crds/a.yaml",
          "ci/a.yaml",
          "charts/a.tgz.prov",
          "charts/_old/a",
          "a.tmp",
          "Chart.lock",
          "requirements.lock",
        ].map((path) => [path, "{}"]),
      ),
      ".helmignore": "*.tmp",
      ...prints("range $name, $_ := .Files }}{{ $name }} {{ end"),
    },
  ],
  "the CRDs of enabled subcharts": [
    {
      ...chartOf(
        "web",
        { useB: false },
        [dependency("a", { alias: "z" }), dependency("b", { condition: "useB" })],
        [
          { ...chartOf("a"), "crds/a.yaml": "kind: A\n---\nkind: B\n" },
          { ...chartOf("b"), "crds/a.yaml": "kind: C" },
        ],
      ),
      "crds/deep/a.JSON": '{"kind": "{{ D }}"}',
      "crds/README.md": "[",
    },
    { includeCrds: true },
  ],
  "values.yaml of several documents, with go-yaml's liberties": [
    {
      "values.yaml":
        "a: {b: 1, c: 0644}\n---\n# none\n---\na: {d: [-f, -], b: 12345678901234567890}\n\u00a0e: on\n__proto__: {constructor: 1}\n",
      ...prints(".Values | toJson"),
    },
  ],
  "null at every level": [
    chartOf(
      "web",
      {
        a: 1,
        b: null,
        c: { d: 1, e: null, f: { g: null } },
        list: [null, { a: null }],
        db: { x: null, y: 2 },
      },
      [dependency("db")],
      [chartOf("db", { x: 1, y: 1, z: { a: 1, b: null } })],
    ),
    { values: { a: null, new: null, c: { d: null, e: null, h: null }, db: { y: null, z: { a: null } } } },
  ],
  "globals, which go down and not up": [
    chartOf("web", { global: { a: 1, table: { a: 1 }, scalar: 1 } }, undefined, [
      chartOf("db", { global: { a: 2, b: 2, table: { b: 2 }, scalar: { a: 1 } } }, undefined, [
        chartOf("deep"),
      ]),
    ]),
    { values: { db: { global: { a: 3, c: 3, table: 3 } } } },
  ],
  "what a subchart sets, where it shares the table with its parent": [
    chartOf("web", { global: { a: { b: { c: 1 } } } }, undefined, [
      {
        ...chartOf("db"),
        "templates/set.yaml":
          '{{ range list .Values .Values.global .Values.global.a .Values.global.a.b }}{{ $_ := set . "set" true }}{{ end }}',
      },
    ]),
  ],
  "conditions over tags": [
    chartOf(
      "web",
      { tags: { on: true, off: false, text: "x" }, yes: true, no: false, text: "false" },
      [
        dependency("db", { alias: "a", condition: "absent,text,no,yes" }),
        dependency("db", { alias: "b", condition: "absent, no" }),
        dependency("db", { alias: "c", condition: "yes", tags: ["off"] }),
        dependency("db", { alias: "d", tags: ["off", "on"] }),
        dependency("db", { alias: "e", tags: ["off", "text"] }),
        dependency("db", { alias: "f", condition: "f.enabled" }),
        dependency("db"),
      ],
      [
        chartOf(
          "db",
          { enabled: false, tags: { inner: false } },
          [dependency("x", { condition: "x.on" }), dependency("y", { tags: ["inner"] })],
          [chartOf("x", { on: false }), chartOf("y")],
        ),
      ],
    ),
    { values: { c: { x: { on: true } } } },
  ],
  "a subchart of another version than its dependency asks for": [
    chartOf(
      "web",
      {},
      [dependency("db", { version: "2.x", alias: "main" }), { name: "cache" }],
      [chartOf("db"), chartOf("cache")],
    ),
  ],
  "the dependencies of a subchart that its parent does not declare": [
    chartOf("web", {}, undefined, [
      chartOf("db", { on: false }, [dependency("x", { alias: "y", condition: "on" })], [chartOf("x")]),
    ]),
  ],
  "import-values": [
    chartOf(
      "web",
      { mine: { a: "parent" } },
      [
        dependency("db", {
          "import-values": [
            "data",
            "absent",
            { child: "table", parent: "mine" },
            { child: "from", parent: "x.y" },
            { child: "table.a", parent: "z" },
          ],
        }),
      ],
      [
        chartOf(
          "db",
          { exports: { data: { top: 1, gone: null } }, table: { a: "child", b: "child" } },
          [dependency("deep", { "import-values": [{ child: "t", parent: "from" }] })],
          [chartOf("deep", { t: { d: 1 } })],
        ),
      ],
    ),
    { values: { db: { table: { b: "user" } } } },
  ],
  "apiVersion v1 with requirements.yaml": [
    {
      ...chartOf("web", { on: false }, undefined, [chartOf("db"), chartOf("cache")]),
      "Chart.yaml": "name: web\nversion: 1.0.0",
      "requirements.yaml": json({
        dependencies: [dependency("db", { alias: "main" }), dependency("cache", { condition: "on" })],
      }),
      "templates/b.yaml": '# {{ .Chart.APIVersion }} {{ .Files.Get "requirements.yaml" }}',
    },
  ],
  "a packaged library chart, whose definitions its parent overrides": [
    {
      "charts/common-1.0.0.tgz": await packaged({
        "Chart.yaml": chartYaml("common", { type: "library" }),
        "templates/_a.tpl": '{{ define "a" }}library{{ end }}{{ define "b" }}library{{ end }}',
        "templates/never.yaml": "{{ broken",
      }),
      "templates/_a.tpl": '{{ define "b" }}parent{{ end }}',
      ...prints('include "a" . }} {{ include "b" . }} {{ .Subcharts.common.Chart.Type'),
    },
  ],
  "values that fit a schema": [
    withSchema({
      $schema: DRAFT_7,
      $id: "https://example.com/web.json",
      definitions: { port: { $id: "#/a", type: "integer" } },
      properties: {
        port: { $ref: "#/definitions/port", maximum: 1 },
        nullable: { $id: "#/a", nullable: true, id: "x", format: "int32" },
        name: { pattern: "(?i)^[[:alpha:]]+\\z" },
        other: { $ref: "urn:example:other" },
        list: { uniqueItems: true },
        ratio: { multipleOf: 0.1 },
        constructor: { type: "string" },
      },
    }),
    { values: { port: 80, nullable: 1.5, name: "Web", other: 1, list: [{ a: 1 }, { a: 2 }], ratio: 0.3 } },
  ],
  "a format, which the default draft only notes": [
    withSchema({ properties: { a: { format: "ipv4" } } }),
    { values: { a: "x" } },
  ],
  "a schema of draft 4": [
    withSchema({
      $schema: "http://json-schema.org/draft-04/schema#",
      properties: { a: { minimum: 1, exclusiveMinimum: true } },
    }),
    { values: { a: 2 } },
  ],
  "a schema that is skipped": [withSchema({ required: ["a"] }), { skipSchemaValidation: true }],
};

const refused: Record<string, [code: string, message: RegExp, Files, Given?]> = {
  "a value against the schema of a subchart": [
    "CHART_VALUES_INVALID",
    /- db: auth\.port must be integer/,
    chartOf("web", {}, undefined, [
      {
        ...chartOf("db"),
        ...withSchema({ properties: { auth: { properties: { port: { type: "integer" } } } } }),
      },
    ]),
    { values: { db: { auth: { port: "80" } } } },
  ],
  "an unknown value": [
    "CHART_VALUES_INVALID",
    /additional properties: "tpyo"/,
    withSchema({ additionalProperties: false }),
    { values: { tpyo: 1 } },
  ],
  "a format of draft 7": [
    "CHART_VALUES_INVALID",
    /ipv4/,
    withSchema({ $schema: DRAFT_7, properties: { a: { format: "ipv4" } } }),
    { values: { a: "x" } },
  ],
  "what stands beside a reference in the default draft": [
    "CHART_VALUES_INVALID",
    /a must be <= 1/,
    withSchema({ $defs: { a: {} }, properties: { a: { $ref: "#/$defs/a", maximum: 1 } } }),
    { values: { a: 2 } },
  ],
  "a reference to nothing": [
    "CHART_VALUES_INVALID",
    /cannot be used.*#\/\$defs\/a/,
    withSchema({ $ref: "#/$defs/a" }),
  ],
  "a schema that is not JSON": ["CHART_VALUES_INVALID", /cannot be used/, { "values.schema.json": "{" }],
  "a scalar for a subchart": [
    "CHART_RENDER_FAILED",
    /db must be a mapping/,
    chartOf("web", { db: true }, undefined, [chartOf("db")]),
  ],
  "a missing subchart": ["CHART_RENDER_FAILED", /lacks db/, chartOf("web", {}, [dependency("db")])],
  "a library chart": [
    "CHART_RENDER_FAILED",
    /not installable/,
    { "Chart.yaml": chartYaml("web", { type: "library" }) },
  ],
  "another version of Kubernetes": [
    "CHART_RENDER_FAILED",
    /<1\.20.*v1\.36/,
    { "Chart.yaml": chartYaml("web", { kubeVersion: "<1.20" }) },
  ],
  "a version that is none": [
    "CHART_INVALID",
    /"latest"/,
    { "Chart.yaml": chartYaml("web", { version: "latest" }) },
  ],
  "a field of the wrong type": [
    "CHART_INVALID",
    /keywords must be a list/,
    { "Chart.yaml": chartYaml("web", { keywords: "a" }) },
  ],
  "an alias used twice": [
    "CHART_INVALID",
    /two dependencies/,
    chartOf("web", {}, [dependency("db"), dependency("db")], [chartOf("db")]),
  ],
  "a stray file in charts/": [
    "CHART_INVALID",
    /charts\/README\.md is not a chart/,
    { "charts/README.md": "" },
  ],
  "output that is not YAML": [
    "MANIFEST_INVALID",
    /^web\/templates\/a\.yaml:5: /,
    { "templates/a.yaml": "\na: 1\n---\nb: 1\n c: 2" },
  ],
  "output that is no mapping": ["MANIFEST_INVALID", /must be a mapping/, { "templates/a.yaml": "text" }],
  "an annotation that is a list": [
    "MANIFEST_INVALID",
    /annotations\.a must be a string/,
    { "templates/a.yaml": "metadata: {annotations: {a: []}}" },
  ],
  "a release name in capitals": ["INVALID_INPUT", /name: /, {}, { name: "Web" }],
  "a Kubernetes version with no minor": ["INVALID_INPUT", /kubeVersion: /, {}, { kubeVersion: "1" }],
};

describe.concurrent("as helm template does, it", () => {
  it.for(Object.entries(accepted))("renders %s", async ([, [files, given]], context) => {
    const { ours, theirs, error, helmError } = await renderBoth(context, files, given);
    expect([error, helmError]).toEqual([undefined, undefined]);
    expect(ours).toBe(theirs);
  });

  it.for(Object.entries(refused))("refuses %s", async ([, [code, message, files, given]], context) => {
    const { theirs, error } = await renderBoth(context, files, given);
    expect(theirs).toBeUndefined();
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  });

  // Few names, so that the layers meet.
  const scalar = fc.constantFrom(null, null, true, false, 1, "x", [null]);
  const tableOf = (item: fc.Arbitrary<unknown>) =>
    fc.dictionary(fc.constantFrom("a", "b", "c"), item, { maxKeys: 3 });
  const table = tableOf(fc.oneof(scalar, tableOf(fc.oneof(scalar, tableOf(scalar)))));
  const values = (depth: number): fc.Arbitrary<object> =>
    fc
      .tuple(
        table,
        fc.record(
          {
            global: table,
            tags: tableOf(scalar),
            ...(depth > 0 && { x: values(depth - 1), y: values(depth - 1) }),
          },
          { requiredKeys: [] },
        ),
      )
      .map(([own, special]) => ({ ...own, ...special }));
  const declared = (alias?: string) =>
    fc
      .record(
        {
          condition: fc.constantFrom("a", "b.a,c", "x.a", "y.b", "global.a"),
          tags: fc.subarray(["a", "b"]),
          "import-values": fc.array(
            fc.record({
              child: fc.constantFrom("a", "b", "global", "a.b"),
              parent: fc.constantFrom(".", "c", "c.a"),
            }),
            { maxLength: 2 },
          ),
        },
        { requiredKeys: [] },
      )
      .map((more) => dependency("x", { alias, ...more }));
  const tree = (name: string, depth: number): fc.Arbitrary<Files> =>
    depth === 0
      ? values(0).map((own) => chartOf(name, own))
      : fc
          .tuple(
            values(depth),
            fc.option(fc.tuple(declared(), declared("y")), { nil: undefined }),
            tree("x", depth - 1),
          )
          .map(([own, dependencies, subchart]) => chartOf(name, own, dependencies, [subchart]));
  const numRuns = Number(process.env.LONGSHORE_CHART_RUNS ?? 25);

  it.for(fc.sample(fc.tuple(tree("web", 2), values(2)), { seed: 14, numRuns }))(
    "coalesces the values of random tree %#",
    async ([files, given], context) => {
      const { ours, theirs, helmError } = await renderBoth(context, files, { values: given });
      expect(helmError).toBeUndefined();
      expect(ours).toBe(theirs);
    },
  );
});

describe("renderChart", () => {
  const chartWith = (files: Files) => scratchFolder({ "Chart.yaml": chartYaml("web"), ...files });

  it("gives the objects of the manifest, and the notes of the chart alone", async () => {
    const chart = await chartWith({
      "templates/a.yaml": `${hook("Job", "test")}---\n# nothing\n---\n{}\n---\nkind: List\nitems: [{kind: Item}]\n---\n${configMap("a", { mode: ".Values.mode" })}`,
      "templates/NOTES.txt": "Hello {{ .Release.Name }}\n",
      ...under("charts/db", { "Chart.yaml": chartYaml("db"), "templates/NOTES.txt": "Not shown" }),
    });
    const { objects, notes } = await renderChart({
      chart,
      name: "shop",
      values: ["mode: a\n", { mode: secret("b") }],
    });
    expect(objects).toMatchObject([
      { kind: "ConfigMap", data: { mode: "b" } },
      { kind: "Item" },
      { kind: "Job" },
    ]);
    expect(notes).toBe("Hello shop\n");
  });

  it("limits the subcharts that nested aliases expand to", async () => {
    const aliases = Array.from({ length: 10 }, (_, index) => dependency("web", { alias: `a${index}` }));
    let files = chartOf("web");
    for (let depth = 0; depth < 7; depth++) files = chartOf("web", {}, aliases, [files]);
    await expect(renderChart({ chart: await chartWith(files) })).rejects.toMatchObject({
      code: "CHART_TOO_LARGE",
    });
  });

  it("limits a regular expression that rescans its input", async () => {
    const chart = await chartWith(prints('regexFindAll "a*b|a" (repeat 100000 "a") -1'));
    await expect(renderChart({ chart })).rejects.toThrow("rescans too much");
  });

  it.each([
    [String.raw`regexSplit "\\r\\n|\\n" (repeat 20000 "a line\n") -1`, 20_001],
    ['regexFindAll "[a-z]+" (repeat 20000 "a word ") -1', 40_000],
    ['regexReplaceAll "(o)(r)" (repeat 20000 "word ") "$2"', 80_000],
  ])("limits no ordinary search: %s", async (call, length) => {
    const chart = await chartWith({ "templates/NOTES.txt": `{{ ${call} | len }}` });
    expect((await renderChart({ chart })).notes).toBe(String(length));
  });

  it("masks a secret value in an error", async () => {
    const chart = await chartWith(prints('fail (printf "%s %s" .Values.password (b64enc .Values.password))'));
    const error = await renderChart({ chart, values: { password: secret("hunter2") } }).catch(
      (thrown: unknown) => thrown,
    );
    expect(error).toMatchObject({
      code: "CHART_RENDER_FAILED",
      message: expect.stringContaining("web/templates/a.yaml:1"),
    });
    expect(inspect(error, { depth: 9 })).not.toMatch(/hunter2|aHVudGVy/);
  });

  it("refuses values that are still encrypted with SOPS, and accepts a key that is only named so", async () => {
    const encrypted = "password: ENC[AES256_GCM,data:abc]\nsops:\n  mac: ENC[AES256_GCM,data:x]\n";
    const chart = await chartWith({ "secrets.yaml": encrypted });
    for (const values of [join(chart, "secrets.yaml"), secret(encrypted), { sops: { mac: "ENC[x]" } }]) {
      await expect(renderChart({ chart, values })).rejects.toMatchObject({
        code: "CHART_VALUES_INVALID",
        message: expect.stringMatching(/still encrypted with SOPS.*"decrypt"/),
      });
    }
    await expect(renderChart({ chart, values: { sops: { enabled: true } } })).resolves.toBeDefined();
  });

  it("lets no key reach a prototype", async () => {
    const polluting = '{"__proto__": {"polluted": 1}, "constructor": {"prototype": {"polluted": 1}}}';
    const imports = [{ child: "constructor", parent: "__proto__.a" }];
    const chart = await chartWith(
      chartOf(
        "web",
        JSON.parse(polluting),
        [dependency("db", { alias: "__proto__", "import-values": imports })],
        [chartOf("db", JSON.parse(polluting))],
      ),
    );
    expect((await renderChart({ chart, values: polluting })).manifest).toContain("polluted");
    expect(Object.keys(Object.prototype)).toEqual([]);
  });

  it.for([
    ["fail", '{{ fail (printf "bad: %s" (.Values.password | upper | b32enc)) }}', /bad: \[secret\]/],
    [
      "required",
      '{{ required (printf "no %s" (upper .Values.password)) nil }}',
      /no \[secret\]\n.*a\.yaml:1/,
    ],
    [
      "a check that only the secret fails",
      '{{ if hasPrefix "h" .Values.password }}{{ fail (upper .Values.password) }}{{ end }}',
      /is masked.*\n.*a\.yaml:1/,
    ],
    [
      "invalid output",
      "metadata: {annotations: { {{ upper .Values.password }}: [] }}",
      /a\.yaml:1: .*\[secret\]/,
    ],
  ] as const)(
    "shows nothing that derives from a secret in the error of %s",
    async ([, template, message]) => {
      const chart = await chartWith({ "templates/a.yaml": template });
      const error: unknown = await renderChart({ chart, values: { password: secret("hunter22") } }).catch(
        (thrown: unknown) => thrown,
      );
      expect(error).toMatchObject({ message: expect.stringMatching(message) });
      expect(inspect(error)).not.toMatch(/HUNTER22|JBKU4VCF/i);
    },
  );

  it("refuses a bigint among the values", async () => {
    const rendering = renderChart({ chart: await chartWith({}), values: { sizes: [1n] } });
    await expect(rendering).rejects.toMatchObject({ code: "INVALID_INPUT" });
  });

  it("checks a huge schema off the event loop, until it is aborted", async () => {
    const names = Array.from({ length: 2100 }, (_, index) => `p${index}`);
    const properties = Object.fromEntries(names.map((name) => [name, { type: "string" }]));
    const chart = await chartWith(withSchema({ properties }));
    const started = once(process, "worker");
    await expect(renderChart({ chart, values: { p7: 7 } })).rejects.toThrow("web: p7 must be string");
    await started;

    const controller = new AbortController();
    process.once("worker", () => controller.abort());
    await expect(renderChart({ chart, signal: controller.signal })).rejects.toMatchObject({
      code: "ABORTED",
    });
    const broken = await chartWith(withSchema({ properties, $ref: "#/absent" }));
    await expect(renderChart({ chart: broken })).rejects.toThrow("its schema cannot be used");
  });

  it("follows no reference of a schema out of the chart, and none without end", async () => {
    const outside = await scratchFolder({ "never.json": json({ not: {} }) });
    const properties = {
      a: { $ref: `file://${outside}/never.json` },
      b: { oneOf: ["x", "y"].map((name) => ({ $ref: `http://127.0.0.1:1/a.json#/definitions/${name}` })) },
    };
    await expect(
      renderChart({ chart: await chartWith(withSchema({ properties })), values: { a: 1, b: 1 } }),
    ).resolves.toBeDefined();

    const twice = (level: number) => ({
      allOf: [{ $ref: `#/$defs/${level + 1}` }, { $ref: `#/$defs/${level + 1}` }],
    });
    const $defs = { ...Array.from({ length: 60 }, (_, level) => twice(level)), 60: { type: "object" } };
    await expect(
      renderChart({ chart: await chartWith(withSchema({ $defs, $ref: "#/$defs/0" })) }),
    ).rejects.toThrow("references");
  });

  it("stops on its signal, and lets timers run meanwhile", async () => {
    const chart = await chartWith(
      prints('range until 2000 }}{{ range until 2000 }}{{ $_ := sha256sum "a" }}{{ end }}{{ end'),
    );
    await expect(renderChart({ chart, signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
      code: "ABORTED",
    });
  });

  it("names a misspelt option, and a secret that became a string", async () => {
    await expect(renderChart({ chart: ".", kubeversion: "1.30" } as never)).rejects.toThrow(
      "did you mean kubeVersion",
    );
    await expect(renderChart({ chart: ".", values: { url: `db://${String(secret("a"))}` } })).rejects.toThrow(
      "values.url",
    );
  });
});
