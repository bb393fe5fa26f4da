import { createPacer } from "../chart/pacer.js";
import { resolveSubcharts } from "../chart/subcharts.js";
import { buildChart } from "../chart/tree.js";
import type { Chart } from "../chart/types.js";
import { loadChart } from "../fetch/load.js";
import type { ChartSource, FetchOptions } from "../fetch/source.js";
import { fromBuffer, toBytes } from "../go/bytes.js";
import { TemplateSyntaxError } from "../template/lexer.js";
import { parse } from "../template/parser.js";
import type { ParsedFile } from "../template/syntax.js";
import { type ScopedTemplate, traceValueUsage, ValueUsage } from "../template/value-usage.js";
import { mergeDefaults } from "../values/coalesce.js";
import type { Tree } from "../values/layers.js";

export type { Chart, ValueUsage };

/** What a chart tells about the values that it takes. */
export interface InspectedChart {
  /** With every subchart under its alias, also those that are off by default. */
  chart: Chart;
  /** Of the chart and its subcharts, with imported values and every `null`. */
  defaults: Tree;
  /** All charts share one usage of `global`. */
  usage: ValueUsage;
}

/** Loads a chart and reads its templates. It renders nothing. */
export async function inspectChart(source: ChartSource, options: FetchOptions = {}): Promise<InspectedChart> {
  const { files, metadata } = await loadChart(source, options);
  const loaded = await buildChart(files, metadata.name, createPacer(options.signal));
  const chart = resolveSubcharts(loaded, {}, () => true);
  return { chart, defaults: mergeDefaults(chart), usage: usageOf(chart) };
}

function usageOf(root: Chart): ValueUsage {
  const usage = new ValueUsage();
  const files: ScopedTemplate[] = [];
  const named = new Map<string, ScopedTemplate>();
  const roots: ValueUsage[] = [];

  function visit(chart: Chart, values: ValueUsage): void {
    roots.push(values);
    values.keys.set("global", usage.key("global"));
    // Subcharts come first, so that a chart's definitions replace theirs.
    for (const subchart of chart.subcharts) visit(subchart, values.key(subchart.metadata.name));
    for (const { condition = "", tags = [] } of chart.metadata.dependencies ?? []) {
      for (const tag of tags) usage.key("tags").key(tag);
      for (const path of condition.trim().split(",").filter(Boolean))
        path.split(".").reduce((parent, key) => parent.key(key), values);
    }
    for (const { main, defines } of templatesOf(chart)) {
      files.push({ definition: main, values });
      for (const [name, definition] of defines) named.set(name, { definition, values });
    }
  }

  visit(root, usage);
  traceValueUsage(files, named);
  // Charts print all their values for a checksum. That gives no meaning to a misspelled one.
  for (const values of roots) values.isWhole = false;
  return usage;
}

/** Its templates, and the files and defaults that it may pass to `tpl`. */
function templatesOf({ templates, files, values }: Chart): ParsedFile[] {
  const others = [...files].filter(([path]) => !path.endsWith(".md") && !path.startsWith("ci/"));
  const sources = [
    ...[...templates.values()].map(fromBuffer),
    ...[...others.map(([, data]) => fromBuffer(data)), ...stringsIn(values).map(toBytes)].filter((text) =>
      text.includes(".Values"),
    ),
  ];
  return sources.flatMap((source) => {
    try {
      return parse(source, new Map());
    } catch (error) {
      // It need not be a template at all. If it is one, rendering reports the error.
      if (error instanceof TemplateSyntaxError) return [];
      throw error;
    }
  });
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
