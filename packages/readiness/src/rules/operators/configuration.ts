// Kinds that configure something else. Many have a status subresource, but nothing need ever fill it.
import { conditionsOf, describeCondition, failIfCondition, requireCondition } from "../../conditions.js";
import { at, listAt, stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { assessCustomResource } from "../generic.js";
import { unobserved } from "../workloads.js";

/** Finds the errors that a kind reports where the general rule does not look. */
type Problems = (object: unknown) => (Verdict | undefined)[];

/** Istio writes these only if its analyzers are turned on. */
const istioAnalysis: Problems = (object) =>
  listAt(object, "status.validationMessages")
    .filter((message) => /^error$/i.test(stringAt(message, "level") ?? ""))
    .map((message) => {
      const code = stringAt(message, "type.code") ?? stringAt(message, "code") ?? "(no code)";
      return stuck("Invalid", `Istio's analysis found the error ${code}`);
    });

const ciliumConditions: Problems = (object) => {
  const conditions = conditionsOf(object);
  const errors = ["ConflictingClusterConfig", "MissingPeerConfigs", "MissingAuthSecret"];
  return [
    failIfCondition(conditions, "Valid", "False"),
    ...errors.map((type) => failIfCondition(conditions, `cilium.io/${type}`, "True")),
  ];
};

/** Each Prometheus or Alertmanager that selects the object says whether it has accepted it. */
const prometheusBindings: Problems = (object) =>
  listAt(object, "status.bindings").map((binding) =>
    requireCondition(conditionsOf(object, binding), "Accepted", stuck),
  );

/** Not stuck: the recommender looks only once a minute, which would use up the grace period of a fixed target. */
const unsupportedTarget: Problems = (object) => [
  failIfCondition(conditionsOf(object), "ConfigUnsupported", "True", pending),
];

const operatorGroupConditions: Problems = (object) =>
  [...conditionsOf(object).values()]
    .filter(({ reason }) => reason === "MultipleOperatorGroupsFound" || reason === "ServiceAccountNotFound")
    .map((condition) => stuck(...describeCondition(condition)));

const failedImports: Problems = (stream) =>
  listAt(stream, "status.tags").map((tag) =>
    failIfCondition(conditionsOf(stream, tag), "ImportSuccess", "False"),
  );

/** There is a condition for each VMAgent, VMAlert or VMAuth that selects the object. */
function assessVictoriaMetrics(object: unknown): Verdict | undefined {
  if (at(object, "status.updateStatus") === "ignored")
    return ready("Exists", "exists, and nothing selects it");
  const conditions = conditionsOf(object);
  return worst(
    [...conditions.keys()]
      .filter((type) => type.endsWith(".victoriametrics.com/Applied"))
      .map((type) => failIfCondition(conditions, type, "False")),
  );
}

const VICTORIA_METRICS = [
  "VMAlertmanagerConfig",
  "VMAnomalyConfig",
  "VMNodeScrape",
  "VMPodScrape",
  "VMProbe",
  "VMRule",
  "VMScrapeConfig",
  "VMServiceScrape",
  "VMStaticScrape",
  "VMUser",
];

/** A group without kinds stands for all of its kinds. */
const CONFIGURATION: [group: string, kinds?: string[], problems?: Problems][] = [
  ["networking.istio.io", undefined, istioAnalysis],
  ["security.istio.io", undefined, istioAnalysis],
  ["telemetry.istio.io", undefined, istioAnalysis],
  ["extensions.istio.io", undefined, istioAnalysis],
  ["traefik.io"],
  [
    "metallb.io",
    [
      "IPAddressPool",

      "L2Advertisement",
      "BGPAdvertisement",
      "BGPPeer",
      "BFDProfile",
      "Community",
    ],
  ],
  ["cilium.io", undefined, ciliumConditions],
  ["projectcalico.org"],
  ["crd.projectcalico.org"],
  ["operator.tigera.io", ["ImageSet", "ManagementCluster"]],
  ["policy.networking.k8s.io"],
  ["projectcontour.io", ["TLSCertificateDelegation", "ContourConfiguration", "ContourDeployment"]],
  ["kyverno.io", ["CleanupPolicy", "ClusterCleanupPolicy", "GlobalContextEntry"]],
  ["policies.kyverno.io", ["DeletingPolicy", "NamespacedDeletingPolicy"]],
  ["operator.victoriametrics.com", VICTORIA_METRICS],
  ["secrets.hashicorp.com", ["VaultAuthGlobal", "CSISecrets"]],
  ["kueue.x-k8s.io", ["Cohort"]],
  ["k8s.mariadb.com", ["PointInTimeRecovery"]],
  ["clickhouse.altinity.com", ["ClickHouseInstallationTemplate"]],
  // These two do have pods, but their operator never says anything of them.
  ["redis.redis.opstreelabs.in", ["Redis", "RedisSentinel"]],
  ["actions.summerwind.dev", ["HorizontalRunnerAutoscaler"]],
  ["services.k8s.aws", ["FieldExport", "IAMRoleSelector"]],
  ["gateway.k8s.aws", ["LoadBalancerConfiguration", "TargetGroupConfiguration"]],
  ["generators.external-secrets.io"],
  ["gateway.envoyproxy.io", ["EnvoyProxy"]],
  [
    "monitoring.coreos.com",
    ["ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig", "PrometheusRule", "AlertmanagerConfig"],
    prometheusBindings,
  ],
  ["autoscaling.k8s.io", ["VerticalPodAutoscaler"], unsupportedTarget],
  [
    "argoproj.io",
    [
      "AppProject",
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
  ["operators.coreos.com", ["OperatorGroup"], operatorGroupConditions],
  ["snapshot.storage.k8s.io", ["VolumeSnapshotClass"]],
  ["secrets-store.csi.x-k8s.io", ["SecretProviderClass"]],
  ["cloud.google.com", ["BackendConfig"]],
  ["networking.gke.io", ["FrontendConfig"]],
  // Its controller reports only a success, by writing observedGeneration.
  ["elbv2.k8s.aws", ["TargetGroupBinding"], (binding) => [unobserved(binding)]],
  ["externaldns.k8s.io", ["DNSEndpoint"]],
  ["configuration.konghq.com", ["KongPlugin", "KongClusterPlugin", "KongIngress"]],
  ["getambassador.io", ["Host", "Mapping", "TCPMapping", "Listener"]],
  ["longhorn.io", ["RecurringJob"]],
  ["opentelemetry.io", ["Instrumentation"]],
  ["image.openshift.io", ["ImageStream"], failedImports],
  ["build.openshift.io", ["BuildConfig"]],
];

export const configurationRules: Rule[] = [
  { group: "operator.victoriametrics.com", kind: VICTORIA_METRICS, assess: assessVictoriaMetrics },
  ...CONFIGURATION.map(
    ([group, kind, problems]): Rule => ({
      group,
      kind,
      assess: (object) => worst([assessCustomResource(object, false), ...(problems?.(object) ?? [])]),
    }),
  ),
];
