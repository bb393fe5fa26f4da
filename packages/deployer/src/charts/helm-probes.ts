// `helm template` has no flag for the revision, prints neither the notes nor the coalesced values, and once it has
// a server it checks every object against it, which takes seconds and fails on a kind that the chart itself
// defines. So two templates of ours go into its copy of the chart. What they print is not YAML, which stops helm
// right after rendering, and with --debug it then prints every template's output as it is.
import type { ChartFiles } from "@longshore/helm";
import type { RenderedFile, RenderResult } from "./renderer.js";

const FIRST = "longshore-first";
/** Templates run from the deepest path up, and then in reverse order of name: this one follows NOTES.txt. */
const NOTES = "templates/NOTES.longshore";

/** The templates to add to a chart. */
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
  const notes = `]{{ include (print .Template.BasePath "/NOTES.txt") . | toJson }}`;
  return files.has("templates/NOTES.txt") ? [...probes, [NOTES, Buffer.from(notes)]] : probes;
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
    else templates.push({ path: `${root}/${path}`, content });
  }
  const crds = Object.entries(report.crds).map(([path, content]) => ({ path, content }));
  // Helm drops this from what a template prints, but does not know it again in JSON.
  return { templates, crds, values: report.values, notes: notes.replaceAll("<no value>", "") };
}
