// `helm template` has no flag for the revision, prints neither the notes nor the coalesced values, and once it has
// a server it checks every object against it, which takes seconds and fails on a kind that the chart itself
// defines. So two templates of ours go into its copy of the chart. What they print is not YAML, which stops helm
// right after rendering, and with --debug it then prints every template's output as it is.
import { sameValue } from "@longshore/core/internal";
import type { ChartFiles } from "@longshore/helm";
import { unmarshal } from "@longshore/yaml";
import type { RenderedFile, RenderResult } from "./renderer.js";

const FIRST = "longshore-first";
/** Templates run from the deepest path up, and then in reverse order of name: this one follows NOTES.txt. */
const NOTES = "templates/NOTES.longshore";
const PADDING = "templates/longshore-padding-";

/** The templates to add to a chart, or to replace. */
export function probesFor(files: ChartFiles, revision: number): [string, Uint8Array][] {
  const depth = [...files.keys()].reduce((deepest, path) => Math.max(deepest, path.split("/").length), 0);
  const first = `
{{- define "longshore.crds" }}
  {{- range $file, $_ := .chart.Files.Glob "crds/**" }}
    {{- $_ := set $.crds (print $.path "/" $file) ($.chart.Files.Get $file) }}
  {{- end }}
  {{- range $name, $subchart := .chart.Subcharts }}
    {{- template "longshore.crds" dict "chart" $subchart "path" (print $.path "/charts/" $name) "crds" $.crds }}
  {{- end }}
{{- end }}
{{- $_ := set .Release "Revision" ${revision} }}
{{- $crds := dict }}
{{- template "longshore.crds" dict "chart" . "path" .Chart.Name "crds" $crds -}}
]{{ dict "values" .Values "crds" $crds | toJson }}`;
  const probes: [string, Uint8Array][] = [[`templates/${"_/".repeat(depth)}${FIRST}`, Buffer.from(first)]];
  const notes = files.get("templates/NOTES.txt");
  if (!notes) return probes;
  // The notes run once and in their turn, since they may `set` what later templates read.
  const capture = `{{ (set . "longshore" (include (print .Template.BasePath "/_NOTES.txt") .)).longshore }}`;
  return [
    ...probes,
    ["templates/_NOTES.txt", notes],
    ["templates/NOTES.txt", Buffer.from(capture)],
    [NOTES, Buffer.from(`]{{ toJson .longshore }}{{ $_ := unset . "longshore" }}`)],
  ];
}

/**
 * helm prints the templates in random order, and trims the last one. That changes its value if it ends in a block
 * scalar. The answer is to run it again, with so many of {@link paddingFor} that one of them is likely to be last.
 */
export function lostWhiteSpace(stdout: string): boolean {
  const last = stdout.slice(stdout.lastIndexOf("\n---") + 1);
  return !sameValue(unmarshal(last), unmarshal(`${last.trimEnd()} \n`));
}

/** Templates that print something, which is left out of the result. */
export function paddingFor(files: ChartFiles): [string, Uint8Array][] {
  return Array.from({ length: 10 * files.size }, (_, index) => [`${PADDING}${index}`, Buffer.from("#")]);
}

/** What helm printed of a chart with the probes in it. Undefined if it did not get through the templates. */
export function readProbed(stdout: string): RenderResult | undefined {
  const [, root] = new RegExp(`^# Source: ([^/\\n]+)/templates/(?:_/)+${FIRST}$`, "m").exec(stdout) ?? [];
  if (root === undefined) return undefined;

  const templates: RenderedFile[] = [];
  let report = { values: {}, crds: {} as Record<string, string> };
  let notes = "";
  for (const part of `\n${stdout}`.split(`\n---\n# Source: ${root}/`).slice(1)) {
    const end = `${part}\n`.indexOf("\n");
    const [path, content] = [part.slice(0, end), part.slice(end + 1)];
    if (path.endsWith(`/_/${FIRST}`)) report = JSON.parse(content.slice(1)) as typeof report;
    else if (path === NOTES) notes = JSON.parse(content.slice(1)) as string;
    else if (!path.startsWith(PADDING)) templates.push({ path: `${root}/${path}`, content });
  }
  const crds = Object.entries(report.crds).map(([path, content]) => ({ path, content }));
  // Helm drops this from what a template prints, but does not know it again in JSON.
  return { templates, crds, values: report.values, notes: notes.replaceAll("<no value>", "") };
}
