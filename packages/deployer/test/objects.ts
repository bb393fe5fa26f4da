import type { Manifest } from "@longshore/kube";

export const configMap = (
  name: string,
  data: Record<string, string> = { a: "1" },
  metadata = {},
): Manifest => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data });

export const secretOf = (name: string, stringData: Record<string, unknown>): Manifest => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

export const namespaceOf = (name: string): Manifest => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name },
});

export const service = (name: string, targetPort = 80): Manifest => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name },
  spec: { selector: { app: name }, ports: [{ port: 443, targetPort }] },
});

interface PodOptions {
  /** The simulated node cannot pull one whose tag is `missing`. */
  image?: string;
  annotations?: Record<string, string>;
  container?: object;
  pod?: object;
}

const template = (
  name: string,
  { image = "example.test/app:1", annotations, container, pod }: PodOptions,
  more = {},
) => ({
  metadata: { labels: { app: name }, annotations },
  spec: {
    terminationGracePeriodSeconds: 0,
    containers: [{ name: "main", image, ...container }],
    ...pod,
    ...more,
  },
});

export const deployment = (name: string, options: PodOptions & { replicas?: number } = {}): Manifest => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: {
    replicas: options.replicas ?? 1,
    selector: { matchLabels: { app: name } },
    template: template(name, options),
  },
});

export const job = (
  name: string,
  options: PodOptions & { spec?: object; metadata?: object } = {},
): Manifest => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, ...options.metadata },
  spec: { backoffLimit: 0, template: template(name, options, { restartPolicy: "Never" }), ...options.spec },
});

/** A kind called Widget, in a group that is the test's own. */
export function widgets(namespace: string, { scope = "Namespaced", fields = ["size"], version = "v1" } = {}) {
  const group = `${namespace}.example.test`;
  const spec = {
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [field, { type: "integer" }])),
  };
  const versions = [
    {
      name: version,
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: "object", properties: { spec } } },
    },
  ];
  const name = `widgets.${group}`;
  const crd: Manifest = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name },
    spec: { group, scope, names: { kind: "Widget", plural: "widgets" }, versions },
  };
  const kind = { apiVersion: `${group}/${version}`, kind: "Widget" };
  return {
    name,
    crd,
    kind,
    widget: (id: string, values: object = { size: 1 }): Manifest => ({
      ...kind,
      metadata: { name: id },
      spec: values,
    }),
  };
}

/** The files of a chart whose templates are these objects. `{{ }}` in their texts is rendered. */
export function chartFiles(
  objects: readonly Manifest[],
  more: Record<string, string> = {},
): Record<string, string> {
  const templates = objects.map((object) => `---\n${JSON.stringify(object)}\n`).join("");
  return {
    "Chart.yaml": "apiVersion: v2\nname: demo\nversion: 1.0.0\n",
    "templates/all.yaml": templates,
    ...more,
  };
}

export const hookOn = (events: string, more = {}) => ({ annotations: { "helm.sh/hook": events, ...more } });

/** A webhook that calls the Service `hook`, for that namespace only. `more` adds fields, such as its `rules`. */
export const webhookIn = (namespace: string, more: object, ca?: string): Manifest => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  metadata: { name: namespace },
  webhooks: [
    {
      name: "hook.example.test",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      clientConfig: {
        service: { namespace, name: "hook" },
        caBundle: ca && Buffer.from(ca).toString("base64"),
      },
      ...more,
    },
  ],
});
