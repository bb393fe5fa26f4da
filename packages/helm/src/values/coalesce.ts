// Helm's rules for laying values over the defaults of a chart and its subcharts. The order of steps, and which tables
// end up shared, follow Helm's: charts print these values whole, and change them with `set`.
import { LongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { Tree } from "./layers.js";

/** As much of a chart as coalescing reads. */
export interface Defaults {
  readonly metadata: { readonly name: string };
  readonly values: Tree;
  readonly subcharts: readonly Defaults[];
}

/** A mapping with no prototype, so that any key is data, also `__proto__` and `constructor`. */
export const emptyTable = (): Tree => Object.create(null) as Tree;

/** A deep copy in which every mapping is like {@link emptyTable}. */
export function copyTable(tree: Tree): Tree {
  const table = emptyTable();
  for (const key of Object.keys(tree)) table[key] = copy(tree[key]);
  return table;
}

function copy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copy);
  return isRecord(value) ? copyTable(value) : value;
}

/** `values` over the defaults. A `null` removes the default under it, and defaults that are `null` are dropped. */
export const coalesceValues = (chart: Defaults, values: Tree): Tree =>
  coalesce(chart, copyTable(values), false);

/** The defaults of a chart and its subcharts as one tree, with every `null` kept. */
export const mergeDefaults = (chart: Defaults): Tree => coalesce(chart, emptyTable(), true);

function coalesce(chart: Defaults, values: Tree, keepNull: boolean): Tree {
  const subcharts = new Set(chart.subcharts.map(({ metadata }) => metadata.name));
  const defaults = copyTable(chart.values);
  for (const key in defaults) {
    const [given, fallback] = [values[key], defaults[key]];
    if (given === undefined) {
      if (keepNull || fallback !== null) values[key] = keepNull ? fallback : withoutNulls(fallback);
    } else if (given === null && !keepNull) Reflect.deleteProperty(values, key);
    else if (isRecord(given) && isRecord(fallback)) {
      // A null for a subchart must last until the subchart's own defaults come.
      const keep = keepNull || subcharts.has(key);
      mergeTables(given, keep ? fallback : withoutNulls(fallback), keep);
    }
  }

  for (const subchart of chart.subcharts) {
    const { name } = subchart.metadata;
    const table = name in values ? values[name] : (values[name] = emptyTable());
    if (!isRecord(table)) {
      const message = `The value ${name} must be a mapping, since it holds the values of the subchart ${name}.`;
      throw new LongshoreError("CHART_RENDER_FAILED", message);
    }
    inheritGlobals(table, values);
    coalesce(subchart, table, keepNull);
  }
  return values;
}

function inheritGlobals(child: Tree, parent: Tree): void {
  const { global: own = emptyTable() } = child;
  const { global: inherited = emptyTable() } = parent;
  if (!isRecord(own) || !isRecord(inherited)) return;
  for (const key in inherited) {
    const [value, below] = [inherited[key], own[key]];
    // A table and a scalar never replace each other.
    if (below !== undefined && isRecord(value) !== isRecord(below)) continue;
    // The copy is shallow, so a parent shares what lies deeper with its subcharts.
    const table = isRecord(value) && Object.assign(emptyTable(), value);
    own[key] = table ? mergeTables(table, isRecord(below) ? below : emptyTable(), true) : value;
  }
  child.global = own;
}

/** Adds to `over` what only `under` has, and returns it. Unless `keepNull`, a `null` over a value removes both. */
export function mergeTables(over: Tree, under: Tree, keepNull: boolean): Tree {
  for (const key of Object.keys(under)) {
    const [value, below] = [over[key], under[key]];
    if (value === undefined) over[key] = below;
    else if (value === null && below !== null && !keepNull) Reflect.deleteProperty(over, key);
    else if (isRecord(value) && isRecord(below)) mergeTables(value, below, keepNull);
  }
  // Helm also marks these in `under`, which shows where that is a table that globals or imports share.
  for (const key in over) if (over[key] === null) under[key] = null;
  return over;
}

/** Removes them in place, from mappings but not from lists. */
function withoutNulls<T>(value: T): T {
  if (!isRecord(value)) return value;
  for (const key of Object.keys(value)) {
    if (value[key] === null) Reflect.deleteProperty(value, key);
    else withoutNulls(value[key]);
  }
  return value;
}

/** The value at a path such as `db.auth.enabled`, which leads through mappings only. */
export function valueAt(values: Tree, path: string): unknown {
  return path.split(".").reduce<unknown>((table, key) => (isRecord(table) ? table[key] : undefined), values);
}
