import { spawnSync } from "node:child_process";
import { devNull } from "node:os";
import { findProgram } from "@longshore/testing";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { createAliasBudget, parseDocuments } from "./index.js";
import { stringifyYaml } from "./stringify.js";
import { decodeText } from "./text.js";

const kubectl = await findProgram("kubectl");

/** The `spec` of each object, as kubectl reads the text with no server. Undefined if it refuses. */
function kubectlReads(input: string): unknown[] | undefined {
  const args = ["label", "--local", "--filename=-", "read=yes", '--output=jsonpath={.spec}{"\\n"}'];
  const { status, stdout } = spawnSync(kubectl, args, {
    input,
    encoding: "utf8",
    env: { KUBECONFIG: devNull },
  });
  if (status !== 0) return undefined;
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line.replace(/:-0\b(?!\.)/g, ":0")));
}

function specsIn(text: string): unknown[] {
  type Document = { spec?: unknown; items?: Document[] };
  const documents = parseDocuments(decodeText(text, "app.yaml"), "app.yaml").map(
    ({ value }) => value as Document,
  );
  return documents.flatMap((document) => document.items ?? document).map(({ spec }) => spec);
}

const weRead = async (text: string): Promise<unknown[]> => JSON.parse(JSON.stringify(specsIn(text)));

const HEAD = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n";
const withSpec = (spec: string) => `${HEAD}spec:\n${spec.replace(/^(?=.)/gm, "  ")}\n`;
const withScalars = (scalars: string[]) =>
  withSpec(scalars.map((text, index) => `k${index}: ${text}`).join("\n"));

describe("YAML means what it means to kubectl", () => {
  it("in scalars", async () => {
    const text = withScalars([
      ..."yes Yes YES yEs y Y n N no on On OFF oN true True tRUE ~ null Null NULL nULL".split(" "),
      ..."0644 0o644 0O644 0x1F 0X1f -0x1F 0b101 -0b101 089 0_7 1_000 1__0 _1 +1 -0 00 0. 0x 0b2".split(" "),
      ..."1e3 1E+3 1.5e-3 .5 -.5 +.5 .5_0 ._5 1_0.5 1. . e3 1e 1e999 1.10 1.2.3 .Nan".split(" "),
      ..."2024-01-01 2024-01-01T10:00:00Z 1:30 22:22 = << 100m 1Gi 9007199254740991 99999999999999999999".split(
        " ",
      ),
      ...[
        '"yes"',
        "'0644'",
        "!!str 5",
        '!!int "5"',
        "!!float 1",
        "!!binary aGk=",
        "!custom 5",
        "! 5",
        "",
        "a # b",
        "a#b",
      ],
      ...['"\\u00e9\\x41\\t\\e\\N\\_"', "'it''s'", "é😀"],
    ]);
    expect(await weRead(text)).toEqual(kubectlReads(text));
  });

  it("in scalars that look like numbers", async () => {
    const scalars = fc.sample(fc.stringMatching(/^[-+]?[0-9.][0-9_.xXobeE+-]{0,4}$/), {
      seed: 1,
      numRuns: 3000,
    });
    const small = scalars.filter((text) => !/[eE]\+?[\d_]{2}/.test(text));
    expect(await weRead(withScalars(small))).toEqual(kubectlReads(withScalars(small)));
  });

  it("in structure", async () => {
    const text = [
      "base: &base {a: 1, b: 2}\nmerged:\n  <<: *base\n  b: 3",
      "base: &base {a: 1}\nlate:\n  a: 2\n  <<: *base",
      "a: &a {k: 1}\nb: &b {k: 2, j: 2}\nboth: {<<: [*a, *b]}\nquoted: {'<<': 1}",
      "twice: 1\ntwice: 2\nmap: {a: 1}\nmap: {b: 2}",
      "yes: 1\noff: 2\n0x10: 3\n1.5: 4\n'on': 5\n__proto__: {a: 1}\nconstructor: 6",
      "keep: |+\n  a\n\nclip: |\n  b\n\nstrip: >-\n  c\n  d\n\n  e\nindented: |2\n    f\nlast: |+\n  g\n",
      "plain: one\n  two\ntab:\t1\nempty: []\nnone: {}\nlist:\n- a\n- - b\n-\n- c: d\n  e: f",
      'command: [\n  "a",\n  "b"\n]\njson: {\n"a": 1,\n}',
      "quoted: \"one\ntwo\"\nsingle: 'one\n\ntwo\n'",
      'tight: "a"#comment\nflow: [a]#comment',
      "url: [http://a:80/b, a:b]\ncolon: a:b\ndashes: |\n  ---\n  x",
    ]
      .map(withSpec)
      .join("--- # next\n");
    expect(await weRead(text)).toEqual(kubectlReads(text));
  });

  it.each([
    [
      "empty and comment-only documents",
      `---\n---\n# nothing\n---\n${withSpec("a: 1")}...\n---\nnull\n---\n`,
    ],
    ["a block of text with no newline at the end of the file", withSpec("a: |\n  x").trimEnd()],
    ["CRLF", withSpec("a: |\n  x\n  y\nb: 'c\n  d'").replaceAll("\n", "\r\n")],
    [
      "a List",
      `kind: List\napiVersion: v1\nitems:\n- {apiVersion: a/v1, kind: A, metadata: {name: a}, spec: {a: 1}}\n`,
    ],
    [
      "JSON objects one after another",
      '{"apiVersion":"a/v1","kind":"A","metadata":{"name":"a"},"spec":{"a":"}\\"\\/\\ud83d\\ude00",\n\t"b":1.0}}\n'.repeat(
        2,
      ),
    ],
  ])("in %s", async (_name, text) => {
    expect(await weRead(text)).toEqual(kubectlReads(text));
  });

  it.each([
    ["a: .inf", 5, "infinity"],
    ["a: *nowhere", 5, "no anchor"],
    ["a: &self [*self]", 5, "no anchor"],
    ["a: 1\n~: 2", 6, "a key must be a string"],
    ["a: {{ .Values.x }}", 5, "template"],
    ["a: 1\n<<: 5", 6, "takes a mapping"],
    ["a: 1\n b: 2", 6, "not valid YAML"],
    ["a:\n\tb: 2", 6, "not tabs"],
    ['a: "open\nb: 1\nc: 2', 5, "never closed"],
  ])("in refusing %j", async (spec, line, words) => {
    expect(kubectlReads(withSpec(spec))).toBeUndefined();
    const message = expect.stringMatching(new RegExp(`^app.yaml:${line}: .*${words}`));
    await expect(weRead(withSpec(spec))).rejects.toMatchObject({ code: "MANIFEST_INVALID", message });
  });
});

it("writes YAML that kubectl reads back unchanged", async () => {
  const texts = fc.oneof(
    fc.stringMatching(/^[-+0-9._xXoObeEyYnN~:<= \n#]{0,6}$/),
    fc.string({ unit: "binary", maxLength: 4 }),
  );
  const spec = {
    pairs: fc.sample(texts, { seed: 2, numRuns: 2000 }).map((text) => ({ [text]: text })),
    numbers: [1e21, 1e-7, 0.5],
  };
  const text = HEAD + stringifyYaml({ spec });
  expect(kubectlReads(text)).toEqual([spec]);
  expect(await weRead(text)).toEqual([spec]);
});

it("keeps every digit of an int64, but for the bounds of a schema, and writes it back", async () => {
  const spec = { maximum: 2n ** 63n - 1n, low: -(2n ** 53n) - 1n };
  expect(parseDocuments(stringifyYaml(spec), "a.yaml")[0]?.value).toEqual(spec);
  expect(await weRead(withSpec("bytes: 18446744073709551615"))).toEqual([{ bytes: 2 ** 64 }]);
  expect(await weRead(withSpec("openAPIV3Schema: {items: {maximum: 9223372036854775807}}"))).toEqual([
    { openAPIV3Schema: { items: { maximum: 2 ** 63 } } },
  ]);
});

describe("the limit on aliases", () => {
  const repeat = (anchor: string, times: number) => `a: &a ${anchor}\nb: [${"*a,".repeat(times)}]\n`;
  const multiply = (leaf: string) =>
    Array.from(
      { length: 12 },
      (_, n) => `l${n}: &l${n} [${(n ? `*l${n - 1},` : `${leaf},`).repeat(9)}]\n`,
    ).join("");
  const long = "x".repeat(100_000);

  it("holds in a process with a heap of 128 MB", () => {
    const inputs = [
      repeat(long, 20_000),
      repeat(`{? ${long}: 1}`, 20_000),
      multiply("x"),
      multiply("{}"),
      `${repeat(long, 100)}---\n`.repeat(20),
      `a: &a {k: ${long}}\nb: [${"{<<: *a},".repeat(20_000)}]`,
    ];
    const script = `
      import { readFileSync } from "node:fs";
      import { parseDocuments } from "@longshore/yaml";
      for (const text of JSON.parse(readFileSync(0, "utf8"))) {
        try { JSON.stringify(parseDocuments(text, "a.yaml")); } catch (error) { console.log(error.code); }
      }`;
    const { stdout } = spawnSync(
      process.execPath,
      ["--max-old-space-size=128", "--input-type=module", "-e", script],
      {
        cwd: import.meta.dirname,
        input: JSON.stringify(inputs),
        encoding: "utf8",
      },
    );
    expect(stdout.trim().split("\n")).toEqual(inputs.map(() => "MANIFEST_TOO_LARGE"));
  });

  it("covers all the files that share a budget", () => {
    const options = { aliasBudget: createAliasBudget() };
    expect(parseDocuments(repeat(long, 200), "a.yaml", options)).toHaveLength(1);
    expect(() => parseDocuments(repeat(long, 200), "b.yaml", options)).toThrow(
      /^b.yaml:2: YAML aliases expand/,
    );
  });

  it("refuses nesting that only aliases make too deep", () => {
    const nested = (inner: string) => `${"[".repeat(150)}${inner}${"]".repeat(150)}`;
    const text = `a: &a ${nested("1")}\nb: ${nested("*a")}`;
    expect(() => parseDocuments(text, "a.yaml")).toThrow(
      "a.yaml:2: this alias nests more than 200 levels deep.",
    );
  });
});

it("stops nesting that would overflow the stack", async () => {
  await expect(weRead(withSpec(`a: ${"[".repeat(20_000)}`))).rejects.toMatchObject({
    code: "MANIFEST_INVALID",
  });
});

it("gives each alias a copy, so that a transform changes one place only", () => {
  const { a, b } = specsIn(withSpec("a: &a {k: 1}\nb: *a"))[0] as { a: object; b: object };
  expect(b).toEqual(a);
  expect(b).not.toBe(a);
});
