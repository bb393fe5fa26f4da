import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { loadChart, packChart } from "@longshore/helm/internal";
import { expect, onTestFinished, test } from "vitest";
import { umbrella } from "../../../scripts/packages.js";
import { chartYaml, createProject } from "../test/project.js";
import { generateValues } from "./generate.js";

const project = createProject();
const chart = project.write("web", { "Chart.yaml": chartYaml("web"), "values.yaml": { debug: false } });

const longshore = (...args: string[]) =>
  promisify(execFile)(process.execPath, [join(umbrella.dir, "dist/bin.js"), ...args], { cwd: project.dir });

test("the command needs no config file, and prints nothing but the types", async () => {
  const { text } = await generateValues(chart, { name: "Web" });
  expect(text).toContain("export type Web = {\n  global?: (object | null)\n  debug?: (boolean | null)\n}");
  expect(await longshore("types", "chart", "web", "--name", "Web")).toEqual({ stdout: text, stderr: "" });
});

test("--out replaces only a file that the command wrote", async () => {
  const out = join(project.dir, "types/web.ts");
  await generateValues(chart, { out });
  expect((await generateValues(chart, { out, name: "Web" })).text).toContain(`web 1.0.0, to ${out}`);
  expect(readFileSync(out, "utf8")).toContain("export type Web =");

  const values = join(chart, "values.yaml");
  await expect(generateValues(chart, { out: values })).rejects.toThrow("was not written by longshore types");
  expect(readFileSync(values, "utf8")).toBe('{"debug":false}');
});

test("--repo and --chart-version choose a chart of a repository", async () => {
  const { files } = await loadChart(chart);
  const archive = await packChart(files);
  const entries = { web: ["2.0.0", "1.0.0"].map((version) => ({ version, urls: [`web-${version}.tgz`] })) };
  const served = { "/index.yaml": JSON.stringify({ apiVersion: "v1", entries }), "/web-1.0.0.tgz": archive };
  const server = createServer(({ url }, response) =>
    response.writeHead(served[url] ? 200 : 404).end(served[url]),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const repo = `http://127.0.0.1:${server.address().port}`;
  expect(await generateValues("web", { repo, chartVersion: "^1" })).toEqual(await generateValues(chart, {}));
});

test("a chart that is not there points to --repo", () =>
  expect(generateValues("redis", {})).rejects.toMatchObject({
    code: "CHART_NOT_FOUND",
    message: expect.stringContaining("add --repo"),
  }));

test.for([{ name: "web values" }, { name: "" }, { chartVersion: "1.0.0" }])(
  "%o is a usage error",
  (options) => expect(generateValues(chart, options)).rejects.toMatchObject({ code: "CLI_USAGE" }),
);
