// Shared between Longshore's own packages, which pin each other's exact version. Not a public API.
export { packChart } from "../chart/archive.js";
export { digestFiles, type LoadedChart, renderedFiles, templateSources } from "../chart/files.js";
export { readLock } from "../chart/metadata.js";
export { loadChart } from "../fetch/load.js";
export { withoutLogin } from "../fetch/login.js";
export { chartProviders, chartSourceIssues, type FetchOptions } from "../fetch/source.js";
export type { Draw, DrawKind } from "../functions/draw.js";
export { joinManifest, type ManifestDocument, sortManifests } from "../render/manifest.js";
export { maskDerivedSecrets } from "../render/mask-error.js";
export { renderChartWith } from "../render/render-chart.js";
export { renderFiles } from "../render/render-files.js";
export type { Lookup } from "../template/render.js";
export { loadValues, type MergedValues, mergeValues, parseValues } from "../values/layers.js";
export { type Leaf, maskDifferences, type Replace, standIn, withStandIns } from "../values/stand-ins.js";
