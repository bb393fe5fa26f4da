import { LongshoreError, type Json } from "@longshore/core";
import { describe, expect, it } from "vitest";
import { render, renderFiles } from "../../test/expressions.js";
import type { Draw } from "../functions/draw.js";

const messageOf = (rendering: Promise<unknown>): Promise<string> =>
  rendering.then(
    () => "rendered",
    (error: LongshoreError) => `${error.code} ${error.message}`,
  );

describe("the files of a chart", () => {
  it("take a definition from the shallowest file, and among those from the first by name", async () => {
    const rendered = await renderFiles({
      "sub/_a.tpl": '{{ define "x" }}deep{{ end }}',
      "_a.tpl": '{{ define "x" }}{{ end }}',
      "_b.tpl": '{{ define "x" }}b{{ end }}',
      "_c.tpl": '{{ define "x" }}c{{ end }}{{ fail "a partial is not rendered" }}',
      "t.yaml": '{{ include "x" . }} {{ .Template.Name }} {{ .Template.BasePath }}',
    });
    expect([...rendered]).toEqual([["c/templates/t.yaml", "b c/templates/t.yaml c/templates"]]);
  });

  it("are rendered last name first, and see what the earlier ones set", async () => {
    const rendered = await renderFiles({
      "a.yaml": "{{ .Values.seen }}",
      "b.yaml": '{{ $_ := set .Values "seen" "é" }}',
    });
    expect(rendered.get("c/templates/a.yaml")).toBe("é");
  });
});

describe("an error", () => {
  it("names the template, the line and the chain of includes", async () => {
    const rendering = renderFiles({
      "_helpers.tpl":
        '{{ define "inner" }}\n  {{ .Values.image.tag }}{{ end }}\n{{ define "outer" }}{{ tpl "{{ include \\"inner\\" . }}" . }}{{ end }}',
      "t.yaml": 'a: 1\nb: {{ template "outer" . }}',
    });
    expect(await messageOf(rendering)).toBe(
      [
        "CHART_RENDER_FAILED nil pointer evaluating interface {}.tag",
        '    at c/templates/_helpers.tpl:2:6 in "inner"',
        "    at (tpl string):1:4",
        '    at c/templates/_helpers.tpl:3:24 in "outer"',
        "    at c/templates/t.yaml:2:7",
      ].join("\n"),
    );
  });

  it.each([
    ['\n{{ required "Give a café" .Values.x }}', "FAILED Give a café\n    at c/templates/t.yaml:2:4"],
    [
      "{{ with 1 }}{{ . | div 1 }}{{ end }}\n{{ range 1 }}{{ . | div 1 }}{{ end }}",
      "c/templates/t.yaml:2:21",
    ],
    ['{{ trunc 1 "é" }}', "the output is not valid UTF-8\n    at c/templates/t.yaml"],
    ["{{ div 1 0 }}", "error calling div: integer divide by zero"],
    ["\n\n{{ if 1 }}{{ $x }}", 'parse error: undefined variable "$x"\n    at c/templates/t.yaml:3:14'],
    [
      '{{ tpl "\\n{{ end }}" . }}',
      "error calling tpl: parse error in line 2 of the string: unexpected {{end}}",
    ],
  ])("says what went wrong in %j", async (template, message) => {
    expect(await messageOf(render(template))).toContain(message);
  });

  it.each(["{{ durationDays 1 }}", "{{ 1i }}", '{{ printf "%p" list }}', "{{ now.Location }}"])(
    "names helmRenderer() for %s, which we lack",
    async (template) => {
      expect(await messageOf(render(template))).toContain("helmRenderer()");
    },
  );

  it("can be retried if a lookup can", async () => {
    const cause = new LongshoreError("KUBE_UNREACHABLE", "No answer.", { retryable: true });
    await expect(
      render('{{ lookup "v1" "Pod" "" "" }}', {}, { lookup: () => Promise.reject(cause) }),
    ).rejects.toMatchObject({
      message: expect.stringContaining("error calling lookup: No answer.") as string,
      retryable: true,
      cause,
    });
  });
});

describe("an untrusted chart", () => {
  const doubled = (times: number) => `{{ $a := list 1 }}{{ range ${times} }}{{ $a = list $a $a }}{{ end }}`;
  const cyclic = '{{ $a := dict }}{{ $_ := set $a "a" $a }}';

  it.each([
    '{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}',
    '{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}',
    '{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}',
    "{{ range 9000000000000 }}{{ end }}",
    "{{ range until 1000000000 }}{{ end }}",
    '{{ range 1000000 }}{{ $_ := repeat 1000000 "a" }}{{ end }}',
    '{{ $a := repeat 1000000 "a" }}{{ range 100 }}{{ $a }}{{ end }}',
    '{{ repeat 1000000000 "a" }}',
    '{{ $a := "a" }}{{ range 64 }}{{ $a = print $a $a }}{{ end }}',
    "{{ $a := list 1 }}{{ range 64 }}{{ $a = concat $a $a }}{{ end }}",
    '{{ repeat 100000 "\\n" | indent 100000 }}',
    '{{ regexReplaceAll "" (repeat 10000 "a") (repeat 100000 "b") }}',
    "{{ randAlpha 1000000000 }}",
    '{{ repeat 10000000 "aB" | snakecase }}',
    `${doubled(64)}{{ toYaml $a }}`,
    `${doubled(64)}{{ $a }}`,
    `${cyclic}{{ toJson $a }}`,
    `${cyclic}{{ deepCopy $a }}`,
  ])("is refused at a limit: %s", async (template) => {
    const message = await messageOf(render(template));
    expect(message).toMatch(/^CHART_RENDER_FAILED .* exceeds a limit/);
    expect(message.length).toBeLessThan(2000);
  });

  it("cannot nest deep enough to overflow the stack of the parser", async () => {
    expect(await messageOf(render(`{{ ${"(".repeat(100_000)} }}`))).toContain("nest more than 500 deep");
  });

  it.each([
    ["{{ 1 }}".repeat(500_001), "more than 500000 operands"],
    ["{{ $a := 1 }}".repeat(5001), "more than 5000 variables"],
  ])("cannot keep the parser busy for long (%#)", async (template, message) => {
    expect(await messageOf(render(template))).toContain(message);
  });

  it("can recurse from within deep blocks", async () => {
    const body = `${"{{ if . }}".repeat(100)}{{ include "a" (sub . 1) }}${"{{ end }}".repeat(100)}`;
    expect(await render(`{{ define "a" }}${body}{{ end }}{{ include "a" 200 }}done`)).toBe("done");
  });

  it("reaches no prototype", async () => {
    const values: unknown = JSON.parse('{ "__proto__": { "polluted": 1 } }');
    const template = `{{ $d := merge dict .Values (fromYaml "__proto__: {a: 1}") (fromToml "[__proto__]\\nb = 1") }}{{ $d }}
      {{- .Values.constructor }}{{ .Files.toString }}{{ get $d "hasOwnProperty" }}`;
    expect(await render(template, { values: values as object })).toBe(
      "map[__proto__:map[a:1 b:1 polluted:1]][]",
    );
    expect(Object.keys(Object.prototype)).toEqual([]);
    for (const escape of [
      "{{ constructor }}",
      "{{ now.constructor }}",
      "{{ .Capabilities.type }}",
      "{{ (list).length }}",
    ]) {
      expect(await messageOf(render(escape))).toMatch(/not defined|can't evaluate field/);
    }
  });

  it.each(["{{ range 9000000000000 }}{{ end }}", '{{ lookup "v1" "Pod" "" "" }}'])(
    "lets timers run, and stops at the signal: %s",
    async (template) => {
      const options = {
        signal: AbortSignal.timeout(20),
        lookup: () => new Promise<undefined>(() => undefined),
      };
      await expect(render(template, {}, options)).rejects.toMatchObject({ code: "ABORTED" });
    },
  );
});

describe("lookup", () => {
  it("is awaited wherever it stands, and asks each question once", async () => {
    const asked: string[] = [];
    const lookup = (...query: string[]) => {
      asked.push(query.join("/"));
      return Promise.resolve(query[3] === "none" ? undefined : { name: query[3], replicas: 1_000_000 });
    };
    const find = (name: string) => `(lookup "v1" "Pod" "ns" ${name})`;
    const template = [
      `{{ range $i, $name := list "a" "none" "b" "stop" "never" }}`,
      `{{ if not ${find("$name")} }}{{ continue }}{{ else if eq ${find("$name")}.name "stop" }}{{ break }}{{ end }}`,
      `{{ $i }}{{ with $found := and ${find('"c"')} ${find("$name")} }}{{ $found.name }}{{ end }} {{ end }}`,
      `{{ define "d" }}{{ .name }}{{ end }}{{ template "d" ${find('"d"')} }} {{ list 1 ${find('"e"')}.replicas 2 | join "," }}`,
    ].join("");
    expect(await render(template, {}, { lookup })).toBe("0a 2b d 1,1000000,2");
    expect(asked).toEqual(["a", "c", "none", "b", "stop", "d", "e"].map((name) => `v1/Pod/ns/${name}`));
  });
});

describe("a recorded render", () => {
  /** Replays what it has seen, and records the rest. */
  function recorder() {
    const drawn = new Map<string, Json>();
    const draw: Draw = (kind, key, produce) => {
      const keep = <T extends Json>(value: T): T => (drawn.set(`${kind} ${key}`, value), value);
      const value = drawn.has(`${kind} ${key}`)
        ? (drawn.get(`${kind} ${key}`) as Awaited<ReturnType<typeof produce>>)
        : produce();
      return value instanceof Promise ? value.then(keep) : keep(value);
    };
    return { drawn, draw };
  }

  it("is replayed exactly, certificates and hashes included", async () => {
    const template = `{{ randAlphaNum 20 }} {{ randInt 0 1000000000 }} {{ uuidv4 }} {{ shuffle "abcdefghijklmnop" }} {{ now }}
      {{ encryptAES "k" "v" }} {{ htpasswd "u" "p" }} {{ $ca := genCAWithKey "ca" 1 (genPrivateKey "ecdsa") }} {{ $ca }}
      {{ genSignedCert "a" nil nil 1 $ca }}`;
    const { draw } = recorder();
    const first = await render(template, {}, { draw });
    expect(await render(template, {}, { draw })).toBe(first);
  });

  it("still follows the arguments of what it replays", async () => {
    const { draw } = recorder();
    const template = '{{ encryptAES "k" .Values.secret | decryptAES "k" }}';
    await render(template, { values: { secret: "one" } }, { draw });
    expect(await render(template, { values: { secret: "two" } }, { draw })).toBe("two");
  });

  it("keeps each draw when a branch is skipped, a map gains an entry, or another template changes", async () => {
    const { draw } = recorder();
    const passwords = async (before: string, values: object): Promise<string[]> => {
      const rendered = await renderFiles(
        {
          "_helpers.tpl": `{{ define "other" }}${before}{{ end }}{{ define "password" }}{{ randAlpha 20 }}{{ end }}`,
          "t.yaml": `{{ if .Values.extra }}{{ include "password" . }} {{ end }}{{ range .Values.users }}{{ include "password" . }} {{ end }}{{ include "password" . }}`,
          "z.yaml": before,
        },
        { values },
        { draw },
      );
      return rendered.get("c/templates/t.yaml")?.split(" ") ?? [];
    };
    const first = await passwords("", { users: { b: 1, c: 1 } });
    const second = await passwords("{{ randAlpha 20 }}", { extra: true, users: { a: 1, b: 1, c: 1 } });
    expect(second.slice(2)).toEqual(first);
    expect(new Set(second).size).toBe(5);
  });

  it("holds only the capabilities that it read", async () => {
    const { draw, drawn } = recorder();
    await render(
      '{{ $_ := deepCopy . }}{{ .Capabilities.APIVersions.Has "apps/v1" }}{{ lookup "v1" "Pod" "a" "b" }}',
      {},
      { draw },
    );
    expect([...drawn]).toEqual([
      ["capability has:apps/v1", true],
      ['lookup ["v1","Pod","a","b"]', null],
    ]);
    await render("{{ len .Capabilities.APIVersions }}{{ .Capabilities.KubeVersion.Minor }}", {}, { draw });
    expect([...drawn.keys()].slice(2)).toEqual(["capability apiVersions", "capability kubeVersion"]);
  });
});
