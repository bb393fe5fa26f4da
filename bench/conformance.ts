// npm run conformance -- FOLDER…
// Renders every chart under the folders with Longshore and with helm, and compares the bytes.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, relative, resolve } from "node:path";
import { messageOf } from "@longshore/core";
import { mapConcurrent, own } from "@longshore/core/internal";
import { renderChart } from "@longshore/helm";
import { type Draw, renderChartWith } from "@longshore/helm/internal";
import { findProgram } from "@longshore/testing";
import { run } from "./harness.js";
import { type Case, casesOf, findCharts } from "./helm/cases.js";
import { findDifference } from "./helm/compare.js";

const OUTCOMES = ["identical", "generated", "different", "failed", "refused", "lenient"] as const;
type Verdict = { outcome: (typeof OUTCOMES)[number]; detail?: string };
type HelmResult = { manifest: string } | { error: string };

/** How often each side renders again to show what it generates. Helm's own order of `keys` is random too. */
const REPEATS = 8;
const CACHE = join(import.meta.dirname, "../node_modules/.cache/conformance");

// npm runs a script in the root of the repository.
const cwd = process.env.INIT_CWD ?? process.cwd();
const folders = process.argv.slice(2).map((folder) => resolve(cwd, folder));
if (folders.length === 0 || !folders.every((folder) => existsSync(folder))) {
  console.error("Usage: npm run conformance -- FOLDER…, where each folder exists and has charts under it.");
  process.exit(2);
}
const helm = await findProgram("helm", { version: "4" });
const helmVersion = (await run(helm, ["version", "--short"])).trim();
mkdirSync(CACHE, { recursive: true });

/** Changes whenever a file of the chart does. */
function fingerprint(chart: string): string {
  const files = statSync(chart).isDirectory()
    ? readdirSync(chart, { recursive: true, encoding: "utf8" })
    : [""];
  return JSON.stringify(
    files.sort().map((file) => [file, statSync(join(chart, file), { throwIfNoEntry: false })?.ctimeMs]),
  );
}

async function helmTemplate({ chart, values }: Case, repeat: number): Promise<HelmResult> {
  const args = [
    "template",
    "release-name",
    chart,
    "--namespace=default",
    ...(values ? ["--values", values] : []),
  ];
  const key = JSON.stringify([helmVersion, args, fingerprint(chart), repeat]);
  const file = join(CACHE, createHash("sha256").update(key).digest("hex"));
  if (existsSync(file)) return JSON.parse(readFileSync(file, "utf8")) as HelmResult;
  const result = await run(helm, args).then(
    (manifest) => ({ manifest }),
    (error: unknown) => {
      if (own(error, "code") !== 1 && own(error, "code") !== 2) throw error;
      return { error: String(own(error, "stderr")).replace(/^[^]*?Error: /, "") };
    },
  );
  writeFileSync(file, JSON.stringify(result));
  return result;
}

/** Moves the clock so far that every part of a date changes. */
const later: Draw = (kind, _key, produce) =>
  kind === "clock" ? (new Date(Date.now() + 400 * 86_400_000 + 3_661_000).toISOString() as never) : produce();

async function check(given: Case): Promise<Verdict> {
  const expected = await helmTemplate(given, 0);
  // We would download them.
  if ("error" in expected && expected.error.includes("missing in charts/")) return { outcome: "refused" };
  const ours: string[] = [];
  try {
    ours.push((await renderChart(given)).manifest);
  } catch (error) {
    return "error" in expected ? { outcome: "refused" } : { outcome: "failed", detail: messageOf(error) };
  }
  if ("error" in expected) return { outcome: "lenient", detail: `helm: ${expected.error.trim()}` };
  if (ours[0] === expected.manifest) return { outcome: "identical" };

  const theirs = [expected.manifest];
  let difference = findDifference(ours, theirs);
  for (let repeat = 1; difference && repeat <= REPEATS; repeat++) {
    ours.push((await renderChartWith(given, later)).manifest);
    if (!findDifference(ours, theirs)) return { outcome: "generated" };
    const again = await helmTemplate(given, repeat);
    if ("manifest" in again) theirs.push(again.manifest);
    difference = findDifference(ours, theirs);
  }
  if (!difference) return { outcome: "generated" };
  const show = (line?: string) => (line === undefined ? "(the end)" : JSON.stringify(line.slice(0, 200)));
  const detail = `${difference.template}\nhelm: ${show(difference.helm)}\nours: ${show(difference.ours)}`;
  return { outcome: "different", detail };
}

const rows = [];
let [accepted, matching] = [0, 0];
for (const folder of folders) {
  const charts = findCharts(folder);
  const outcomes = await mapConcurrent(charts.flatMap(casesOf), availableParallelism(), async (given) => {
    const { outcome, detail } = await check(given);
    const shown = detail?.split("\n").slice(0, 6).join("\n  ");
    if (shown) console.log(`${outcome}: ${relative(cwd, given.values ?? given.chart)}\n  ${shown}`);
    return outcome;
  });
  const counts = OUTCOMES.map((wanted) => outcomes.filter((outcome) => outcome === wanted).length);
  const [identical = 0, generated = 0, different = 0, failed = 0] = counts;
  matching += identical + generated;
  accepted += identical + generated + different + failed;
  rows.push(`| ${[relative(cwd, folder) || ".", charts.length, ...counts].join(" | ")} |`);
}

console.log(`
| Folder | Charts | Identical | Identical but for generated values | Different | Only Longshore fails | Helm refuses | Only helm refuses |
|---|---|---|---|---|---|---|---|
${rows.join("\n")}

${matching} of the ${accepted} renders that helm ${helmVersion} accepts are the same.`);
if (accepted === 0 || matching < accepted) process.exitCode = 1;
