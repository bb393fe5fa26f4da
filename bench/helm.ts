// renderChart against `helm template`. HELM_CHARTS names a folder of real charts; without it they are generated.
import assert from "node:assert/strict";
import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { renderChart } from "@longshore/helm";
import { loadChart } from "@longshore/helm/internal";
import { findProgram } from "@longshore/testing";
import { compare, median, mib, ms, report, type Row, run, speedRow, time, times } from "./harness.js";
import { findCharts } from "./helm/cases.js";
import { writeChart, writeUmbrella } from "./helm/synthetic.js";

const MAX_CHARTS = 60;

const helm = await findProgram("helm", { version: "4" });
const template = (chart: string) => run(helm, ["template", chart]);
const scratch = await mkdtemp(join(tmpdir(), "longshore-bench-"));

/** A fresh process that imports the package and renders. `time` covers the render alone. */
async function coldStart(chart: string): Promise<{ time: number; memory: number }> {
  const script = `
    import { renderChart } from "@longshore/helm";
    const start = performance.now();
    await renderChart({ chart: process.argv[1] });
    console.log(JSON.stringify({ time: performance.now() - start, memory: process.resourceUsage().maxRSS * 1024 }));`;
  const printed = await run(process.execPath, ["--input-type=module", "-e", script, chart], {
    cwd: import.meta.dirname,
  });
  return JSON.parse(printed) as { time: number; memory: number };
}

/** Those that helm renders with their defaults, evenly picked if there are many, and the largest. */
async function realCharts(folder: string): Promise<{ charts: string[]; large: string }> {
  const found = findCharts(resolve(process.env.INIT_CWD ?? "", folder));
  const step = Math.ceil(found.length / MAX_CHARTS);
  const sizes = new Map<string, number>();
  for (const chart of found.filter(
    (path, index) => index % step === 0 || basename(path) === "kube-prometheus-stack",
  )) {
    const manifest = await template(chart).catch(() => undefined);
    if (manifest !== undefined) sizes.set(chart, (await stat(chart)).isDirectory() ? manifest.length : 0);
  }
  const charts = [...sizes.keys()];
  const [largest] =
    [...sizes].sort(([, a], [, b]) => b - a)[0] ?? assert.fail(`helm renders no chart under ${folder}.`);
  return { charts, large: charts.find((chart) => basename(chart) === "kube-prometheus-stack") ?? largest };
}

async function generatedCharts(): Promise<{ charts: string[]; large: string }> {
  const charts = await Promise.all(
    [1, 2, 3, 5, 8, 12, 20, 30].map((size) => writeChart(join(scratch, `app-${size}`), size)),
  );
  for (const chart of charts) assert.equal((await renderChart({ chart })).manifest, await template(chart));
  return { charts, large: await writeChart(join(scratch, "generated-300-objects"), 150) };
}

try {
  const { HELM_CHARTS } = process.env;
  const { charts, large } = await (HELM_CHARTS ? realCharts(HELM_CHARTS) : generatedCharts());
  const each = (render: (chart: string) => Promise<unknown>) => async () => {
    for (const chart of charts) await render(chart);
  };
  const rows: Row[] = [];

  const first = await time(each((chart) => renderChart({ chart })));
  const set = await compare({
    ours: { run: each((chart) => renderChart({ chart })) },
    helm: { run: each(template) },
  });
  if (HELM_CHARTS)
    rows.push(
      speedRow(`${charts.length} charts in one process, each for the first time`, first, ["helm", set.helm]),
    );
  rows.push(speedRow(`${charts.length} charts in one process`, set.ours, ["helm", set.helm], 3));

  const name = basename(large);
  const cold = await compare(
    { ours: { run: () => coldStart(large) }, helm: { run: () => template(large) } },
    7,
  );
  rows.push(speedRow(`${name} from a cold start, Node's own included`, cold.ours, ["helm", cold.helm], 1));

  const tenfold = await writeUmbrella(
    join(scratch, "tenfold"),
    large,
    (await loadChart(large)).metadata.name,
    10,
  );
  const measure = async (chart: string) => {
    const runs = [await coldStart(chart), await coldStart(chart), await coldStart(chart)];
    return { time: median(runs.map((one) => one.time)), memory: median(runs.map((one) => one.memory)) };
  };
  const [one, ten] = [await measure(large), await measure(tenfold)];
  for (const [what, show] of [
    ["time", ms],
    ["memory", mib],
  ] as const) {
    const ratio = ten[what] / one[what];
    const ours = `${show(one[what])} → ${show(ten[what])}`;
    rows.push({
      case: `Ten copies of ${name}: ${what}`,
      ours,
      result: times(ratio),
      target: "≤ 10×",
      met: ratio <= 10,
    });
  }
  report("Rendering charts", rows);
} finally {
  await rm(scratch, { recursive: true, force: true });
}
