import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { createCompiler } from "../test/compiler.js";
import { chartYaml, createProject } from "../test/project.js";
import { generateValues } from "./generate.js";

const project = createProject();
const { refused } = createCompiler(project);
let charts = 0;

/** Generates a chart's type, and checks that exactly the `invalid` values fail to compile. */
async function check(files, valid: string[], invalid: string[]) {
  const chart = project.write(`chart-${++charts}`, { "Chart.yaml": chartYaml("web"), ...files });
  const { text } = await generateValues(chart, {});
  const line = (values: string) => `(${values}) satisfies Values;`;
  const head = 'import { secret } from "longshore/core"; import type { Values } from "./types.js";';
  expect(refused(text, [head, ...valid.map(line), ...invalid.map(line)])).toEqual(invalid.map(line));
}

const [string, integer] = [{ type: "string" }, { type: "integer" }];

test("a chart with no values.yaml takes the keys that its templates read", () =>
  check(
    { "templates/a.yaml": "image: {{ .Values.image }}" },
    ['{ image: "nginx" }'],
    ['{ imgae: "nginx" }'],
  ));

test("without a schema, the defaults give the types", () =>
  check(
    {
      "values.yaml": {
        replicas: 1,
        debug: false,
        image: { repository: "nginx", tag: "" },
        service: { targetPort: 80 },
        resources: {},
        tolerations: [],
        affinity: null,
      },
    },
    [
      "{}",
      '{ replicas: 3, image: { tag: secret("1") } }',
      '{ replicas: "25%", service: { targetPort: "http" } }',
      '{ resources: { limits: { cpu: 1 } }, tolerations: [{ key: "a" }] as const, affinity: { a: 1 } }',
      "{ image: null, debug: null, service: { targetPort: null } }",
      "{ global: { anything: 1 } }",
    ],
    [
      "{ replicaz: 3 }",
      '{ replicas: "three" }',
      '{ image: { tga: "1" } }',
      '{ debug: "false" }',
      "{ tolerations: {} }",
    ],
  ));

test("the templates tell which keys count that the defaults lack", () =>
  check(
    {
      "values.yaml": {
        ...Object.fromEntries(
          ["printed", "looped", "passed", "scoped", "indexed", "computed", "inTpl"].map((key) => [
            key,
            { a: { b: 1 } },
          ]),
        ),
        host: "{{ .Values.domain }}",
      },
      "files/config.txt": "{{ .Values.inTpl.read }}",
      "files/other.txt": "{{ .Values is not a template",
      "templates/_helpers.tpl": `
        {{ define "print" }}{{ .value | toYaml }}{{ .root.Values.fromHelper }}{{ include "print" . }}{{ end }}
        {{ define "dynamic" }}{{ .Values.fromDynamic }}{{ end }}`,
      "templates/all.yaml": `
        {{ .Values.commentedOut }} {{ toYaml .Values | sha256sum }}
        {{ with .Values.printed }}{{ toYaml . }}{{ end }}
        {{ range $key, $item := .Values.looped }}{{ $.Values.inLoop }}{{ end }}
        {{ include "print" (dict "value" (.Values.passed | default dict) "root" $) }}
        {{ $scoped := dict }}{{ if true }}{{ $scoped = .Values.scoped }}{{ end }}{{ $scoped.read }}
        {{ index .Values.indexed "with-dash" }} {{ dig "a" "dug" "none" .Values.indexed }}
        {{ get .Values.computed .Release.Name }}`,
    },
    [
      "{ commentedOut: 1, inLoop: 1, fromHelper: 1, fromDynamic: 1, domain: 1 }",
      "{ printed: { x: 1, a: { x: 1 } }, looped: { x: 1 }, passed: { x: 1 }, computed: { x: 1 } }",
      '{ scoped: { read: 1 }, indexed: { "with-dash": 1, a: { dug: 1 } }, inTpl: { read: 1 } }',
    ],
    [
      "{ x: 1 }",
      "{ scoped: { x: 1 } }",
      "{ indexed: { none: 1 } }",
      "{ inTpl: { x: 1 } }",
      "{ printed: { a: { b: true } } }",
    ],
  ));

test("a schema decides where it speaks, and a layer may leave out what it requires", () =>
  check(
    {
      "values.yaml": { image: { repository: "nginx", tag: "1" }, undeclared: { on: true } },
      "values.schema.json": {
        required: ["image"],
        definitions: {
          port: { type: "object", required: ["port"], properties: { port: integer, name: string } },
          "a/tree": {
            type: "object",
            properties: { name: string, child: { $ref: "#/definitions/a~1tree" } },
          },
        },
        properties: {
          image: {
            type: "object",
            required: ["repository"],
            properties: { repository: string, tag: string },
          },
          policy: { enum: ["Always", "Never"] },
          ports: { type: "array", items: { $ref: "#/definitions/port" } },
          tree: { $ref: "#/definitions/a~1tree" },
          labels: { type: "object", additionalProperties: string },
          open: { type: "object", additionalProperties: true, properties: { size: integer } },
          either: { oneOf: [string, { $ref: "#/definitions/port" }] },
          both: { allOf: [{ $ref: "#/definitions/port" }, { properties: { host: string } }] },
          auth: {
            type: "object",
            properties: { mode: string },
            anyOf: [{ required: ["mode"] }, { properties: { token: string } }],
            if: { properties: { mode: { const: "basic" } } },
            then: { properties: { user: string } },
          },
        },
      },
    },
    [
      '{ image: { tag: secret("2") }, policy: "Never", undeclared: { on: false } }',
      '{ ports: [{ port: 80 }], tree: { child: { child: { name: "a" } } } }',
      '{ labels: { a: "b", c: null }, open: { size: 1, more: 1 } }',
      '{ either: "a", both: { port: 1, host: "a" }, auth: { mode: "other", token: "t", user: "u" } }',
      "{ either: { port: 1 } }",
    ],
    [
      "{ image: { tag: 2 } }",
      '{ policy: "Sometimes" }',
      '{ ports: [{ name: "no port" }] }',
      "{ labels: { a: 1 } }",
      '{ open: { size: "1" } }',
      "{ either: 1 }",
      '{ both: { hots: "a" } }',
      '{ auth: { usr: "u" } }',
      '{ tree: { nmae: "a" } }',
    ],
  ));

test("subcharts are typed under their aliases, even if they are off, and all share `global`", () =>
  check(
    {
      "Chart.yaml": chartYaml("web", {
        dependencies: [
          {
            name: "db",
            version: "1.0.0",
            alias: "primary",
            "import-values": [{ child: "auth", parent: "login" }],
          },
          {
            name: "db",
            version: "1.0.0",
            alias: "replica",
            condition: "replica.enabled,replicated",
            tags: ["storage"],
          },
        ],
      }),
      "values.yaml": { replica: { enabled: false }, global: { domain: "a" } },
      "charts/db/Chart.yaml": chartYaml("db"),
      "charts/db/values.yaml": { auth: { user: "u" }, global: { registry: "r" } },
      "charts/db/values.schema.json": { properties: { size: integer } },
      "charts/db/templates/a.yaml": "{{ .Values.extra }} {{ .Values.global.pullSecret }}",
    },
    [
      '{ primary: { size: 1, extra: 1, auth: { user: "a" } }, replica: { enabled: true, size: 2 } }',
      '{ replicated: true, tags: { storage: false }, login: { user: "a" } }',
      '{ global: { domain: "b", registry: "s", pullSecret: "p" }, primary: { global: { domain: "c" } } }',
    ],
    [
      "{ db: {} }",
      '{ replica: { size: "1" } }',
      "{ primary: { sise: 1 } }",
      "{ extra: 1 }",
      '{ global: { regstry: "s" } }',
    ],
  ));

test("a reference to a URL or a file is not read, and allows anything", async () => {
  const requests: unknown[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.end(JSON.stringify(string));
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const outside = project.write(".", { "outside.json": string });
  const properties = {
    url: { $ref: `http://127.0.0.1:${server.address().port}/schema.json` },
    absolute: { $ref: `${outside}/outside.json` },
    relative: { $ref: "../outside.json" },
  };
  await check(
    { "values.schema.json": { properties } },
    ["{ url: 1, absolute: 1, relative: 1 }"],
    ["{ x: 1 }"],
  );
  expect(requests).toEqual([]);
});

test("nothing in a chart becomes code", async () => {
  // As code, it would not compile.
  const code = "export const injected: never = 1;";
  const keys = [
    `a": 1 }; ${code} //`,
    `\n}\n${code}`,
    "[k: string]",
    "$ref",
    "constructor",
    "__proto__",
    "",
    "1",
  ];
  const properties = {
    described: { ...string, description: `**// ${code} /* {\n}\u2028*/ ${code}` },
    keywords: {
      ...string,
      tsType: `string }; ${code}`,
      title: code,
      tsEnumNames: [code],
      enum: [`"; ${code}`],
    },
    ...Object.fromEntries(keys.map((key) => [key, { type: "object", properties: { a: string } }])),
  };
  await check(
    {
      "Chart.yaml": chartYaml(`a\u2028${code}`),
      "values.schema.json": { description: `*/ ${code}`, properties },
    },
    keys.map((key) => `{ ${JSON.stringify(key)}: { a: "a" } }`),
    ["{ other: 1 }", '{ keywords: "a" }'],
  );
});

test("references that multiply are declared once each", async () => {
  const next = (level: number) => ({ $ref: `#/$defs/${level + 1}` });
  const $defs = Array.from({ length: 30 }, (_, level) => ({
    type: "object",
    properties: { left: next(level), right: next(level) },
  }));
  const chart = project.write("shared", {
    "Chart.yaml": chartYaml("web"),
    "values.schema.json": { $defs, ...next(-1) },
  });
  expect((await generateValues(chart, {})).text.match(/^export type/gm)).toHaveLength(30);
});

test("a schema that is not JSON is an error that names its chart", async () => {
  const chart = project.write("broken", { "Chart.yaml": chartYaml("web"), "values.schema.json": "{" });
  await expect(generateValues(chart, {})).rejects.toMatchObject({ code: "CHART_INVALID", subject: "web" });
});
