import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, secret } from "@longshore/core";
import { expect, onTestFinished, test } from "vitest";
import { prepareChart } from "./prepare.js";
import { maskRenderError, traceSecrets } from "./trace-secrets.js";

const release = { revision: 2, isUpgrade: true };

/** A chart with one ConfigMap. Its lookups are replayed, so the cluster only answers discovery. */
async function chartWith(data: string, values: Record<string, unknown>) {
  const chart = await mkdtemp(join(tmpdir(), "chart-"));
  onTestFinished(() => rm(chart, { recursive: true }));
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}");
  await writeFile(
    join(chart, "templates/a.yaml"),
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  ${data}`,
  );
  const cluster = {
    version: () => Promise.resolve({ major: "1", minor: "36", gitVersion: "v1.36.0" }),
    resources: () => Promise.resolve([]),
  };
  return prepareChart({ chart, values, name: "web", namespace: "default" }, { cluster: cluster as never });
}

test.for([{ p: secret("hunter2") }, {}])(
  "what is derived from a looked-up Secret is traced (%#)",
  async (values) => {
    const chart = await chartWith(
      'a: {{ (lookup "v1" "Secret" "default" "db").data.p | b64dec | upper }}',
      values,
    );
    const found = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "db" },
      data: { p: btoa("hunter2") },
    };
    const lookup = { [JSON.stringify(["v1", "Secret", "default", "db"])]: found };
    const { secrets, secretFields } = await traceSecrets(
      chart,
      await chart.render(release, { replay: { lookup } }),
    );
    expect(secrets).toContain("HUNTER2");
    expect(Object.values(secretFields)).toEqual([["data.a"]]);
  },
);

test("a secret that the chart validates does not weaken the stand-in of another", async () => {
  const check = '{{ if not (hasPrefix "sk_" .Values.key) }}{{ fail "no key" }}{{ end }}';
  const values = { key: secret("sk_12345678"), p: secret("hunter2hunter2") };
  const chart = await chartWith(`a: {{ trunc 6 .Values.p | upper }}${check}`, values);
  const { secretFields } = await traceSecrets(chart, await chart.render(release));
  expect(Object.values(secretFields)).toEqual([["data.a"]]);
});

test.for([
  ["passes", "", /: \[secret\] \(the message is masked/],
  ["fails elsewhere", '{{ fail "other" }}', /: \[secret\] \(the message is masked/],
] as const)("an error keeps only its location if the stand-in %s", async ([, rest, expected]) => {
  const fails = '{{ if hasPrefix "h" .Values.p }}{{ fail (printf "u:%s" .Values.p | upper) }}{{ end }}';
  const chart = await chartWith(fails + rest, { p: secret("hunter2") });
  const message = messageOf(
    await chart.render(release).catch((error: unknown) => maskRenderError(chart, release, error)),
  );
  expect(message).toMatch(expected);
  expect(message).toContain("at web/templates/a.yaml:5");
  expect(message).not.toMatch(/hunter2/i);
});
