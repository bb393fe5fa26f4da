// The stack that the deletion model drives: one of each built-in kind that makes something.
import { join } from "node:path";
import { kubernetes } from "@longshore/deployer";
import { createStack, fileState, keyCipher } from "@longshore/engine";
import { registry } from "@longshore/registry";
import { ssh } from "@longshore/ssh-provisioner";

const cipher = keyCipher("deletion model");

/** `site` is plain JSON, so that another process can run the same stack. `onStep` is called with each event and write. */
export function stackAt(site, onStep = () => undefined) {
  const store = fileState(site.state);
  const state = {
    ...store,
    async lock(stack, options) {
      const held = await store.lock(stack, options);
      return { ...held, write: (changes) => held.write(changes).then(() => onStep({ type: "write" })) };
    },
  };
  const plugins = [
    kubernetes({ cluster: { kubeconfig: site.kubeconfig } }),
    registry({ cache: { dir: site.cache } }),
    ssh(),
  ];
  return createStack({ name: "model", plugins, state, cipher, onEvent: onStep });
}

/** What a resource makes is named after its `slot`. Version 1 has a second part, which version 0 lacks. `bad` makes it fail. */
const declarations = {
  release: ({ kubernetes }, site, { id, slot, version, bad }, options) =>
    kubernetes.release(
      id,
      {
        name: slot,
        namespace: site.namespace,
        chart: site.chart,
        values: { version, bad },
        ...failingExport(bad, slot),
      },
      options,
    ),

  object({ kubernetes }, { namespace }, { id, slot, version, bad }, options) {
    const data = { [bad === "early" ? "not a key" : "version"]: String(version) };
    const manifest = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: slot, namespace }, data };
    return kubernetes.object(id, { manifest, ...failingExport(bad, slot) }, options);
  },

  tar: ({ registry }, site, { id, slot, version, bad }, options) =>
    registry.image(
      id,
      { name: site.images[bad ? 2 : version], to: join(site.local, slot, "image.tar") },
      options,
    ),

  layout: ({ registry }, site, { id, slot, version, bad }, options) =>
    registry.image(id, { name: site.images[bad ? 2 : version], to: join(site.local, slot) }, options),

  file: ({ ssh }, site, { id, slot, version, bad }, options) =>
    ssh.file(
      id,
      { ...onHost(site, bad), dest: join(site.remote, slot), content: `version ${version}\n` },
      options,
    ),

  directory: ({ ssh }, site, { id, slot, version, bad }, options) =>
    ssh.directory(
      id,
      { ...onHost(site, bad), dest: join(site.remote, slot), source: site.trees[version] },
      options,
    ),
};

export const KINDS = Object.keys(declarations);

/** Fails once all has been applied, since the export's value is no number. */
const failingExport = (bad, name) =>
  bad === "late" && {
    exports: { n: { from: { apiVersion: "v1", kind: "ConfigMap", name }, path: ".kind", type: "number" } },
  };

const onHost = ({ connection, closedPort }, bad) => ({
  connection: bad === "early" ? { ...connection, port: closedPort, timeout: 0 } : connection,
  ...(bad === "late" && { owner: "no-such-user" }),
});

export const programOf = (site, resources) => async (scope) => {
  const declare = (resource) =>
    declarations[resource.kind](scope, site, resource, {
      formerId: resource.formerId,
      retainOnDelete: resource.retain,
    });
  await Promise.all(resources.map(declare));
};

export const CHART = {
  "Chart.yaml": "apiVersion: v2\nname: model\nversion: 1.0.0\n",
  "templates/objects.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data: {version: "{{ .Values.version }}"{{ if eq (toString .Values.bad) "early" }}, not a key: x{{ end }} }
{{- if eq (int .Values.version) 1 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-second"}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-hook
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: "hook-succeeded,hook-failed"}
`,
};
