import { LongshoreError } from "@longshore/core";
import { isRecord, own } from "@longshore/core/internal";
import { parseConstraint, parseVersion } from "../functions/semver.js";
import {
  coalesceValues,
  copyTable,
  emptyTable,
  mergeDefaults,
  mergeTables,
  valueAt,
} from "../values/coalesce.js";
import type { Tree } from "../values/layers.js";
import { MAX_SUBCHARTS } from "./limits.js";
import type { Chart, Dependency } from "./types.js";

/** The chart as these values configure it: aliases applied, disabled subcharts dropped, and values imported. */
export function resolveSubcharts(chart: Chart, values: Tree, enables = isEnabled): Chart {
  let total = 0;
  const count: Count = (subcharts, change) => {
    for (const subchart of subcharts) {
      total += change;
      if (total > MAX_SUBCHARTS) {
        const message = `it has more than ${MAX_SUBCHARTS} subcharts, counting each alias, which is the limit.`;
        throw new LongshoreError("CHART_TOO_LARGE", message, { subject: chart.metadata.name });
      }
      count(subchart.subcharts, change);
    }
  };
  count(chart.subcharts, 1);
  return importValues(selectSubcharts(chart, values, "", count, enables));
}

/** Adds charts with all their subcharts to the size of the tree, or subtracts them. Nested aliases multiply it. */
type Count = (subcharts: readonly Chart[], change: 1 | -1) => void;

/** False also if either cannot be parsed. */
export function satisfies(version: string, range = ""): boolean {
  const parsed = parseVersion(version);
  return parsed !== undefined && parseConstraint(range)?.(parsed) === true;
}

const isMatch = ({ metadata }: Chart, { name, version }: Dependency) =>
  metadata.name === name && satisfies(metadata.version, version);

/** `values` are those of the root chart, and `path` leads from there to this one's. */
function selectSubcharts(
  chart: Chart,
  values: Tree,
  path: string,
  count: Count,
  enables: typeof isEnabled,
): Chart {
  // Helm stops here, and so ignores the conditions and aliases of a subchart whose parent declares nothing.
  if (!chart.metadata.dependencies) return chart;
  const declared = chart.metadata.dependencies;
  const candidates = [
    ...chart.subcharts.filter((subchart) => !declared.some((dependency) => isMatch(subchart, dependency))),
    ...declared.flatMap((dependency) => {
      const found = chart.subcharts.find((subchart) => isMatch(subchart, dependency));
      return found
        ? { ...found, metadata: { ...found.metadata, name: dependency.alias || dependency.name } }
        : [];
    }),
  ];
  count(chart.subcharts, -1);
  count(candidates, 1);

  const coalesced = coalesceAtRoot({ ...chart, subcharts: candidates }, values);
  const dependencies = declared.map((dependency) => ({
    ...dependency,
    name: dependency.alias || dependency.name,
    enabled: enables(dependency, coalesced, path),
  }));
  const disabled = new Set(dependencies.filter(({ enabled }) => !enabled).map(({ name }) => name));
  const enabled = dependencies.filter(({ name }) => !disabled.has(name));
  return {
    ...chart,
    metadata: { ...chart.metadata, dependencies: enabled.length > 0 ? enabled : undefined },
    subcharts: candidates
      .filter(({ metadata }) => !disabled.has(metadata.name))
      .map((subchart) =>
        selectSubcharts(subchart, coalesced, `${path}${subchart.metadata.name}.`, count, enables),
      ),
  };
}

/**
 * Helm lays a subchart's defaults under the root's values here, and not under its own part of them. That is how the
 * `tags` of a subchart come to count. Only what this can change is copied, or the time would grow quadratically.
 */
function coalesceAtRoot(chart: Chart, values: Tree): Tree {
  const keys = [
    "global",
    ...Object.keys(chart.values),
    ...chart.subcharts.map(({ metadata }) => metadata.name),
  ];
  const [touched, rest] = [emptyTable(), Object.assign(emptyTable(), values)];
  for (const key of keys) {
    if (key in rest) touched[key] = rest[key];
    Reflect.deleteProperty(rest, key);
  }
  return Object.assign(rest, coalesceValues(chart, touched));
}

/** The first condition that is a boolean decides. Otherwise any tag that is true does, and then any that is false. */
function isEnabled({ condition = "", tags = [] }: Dependency, values: Tree, path: string): boolean {
  const conditions = condition.trim().split(",").filter(Boolean);
  const decided = conditions
    .map((name) => valueAt(values, path + name))
    .find((value) => typeof value === "boolean");
  const switches = tags.map((tag) => (isRecord(values.tags) ? own(values.tags, tag) : undefined));
  return decided ?? (switches.includes(true) || !switches.includes(false));
}

/** From the deepest chart up, copies what `import-values` names into the parent's defaults, which win over it. */
function importValues(given: Chart): Chart {
  const chart = { ...given, subcharts: given.subcharts.map(importValues) };
  if (!chart.metadata.dependencies) return chart;

  const defaults = mergeDefaults(chart);
  const imported = emptyTable();
  const dependencies = chart.metadata.dependencies.map((dependency) => {
    const imports = (dependency["import-values"] ?? []).flatMap(readImport);
    for (const { child, parent } of imports) {
      const table = valueAt(defaults, `${dependency.name}.${child}`);
      if (isRecord(table)) mergeTables(imported, nestUnder(parent, table), true);
    }
    return { ...dependency, "import-values": imports.length > 0 ? imports : undefined };
  });
  const values = mergeTables(copyTable(defaults), imported, true);
  return { ...chart, metadata: { ...chart.metadata, dependencies }, values };
}

function readImport(entry: unknown): { child: string; parent: string }[] {
  if (typeof entry === "string") return [{ child: `exports.${entry}`, parent: "." }];
  const field = (name: string) => {
    const value = own(entry, name);
    return typeof value === "string" ? value : JSON.stringify(value ?? null).replace(/^null$/, "<nil>");
  };
  return isRecord(entry) ? [{ child: field("child"), parent: field("parent") }] : [];
}

function nestUnder(path: string, table: Tree): Tree {
  if (path === ".") return table;
  return path.split(".").reduceRight((inner, key) => {
    const outer = emptyTable();
    outer[key] = inner;
    return outer;
  }, table);
}
