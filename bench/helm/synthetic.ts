import { cp, mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

const HELPERS = `
{{- define "app.name" }}{{ printf "%s-%s" .root.Release.Name .name | trunc 63 | trimSuffix "-" }}{{ end }}
{{- define "app.labels" -}}
app.kubernetes.io/name: {{ include "app.name" . }}
app.kubernetes.io/version: {{ .root.Chart.Version | replace "+" "_" | quote }}
{{- with .root.Values.commonLabels }}
{{ tpl (toYaml .) $.root }}
{{- end }}
{{- end }}`;

const configMap = (name: string) => `{{- $this := dict "root" . "name" "${name}" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "app.name" $this }}
  labels: {{- include "app.labels" $this | nindent 4 }}
data:
  {{- range $key, $value := .Values.${name}.settings }}
  {{ $key | upper }}: {{ $value | toString | quote }}
  {{- end }}
`;

const deployment = (name: string) => `{{- $this := dict "root" . "name" "${name}" }}
{{- $values := mergeOverwrite (deepCopy .Values.defaults) .Values.${name} }}
apiVersion: {{ ternary "apps/v1" "apps/v1beta2" (semverCompare ">=1.9-0" .Capabilities.KubeVersion.Version) }}
kind: Deployment
metadata:
  name: {{ include "app.name" $this }}
  labels: {{- include "app.labels" $this | nindent 4 }}
spec:
  replicas: {{ default 1 $values.replicas }}
  template:
    metadata:
      labels: {{- include "app.labels" $this | nindent 8 }}
      annotations:
        checksum: {{ include (print $.Template.BasePath "/${name}/config.yaml") . | sha256sum }}
    spec:
      containers:
        - name: main
          image: {{ $values.image }}:{{ $values.tag | default .Chart.Version }}
          resources: {{- toYaml $values.resources | nindent 12 }}
`;

async function writeFiles(folder: string, files: Record<string, string>): Promise<string> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
  return folder;
}

/** A chart in the usual idioms, with two objects for each component. */
export function writeChart(folder: string, components: number): Promise<string> {
  const names = Array.from({ length: components }, (_, index) => `part${index}`);
  const settings = Array.from(
    { length: 20 },
    (_, index) => `    # What it does.\n    key${index}: ${index}\n`,
  ).join("");
  return writeFiles(folder, {
    "Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
    "values.yaml": `commonLabels: {team: "{{ .Release.Namespace }}"}\ndefaults:\n  resources: {limits: {memory: 1Gi}}\n${names
      .map(
        (name) =>
          `${name}:\n  image: example.com/${name}\n  resources: {requests: {cpu: 100m}}\n  settings:\n${settings}`,
      )
      .join("")}`,
    "templates/_helpers.tpl": HELPERS,
    ...Object.fromEntries(
      names.flatMap((name) => [
        [`templates/${name}/config.yaml`, configMap(name)],
        [`templates/${name}/deployment.yaml`, deployment(name)],
      ]),
    ),
  });
}

/** A chart that has `chart`, whose name is `name`, as a subchart under several aliases. */
export async function writeUmbrella(
  folder: string,
  chart: string,
  name: string,
  copies: number,
): Promise<string> {
  const dependencies = Array.from({ length: copies }, (_, index) => ({
    name,
    version: ">=0.0.0-0",
    alias: `copy${index}`,
  }));
  await cp(chart, join(folder, "charts", name), { recursive: true, dereference: true });
  return writeFiles(folder, {
    "Chart.yaml": JSON.stringify({ apiVersion: "v2", name: "all", version: "1.0.0", dependencies }),
  });
}
