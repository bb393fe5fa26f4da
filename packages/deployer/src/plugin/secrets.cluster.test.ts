import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { secret } from "@longshore/core";
import { createStack, fileState, keyCipher } from "@longshore/engine";
import { describe, expect, it, type TestContext } from "vitest";
import { chartYaml, configMap } from "../../test/helm.js";
import { CONFIG, cluster, type Program, shared } from "../../test/plugin-stack.js";
import { scratchFolder, writeFiles } from "../../test/scratch-files.js";
import { kubernetes } from "./index.js";

const LOGIN = `{{ $password := randAlphaNum 12 | printf "GEN%s" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {username: postgres, host: "{{ .Release.Name }}.{{ .Release.Namespace }}", password: {{ $password }} }
---
`;

/** A project whose directory is a chart with one template, and holds its state. */
async function project(context: TestContext, template: string) {
  const namespace = await shared.createNamespace("plugin");
  const chart = await scratchFolder(
    { "Chart.yaml": chartYaml("web"), "templates/a.yaml": template },
    context,
  );
  const stack = createStack({
    name: "shop",
    plugins: [kubernetes({ cluster })],
    state: fileState(join(chart, "state")),
    cipher: keyCipher("a key that is long enough for this test"),
  });
  const release =
    (values = {}): Program =>
    async ({ kubernetes }) =>
      void (await kubernetes.release("web", { namespace, chart, values }));
  return { namespace, chart, stack, release, state: () => readFile(join(chart, "state/shop.jsonl"), "utf8") };
}

it.concurrent.for(["release", "transform", "object"])(
  "a key in a manifest's secret() is masked unless the rest has its words: %s",
  async (where, context) => {
    const { stack, namespace } = await project(context, "");
    const program =
      (token: string, n: number): Program =>
      ({ kubernetes }) => {
        const plain = { ...CONFIG, metadata: { name: "admin", namespace } };
        const manifest = { ...plain, data: secret({ [token]: "all", [`p.${n}`]: "all", admin: `pw${n}` }) };
        if (where === "object") return kubernetes.object("web", { manifest });
        const source =
          where === "release" ? { manifests: manifest } : { manifests: plain, transform: () => [manifest] };
        return kubernetes.release("web", { name: "web", namespace, ...source });
      };
    await stack.up(program("apikey.1", 1));
    const shown = JSON.stringify(await stack.plan(program("apikey.2", 2)));
    expect(shown).not.toMatch(/apikey|\bp\.\d/);
    expect(shown).toContain("data.admin");
    await expect(stack.up(program("apikey 3", 3))).rejects.toThrow(/^(?!.*apikey).*a valid config key/s);
  },
);

describe.concurrent("a chart in a stack", () => {
  it("keeps what it generates or derives out of state, whoever exports it", async (context) => {
    const data = { generated: "$password", derived: ".Values.password | upper", user: '"postgres"' };
    const { namespace, chart, stack, state } = await project(context, LOGIN + configMap("a", data));
    const from = { ...CONFIG, namespace, name: "a" };
    const exports = { all: { from, path: ".data" } };
    const { outputs } = await stack.up(async ({ kubernetes }) => {
      const values = { password: secret("hunter22") };
      await kubernetes.release("web", {
        namespace,
        chart,
        values,
        exports: { one: { from, path: ".data.generated" } },
      });
      const { all } = (await kubernetes.wait("it", { objects: [from], exports })).exports;
      return { all, host: `web.${namespace}` };
    });
    expect(outputs.all).toMatchObject({ generated: expect.stringMatching(/^GEN/), derived: "HUNTER22" });
    for (const hidden of [outputs.all.generated, "HUNTER22"]) expect(await state()).not.toContain(hidden);
    expect(await state()).toContain('"user":"postgres"');
    expect(await state()).toContain(`"host":"web.${namespace}"`);
  });

  it("shows no key that is a secret or is made from one, and every other", async (context) => {
    const template = `${configMap("a", { password: ".Values.auth.password" })}
  {{ .Values.pin | upper }}: a
{{- range $key, $role := .Values.tokens }}
  {{ $key }}: {{ $role }}
  x-{{ $key | upper }}: a
{{- end }}
{{ toYaml .Values.auth | replace "password" "auth-password" | indent 2 }}`;
    const { stack, release } = await project(context, template);
    const program = (n: number) =>
      release({
        // With a dot, no digest can contain it.
        pin: secret(`qz.${n}`),
        tokens: secret({ [`apikey${n}`]: "admin" }),
        auth: secret({ password: `hunter2${n}` }),
      });
    await stack.up(program(1));
    const shown = [await stack.plan(program(2)), await stack.command("render", { program: program(2) })];
    for (const text of shown.map((result) => JSON.stringify(result))) {
      expect(text).not.toMatch(/apikey|QZ\.\d|hunter/i);
      expect(text).toContain("auth-password");
    }
  });

  it("shows the changes of a value that holds a word from a Secret", async (context) => {
    const image = 'print "postgres:" .Values.tag';
    const { stack, release } = await project(context, LOGIN + configMap("a", { image }));
    await stack.up(release({ tag: 15 }));
    const { changes } = await stack.preview(release({ tag: 16 }));
    expect(changes[0]?.steps?.flatMap(({ fields }) => fields)).toContainEqual({
      path: "data.image",
      before: '"[secret]:15"',
      after: '"[secret]:16"',
    });
  });

  it.for([
    ["no template reads", "", 0],
    ["a template reads", configMap("a", { text: '.Files.Get "README.md"' }), 1],
  ] as const)(
    "is not changed by state or a plan in its directory, with a file that %s",
    async ([, rest, count], context) => {
      const { chart, stack, release } = await project(context, LOGIN + rest);
      await stack.up(release());
      const { plan } = await stack.plan(release());
      await writeFiles(chart, { "plan.json": JSON.stringify(plan) });
      expect((await stack.up(release(), { plan })).changes).toEqual([]);
      await writeFiles(chart, { "README.md": "New" });
      expect((await stack.preview(release())).changes).toHaveLength(count);
    },
  );
});
