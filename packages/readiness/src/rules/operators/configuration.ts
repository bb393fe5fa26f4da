import type { Rule } from "../../rule.js";
import { assessCustomResource } from "../generic.js";

/** Kinds that configure something else. Many have a status subresource, but nothing need ever fill it. */
const CONFIGURATION: [group: string, kinds?: string[]][] = [
  ["networking.istio.io"],
  ["security.istio.io"],
  ["telemetry.istio.io"],
  ["extensions.istio.io"],
  ["traefik.io"],
  ["metallb.io"],
  ["cilium.io"],
  ["generators.external-secrets.io"],
  ["gateway.envoyproxy.io", ["EnvoyProxy"]],
  [
    "monitoring.coreos.com",
    ["ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig", "PrometheusRule", "AlertmanagerConfig"],
  ],
  ["autoscaling.k8s.io", ["VerticalPodAutoscaler"]],
  [
    "argoproj.io",
    [
      "AppProject",
      "CronWorkflow",
      "WorkflowTemplate",
      "ClusterWorkflowTemplate",
      "AnalysisTemplate",
      "ClusterAnalysisTemplate",
    ],
  ],
  ["tekton.dev", ["Task", "ClusterTask", "Pipeline", "StepAction"]],
  [
    "triggers.tekton.dev",
    [
      "Trigger",
      "TriggerBinding",
      "ClusterTriggerBinding",
      "TriggerTemplate",
      "Interceptor",
      "ClusterInterceptor",
    ],
  ],
  ["flagger.app", ["MetricTemplate", "AlertProvider"]],
  ["keda.sh", ["TriggerAuthentication", "ClusterTriggerAuthentication"]],
  ["kafka.strimzi.io", ["KafkaNodePool"]],
  ["postgresql.cnpg.io", ["ScheduledBackup", "ImageCatalog", "ClusterImageCatalog"]],
  ["operators.coreos.com", ["OperatorGroup"]],
  ["snapshot.storage.k8s.io", ["VolumeSnapshotClass"]],
  ["secrets-store.csi.x-k8s.io", ["SecretProviderClass"]],
  ["cloud.google.com", ["BackendConfig"]],
  ["networking.gke.io", ["FrontendConfig"]],
  ["elbv2.k8s.aws", ["TargetGroupBinding"]],
  ["externaldns.k8s.io", ["DNSEndpoint"]],
  ["configuration.konghq.com", ["KongPlugin", "KongClusterPlugin"]],
  ["getambassador.io", ["Mapping", "TCPMapping", "Listener"]],
  ["longhorn.io", ["RecurringJob"]],
  ["opentelemetry.io", ["Instrumentation"]],
  ["image.openshift.io", ["ImageStream"]],
  ["build.openshift.io", ["BuildConfig"]],
];

export const configurationRules = CONFIGURATION.map(
  ([group, kind]): Rule => ({ group, kind, assess: (object) => assessCustomResource(object, false) }),
);
