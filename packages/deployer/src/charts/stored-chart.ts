import { isRecord, own } from "@longshore/core/internal";
import { type LoadedChart, mergeValues, parseValues, readLock } from "@longshore/helm/internal";
import { decodeText } from "@longshore/yaml/text";
import type { StoredChart } from "../helm/release.js";

type Tree = Record<string, unknown>;

/**
 * The chart as Helm's release record holds it: with every file but those of its subcharts. `coalesced` is what
 * the chart saw as `.Values`, and `given` the caller's part of that.
 */
export function storedChart(chart: LoadedChart, coalesced: Tree, given: Tree): StoredChart {
  const { metadata, files } = chart;
  const encode = (data: Uint8Array) =>
    Buffer.from(data.buffer, data.byteOffset, data.length).toString("base64");
  const kept = [...files]
    .filter(([name]) => !/^(charts\/|(Chart\.(yaml|lock)|values\.(yaml|schema\.json))$)/.test(name))
    .map(([name, data]) => ({ name, data: encode(data) }));
  const schema = files.get("values.schema.json");
  const file = `${metadata.name}/values.yaml`;
  const values = parseValues(decodeText(files.get("values.yaml") ?? "", file), file);
  return {
    metadata: { ...metadata },
    lock: readLock(files, metadata.name) ?? null,
    templates: kept.filter(({ name }) => name.startsWith("templates/")),
    // A record holds no subcharts, so Helm folds their defaults into the chart's.
    values: metadata.dependencies ? mergeValues(withoutGiven(coalesced, given), values) : values,
    schema: schema ? encode(schema) : null,
    files: kept.filter(({ name }) => !name.startsWith("templates/")),
  };
}

/** What is left of coalesced values without the caller's: the defaults that subcharts added. */
function withoutGiven(coalesced: Tree, given: Tree, globals = given.global): Tree {
  const kept = Object.entries(coalesced).flatMap(([key, value]): [string, unknown][] => {
    const over = key === "global" ? globals : own(given, key);
    if (!isRecord(value)) return over === undefined ? [[key, value]] : [];
    const rest = withoutGiven(value, isRecord(over) ? over : {}, globals);
    return over === undefined || Object.keys(rest).length > 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(kept);
}
