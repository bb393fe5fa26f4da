import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { isLongshoreError } from "@longshore/core";
import { findProgram } from "@longshore/testing";
import { capabilitiesValue, chartValue, filesValue, releaseValue, valuesOf } from "../src/functions/scope.js";
import { mapOf, toValue } from "../src/go/value.js";
import { type RenderOptions, renderTemplates } from "../src/template/render.js";

/** What the templates of a test can read. */
export interface Fixture {
  values?: object;
  files?: Record<string, string>;
}

const METADATA = {
  apiVersion: "v2",
  name: "c",
  version: "1.2.3",
  keywords: ["one", "two"],
  maintainers: [{ name: "ops", email: "ops@example.com" }],
};

/** Renders the files of `templates/` with our engine, and gives the text of each. */
export function renderFiles(
  templates: Record<string, string>,
  { values = {}, files = {} }: Fixture = {},
  options: RenderOptions = {},
): Promise<Map<string, string>> {
  const kubeVersion = { version: "v1.33.4-gke.1", normalized: "v1.33.4", major: "1", minor: "33" };
  const scope = mapOf({
    Values: valuesOf(toValue(values)),
    Chart: chartValue(METADATA, true),
    Files: filesValue(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)])),
    Release: releaseValue({
      name: "r",
      namespace: "default",
      revision: 1,
      isInstall: true,
      isUpgrade: false,
    }),
    Capabilities: capabilitiesValue({ kubeVersion, apiVersions: ["v1", "apps/v1"] }, options.draw),
    Subcharts: new Map(),
  });
  const basePath = "c/templates";
  return renderTemplates(
    Object.entries(templates).map(([name, text]) => ({
      name: `${basePath}/${name}`,
      source: Buffer.from(text),
      scope,
      basePath,
    })),
    options,
  );
}

export async function render(template: string, fixture?: Fixture, options?: RenderOptions): Promise<string> {
  return (await renderFiles({ "t.yaml": template }, fixture, options)).get("c/templates/t.yaml") ?? "";
}

/** Base64 carries any output through helm's YAML parser, and the copy keeps one template's `set` from the next. */
const callOf = (index: number): string =>
  `c${index}: "{{ include "c/templates/_${index}" (set (omit . "Template") "Values" (deepCopy .Values)) | b64enc }}"\n`;
const decode = (base64 = ""): string => Buffer.from(base64, "base64").toString("latin1");

type Outcome = { output: string } | { error: string };

async function ourOutcome(template: string, fixture: Fixture): Promise<Outcome> {
  try {
    const rendered = await renderFiles({ _0: template, "all.yaml": callOf(0) }, fixture);
    return { output: decode(rendered.get("c/templates/all.yaml")?.split('"')[1]) };
  } catch (error) {
    if (!isLongshoreError(error, "CHART_RENDER_FAILED")) throw error;
    return { error: error.message };
  }
}

async function writeChart(folder: string, templates: Map<number, string>, fixture: Fixture): Promise<void> {
  const files = {
    ...fixture.files,
    "Chart.yaml": JSON.stringify(METADATA),
    "values.yaml": JSON.stringify(fixture.values ?? {}).replace(
      /[\x7f-\x9f\u2028\u2029\ufeff-\uffff]/g,
      (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
    ),
    "templates/all.yaml": `kind: A\n${[...templates.keys()].map(callOf).join("")}`,
    ...Object.fromEntries([...templates].map(([index, text]) => [`templates/_${index}`, text])),
  };
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), text);
  }
}

async function helm(cwd: string, ...args: string[]): Promise<{ stdout: string; stderr: string }> {
  const program = await findProgram("helm");
  return new Promise((resolve) => {
    execFile(
      program,
      [...args, "--kube-version", "v1.33.4-gke.1"],
      { cwd, maxBuffer: 2 ** 28 },
      (_error, stdout, stderr) => resolve({ stdout, stderr }),
    );
  });
}

/** Renders all in one call of `helm template`, and again without each that makes it fail. */
async function helmOutcomes(
  root: string,
  templates: Map<number, string>,
  fixture: Fixture,
): Promise<Map<number, Outcome>> {
  const outcomes = new Map<number, Outcome>();
  const left = new Map(templates);
  await writeChart(join(root, "c"), left, fixture);
  while (left.size > 0) {
    await writeFile(join(root, "c/templates/all.yaml"), `kind: A\n${[...left.keys()].map(callOf).join("")}`);
    const { stdout, stderr } = await helm(root, "template", "r", "c");
    for (const [, index, base64] of stdout.matchAll(/^c(\d+): "(.*)"$/gm))
      outcomes.set(Number(index), { output: decode(base64) });
    if (stdout) break;
    const line = Number(/all\.yaml:(\d+)/.exec(stderr)?.[1]);
    const failed = line ? [...left.keys()][line - 2] : Number(/templates\/_(\d+)/.exec(stderr)?.[1]);
    if (failed === undefined || !left.delete(failed))
      throw new Error(`helm failed outside the cases: ${stderr}`);
    await rm(join(root, `c/templates/_${failed}`));
    outcomes.set(failed, { error: stderr });
  }
  return outcomes;
}

/** The cases that helm refuses. `helm lint` takes many charts in one call, and goes on after an error. */
async function refusedByLint(
  root: string,
  templates: Map<number, string>,
  fixture: Fixture,
): Promise<Set<number>> {
  if (templates.size === 0) return new Set();
  for (const [index, text] of templates)
    await writeChart(join(root, `lint${index}`), new Map([[index, text]]), fixture);
  const { stdout } = await helm(root, "lint", ...Array.from(templates.keys(), (index) => `lint${index}`));
  const reports = stdout
    .split("==> Linting lint")
    .filter((report) => report.includes("[ERROR] templates/: "));
  return new Set(reports.map((report) => Number.parseInt(report)));
}

async function inFolder<T>(work: (root: string) => Promise<T>): Promise<T> {
  const root = await mkdtemp(join(tmpdir(), "longshore-templates-"));
  return work(root).finally(() => rm(root, { recursive: true }));
}

export async function renderWithHelm(template: string, fixture: Fixture = {}): Promise<string> {
  const outcome = (await inFolder((root) => helmOutcomes(root, new Map([[0, template]]), fixture))).get(0);
  if (!outcome || "error" in outcome) throw new Error(outcome?.error);
  return outcome.output;
}

export interface Comparison {
  /** The templates whose output is not helm's, or that only one of the two refuses. */
  differences: { template: string; ours: Outcome; helm: Outcome | undefined }[];
  /** The templates that we refuse. */
  refused: string[];
}

/** Renders each template with our engine and with real helm. Their `define`s must not share a name. */
export async function compareWithHelm(
  templates: readonly string[],
  fixture: Fixture = {},
): Promise<Comparison> {
  const ours: Outcome[] = [];
  for (const template of templates) ours.push(await ourOutcome(template, fixture));
  const failed = new Map([...templates.entries()].filter(([index]) => "error" in (ours[index] as Outcome)));
  return inFolder(async (root) => {
    const agreed = await refusedByLint(root, failed, fixture);
    const rest = new Map([...templates.entries()].filter(([index]) => !agreed.has(index)));
    const theirs = await helmOutcomes(root, rest, fixture);
    const outputOf = (outcome?: Outcome) =>
      outcome && "output" in outcome ? outcome.output : outcome && null;
    const differences = Array.from(rest, ([index, template]) => ({
      template,
      ours: ours[index] as Outcome,
      helm: theirs.get(index),
    }));
    return {
      differences: differences.filter((each) => outputOf(each.ours) !== outputOf(each.helm)),
      refused: [...failed.values()],
    };
  });
}

/** One template for each line, with backslashes as they are written. */
export const lines = (text: TemplateStringsArray): string[] =>
  text.raw
    .join("")
    .trim()
    .split("\n")
    .map((line) => line.trim());
