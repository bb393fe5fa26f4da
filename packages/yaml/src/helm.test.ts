import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isRecord } from "@longshore/core/internal";
import { findProgram } from "@longshore/testing";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { parseYaml, unmarshal } from "./index.js";

const helm = await findProgram("helm", { version: "4" });
const RUNS = Number(process.env.LONGSHORE_YAML_RUNS ?? 4000);

/** What Helm's `fromYaml` makes of each text: a mapping, or `{ Error }`. */
function helmReads(texts: string[]): Record<string, unknown>[] {
  const chart = mkdtempSync(join(tmpdir(), "longshore-yaml-"));
  onTestFinished(() => rmSync(chart, { recursive: true }));
  mkdirSync(join(chart, "templates"));
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: a\nversion: 1.0.0\n");
  writeFileSync(join(chart, "texts.json"), JSON.stringify(texts));
  writeFileSync(
    join(chart, "templates/a.yaml"),
    '{{ range .Files.Get "texts.json" | fromJsonArray }}#={{ fromYaml . | toJson | b64enc }}\n{{ end }}',
  );
  const output = execFileSync(helm, ["template", chart], {
    encoding: "utf8",
    env: { HOME: chart },
    maxBuffer: 1 << 28,
  });
  return [...output.matchAll(/^#=(.*)/gm)].map(([, json = ""]) =>
    JSON.parse(Buffer.from(json, "base64").toString()),
  );
}

/** With `messages`, a syntax error must be worded as Helm's. */
function differences(texts: string[], messages: boolean): unknown[] {
  const theirs = helmReads(texts);
  return texts.flatMap((text, index) => {
    const read = unmarshal(text);
    const expected = theirs[index];
    const same =
      "error" in read
        ? messages
          ? expected?.Error === `error converting YAML to JSON: ${read.error}`
          : expected?.Error !== undefined
        : isRecord(read.value) || read.value === null
          ? canonical(read.value ?? {}) === canonical(expected ?? {})
          : String(expected?.Error).startsWith("error unmarshaling JSON");
    return same ? [] : [{ text, ours: read, helm: expected }];
  });
}

const canonical = (value: unknown) =>
  JSON.stringify(value, (_, item: unknown) =>
    isRecord(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );

it("reads what go-yaml accepts against the specification, and words syntax errors as it does", () => {
  const texts = [
    "a:\n  k:\n  |-\n    x\n    y\n",
    'k: "it\\\'s"',
    "args: [-f, -]",
    "a:\n  b: [\n1,\n2]\n  c: 'x\ny'",
    "a: |#comment\n x",
    "a: [x]#comment",
    "{a: 1}\nignored",
    "a: 1\n...\nignored: [",
    "a: >\n  x\u2028  y\u0085  z\n",
    "1.5: a\n3.14159265358979: b\n0.00001: c\n.inf: d",
    "%TAG !e! tag:example.com,2000:\n---\na: !e!b c",
    "a: b: c",
    "a: 1\n b: 2",
    "a:\n  b: 1\n c: 2",
    "a: 1\nb\nc: 2",
    "a:\n\tb: 1",
    "a: [1\nb: 2",
    "a: 1\nb: 'open\n",
    'a: "\\q"',
    'a: "\\/"',
    'a: "\\ud83d\\ude00"',
    "a: *b",
    "a: @b",
    "a: \x01",
    "a: !!int x",
    "a: |0\n x",
    "a: - b",
    `${"k".repeat(1025)}: 1`,
  ];
  expect(differences(texts, true)).toEqual([]);
});

it("agrees with Helm on random texts", () => {
  const piece = fc.constantFrom(
    ...[
      "a",
      "b",
      "c d",
      "1",
      "1.5",
      "~",
      "yes",
      "é",
      "<<",
      "-x",
      "x:y",
      "\\",
      "\\n",
      "%",
      "@",
      "!!str ",
      "! ",
      "!t ",
    ],
    ...[
      ": ",
      ": ",
      ": ",
      ":",
      "- ",
      "- ",
      "-",
      "? ",
      "?",
      ", ",
      ",",
      "[",
      "]",
      "{",
      "}",
      "[]",
      "{}",
      "'",
      '"',
      "''",
    ],
    ...[
      "\n",
      "\n",
      "\n ",
      "\n  ",
      "\n  ",
      "\n    ",
      "\n\n",
      "\r\n",
      "\u2028",
      " ",
      "\t",
      " #c",
      "#",
      "---",
      "...",
    ],
    ...[
      "\nk: ",
      "\nm:\n  ",
      "\n  j: ",
      "\n- ",
      "&x ",
      "*x",
      "|\n  ",
      ">\n  ",
      "|+\n ",
      ">-\n  ",
      "|2\n  ",
      "|",
      ">",
    ],
  );
  const text = fc
    .tuple(
      fc.constantFrom("", "k: ", "k:\n  ", "k: [", "k: {", 'k: "', "k: &x\n- "),
      fc.array(piece, { maxLength: 9 }),
      fc.constantFrom("", "", "\n", "]", "}", '"'),
    )
    .map(([start, pieces, end]) => start + pieces.join("") + end)
    // go-yaml drops the rest of a line that starts with empty brackets, and a null key whose mapping is overwritten.
    .filter((text) => !/^\s*(\{[\s?]*\}|\[[\s?]*\])/m.test(text) && !/[?~][^]*\n[kmj]:/.test(text));
  expect(differences(fc.sample(text, { seed: 14, numRuns: RUNS }), false).slice(0, 12)).toEqual([]);
});

it("is lenient only on request", () => {
  const start = { file: "a.yaml", line: 1 };
  for (const text of ["a:\n\u00a0b: 1\n", "{a: 1}\nb\n"]) {
    expect(() => parseYaml(text, start)).toThrow(/^a\.yaml:2: /);
    expect(parseYaml(text, start, { lenient: true })).toHaveLength(1);
  }
});
