import type { Rule } from "../rule.js";
import { ready } from "../verdict.js";
import {
  assessApiService,
  assessAutoscaler,
  assessPvc,
  assessDefinition,
  assessDisruptionBudget,
  assessLoadBalancer,
  assessNamespace,
  assessNode,
  assessQuota,
  assessService,
  assessSigningRequest,
  assessVolume,
  assessVolumeAttachment,
} from "./cluster.js";
import { assessGateway, assessGatewayClass, assessRoute } from "./gateway.js";
import { assessCustomResource } from "./generic.js";
import { argoRules } from "./operators/argo.js";
import { batchRules } from "./operators/batch.js";
import { certManagerRules } from "./operators/cert-manager.js";
import { clusterApiRules } from "./operators/cluster-api.js";
import { configurationRules } from "./operators/configuration.js";
import { crossplaneRules } from "./operators/crossplane.js";
import { databaseRules } from "./operators/databases.js";
import { fluxRules } from "./operators/flux.js";
import { knativeRules } from "./operators/knative.js";
import { longhornRules } from "./operators/longhorn.js";
import { openShiftRules } from "./operators/openshift.js";
import { secretRules } from "./operators/secrets.js";
import { serviceRules } from "./operators/services.js";
import { assessPod } from "./pod.js";
import {
  assessCronJob,
  assessDaemonSet,
  assessDeployment,
  assessJob,
  assessReplicaSet,
  assessStatefulSet,
} from "./workloads.js";

const GATEWAY = "gateway.networking.k8s.io";

/** Named one by one, so that a Deployment with the wrong `apiVersion` is not among them. */
const PASSIVE_CORE_KINDS = [
  "ConfigMap",
  "Endpoints",
  "Event",
  "LimitRange",
  "PodTemplate",
  "Secret",
  "ServiceAccount",
];

/** The groups of Kubernetes whose other kinds, such as Role, take effect by existing. */
const PASSIVE_GROUPS = [
  "admissionregistration",
  "certificates",
  "coordination",
  "discovery",
  "events",
  "flowcontrol.apiserver",
  "networking",
  "node",
  "rbac.authorization",
  "resource",
  "scheduling",
  "storage",
].map((name) => `${name}.k8s.io`);

const exists = () => ready("Exists", "exists");

/** The first rule that covers an object and gives a verdict decides. */
export const builtInRules: readonly Rule[] = [
  { group: "apps", kind: "Deployment", assess: assessDeployment },
  { group: "apps", kind: "StatefulSet", assess: assessStatefulSet },
  { group: "apps", kind: "DaemonSet", assess: assessDaemonSet },
  { group: "apps", kind: "ReplicaSet", assess: assessReplicaSet },
  { group: "", kind: "ReplicationController", assess: assessReplicaSet },
  { group: "", kind: "Pod", assess: assessPod },
  { group: "batch", kind: "Job", assess: assessJob },
  { group: "batch", kind: "CronJob", assess: assessCronJob },
  { group: "", kind: "Service", assess: assessService },
  { group: "networking.k8s.io", kind: "Ingress", assess: assessLoadBalancer },
  { group: "networking.k8s.io", kind: "ServiceCIDR", assess: assessCustomResource },
  { group: "", kind: "PersistentVolumeClaim", assess: assessPvc },
  { group: "", kind: "PersistentVolume", assess: assessVolume },
  { group: "storage.k8s.io", kind: "VolumeAttachment", assess: assessVolumeAttachment },
  { group: "", kind: "Namespace", assess: assessNamespace },
  { group: "", kind: "Node", assess: assessNode },
  { group: "", kind: "ResourceQuota", assess: assessQuota },
  { group: "policy", kind: "PodDisruptionBudget", assess: assessDisruptionBudget },
  { group: "autoscaling", kind: "HorizontalPodAutoscaler", assess: assessAutoscaler },
  { group: "apiextensions.k8s.io", kind: "CustomResourceDefinition", assess: assessDefinition },
  { group: "apiregistration.k8s.io", kind: "APIService", assess: assessApiService },
  { group: "certificates.k8s.io", kind: "CertificateSigningRequest", assess: assessSigningRequest },
  { group: "", kind: PASSIVE_CORE_KINDS, assess: exists },
  { group: "apps", kind: "ControllerRevision", assess: exists },
  ...PASSIVE_GROUPS.map((group) => ({ group, assess: exists })),

  { group: GATEWAY, kind: "GatewayClass", assess: assessGatewayClass },
  { group: GATEWAY, kind: ["Gateway", "ListenerSet"], assess: assessGateway },
  {
    group: GATEWAY,
    kind: ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"],
    assess: assessRoute,
  },
  { group: GATEWAY, kind: "ReferenceGrant", assess: exists },

  ...argoRules,
  ...batchRules,
  ...certManagerRules,
  ...clusterApiRules,
  ...crossplaneRules,
  ...databaseRules,
  ...fluxRules,
  ...knativeRules,
  ...longhornRules,
  ...openShiftRules,
  ...secretRules,
  ...serviceRules,
  ...configurationRules,
];
