import { kubernetes } from "longshore/deployer";
import type { Cluster } from "longshore/kube";
import { operatorFor } from "longshore/operator";
import { z } from "zod";

const schema = z.object({
  image: z.string().min(1),
  replicas: z.int().min(0).max(100).default(1),
  port: z.int().min(1).max(65_535).default(8080),
});

/** Runs each App as a Deployment behind a Service. */
export const appOperator = (cluster: Cluster) =>
  operatorFor(cluster)
    .for({
      apiVersion: "example.com/v1",
      kind: "App",
      schema,
      columns: [{ name: "Address", jsonPath: ".status.outputs.address" }],
    })
    .withPlugins(kubernetes({ cluster }))
    .withProgram(async ({ kubernetes }, { metadata: { name, namespace }, spec }, { labels }) => {
      const metadata = { name, namespace, labels };
      const selector = { "app.kubernetes.io/name": name };
      const container = {
        name: "app",
        image: spec.image,
        readinessProbe: { tcpSocket: { port: spec.port } },
      };

      const [service] = await Promise.all([
        kubernetes.object("service", {
          manifest: {
            apiVersion: "v1",
            kind: "Service",
            metadata,
            spec: { selector, ports: [{ port: 80, targetPort: spec.port }] },
          },
          exports: { ip: { path: ".spec.clusterIP", type: "string" } },
        }),
        kubernetes.object("deployment", {
          manifest: {
            apiVersion: "apps/v1",
            kind: "Deployment",
            metadata,
            spec: {
              replicas: spec.replicas,
              selector: { matchLabels: selector },
              template: { metadata: { labels: selector }, spec: { containers: [container] } },
            },
          },
        }),
      ]);
      return { address: `http://${service.exports.ip}` };
    })
    .watches({ apiVersion: "apps/v1", kind: "Deployment" })
    .watches({ apiVersion: "v1", kind: "Service" });

/** The RBAC rules that the program needs to deploy, and to diagnose a stuck rollout. */
export const programRules = [
  { apiGroups: ["apps"], resources: ["deployments"], verbs: ["get", "create", "patch", "delete"] },
  { apiGroups: [""], resources: ["services"], verbs: ["get", "create", "patch", "delete"] },
  { apiGroups: ["apps"], resources: ["replicasets"], verbs: ["list", "watch"] },
  { apiGroups: [""], resources: ["pods", "events"], verbs: ["list", "watch"] },
  { apiGroups: [""], resources: ["pods/log"], verbs: ["get"] },
];
