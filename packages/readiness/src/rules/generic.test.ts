import { describe, expect, test } from "vitest";
import { type Case, conditions, kindOf, type Sample, verdicts } from "../../test/cases.js";
import { assess, compileCheck } from "../index.js";

const widget = kindOf("example.com/v1", "Widget");
const saying = (...entries: string[]) => widget(conditions(...entries));

describe("conditions", () => {
  const history = [
    { type: "Ready", status: "False", lastTransitionTime: "2026-01-02T00:00:00Z" },
    { type: "Ready", status: "True", lastTransitionTime: "2026-01-01T00:00:00Z" },
  ];
  verdicts([
    ["with no status", widget(), "pending", "not reported"],
    ["with an empty status", widget({ conditions: [] }), "pending", "not reported"],
    ["that has only been seen", widget({ observedGeneration: 2 }), "pending", "give a check or a rule"],
    ["Ready", saying("Ready=True"), "ready"],
    ["Ready as a boolean", widget({ conditions: [{ type: "Ready", status: true }] }), "ready"],
    ["Ready in a map", widget({ conditions: { Ready: { status: "True" } } }), "ready"],
    ["Ready only in its history", widget({ conditions: history }), "pending"],
    ["Ready for an older generation", saying("Ready=True @1"), "pending", "older generation"],
    ["Ready, untracked", saying("Ready=True @0"), "ready"],
    [
      "Ready in an older status",
      widget({ observedGeneration: 1, ...conditions("Ready=True @2") }),
      "pending",
    ],
    [
      "whose older generation is a string",
      widget({ observedGeneration: "1", ...conditions("Ready=True") }),
      "pending",
    ],
    [
      "not Ready yet",
      saying("Ready=False Creating: making disks"),
      "pending",
      "Ready is False: making disks",
    ],
    ["not Ready for an error", saying("Ready=False ReconcileError"), "stuck"],
    ["Ready Unknown", saying("Ready=Unknown"), "pending"],
    ["Ready but Reconciling", saying("Ready=True", "Reconciling=True"), "pending"],
    ["Ready but Degraded", saying("Ready=True", "Degraded=True"), "stuck"],
    ["Ready, and Degraded long ago", saying("Ready=True @2", "Degraded=True @1"), "ready"],
    ["Ready, with a backup that failed", saying("Ready=True", "LastBackupFailed=True"), "ready"],
    ["Stalled", saying("Ready=False", "Stalled=True"), "failed"],
    ["Stalled for an older generation", saying("Stalled=True @1"), "pending"],
    ["Available and at rest", saying("Available=True", "Progressing=False", "Degraded=False"), "ready"],
    ["Available but Progressing", saying("Available=True", "Progressing=True ReplicaSetUpdated"), "pending"],
    [
      "Progressing as a finished Deployment is",
      saying("Available=True", "Progressing=True NewReplicaSetAvailable"),
      "ready",
    ],
    ["past its deadline", saying("Available=True", "Progressing=False ProgressDeadlineExceeded"), "stuck"],
    ["merely not Degraded", saying("Degraded=False"), "pending"],
    ["with one part ready", saying("StorageReady=True"), "pending", "its conditions are StorageReady"],
    ["Available, with a part that is not ready", saying("Available=True", "StorageReady=False"), "pending"],
    ["ready by its own name", saying("WidgetReady=True"), "ready"],
  ]);
});

describe("phases, flags and counters", () => {
  const backup = kindOf("example.com/v1", "Backup");
  const counted = (status: object, spec = {}) => widget(status, { replicas: 3, ...spec });
  verdicts([
    ["Running", widget({ phase: "Running" }), "ready", "phase is Running"],
    ["ACTIVE", widget({ state: "ACTIVE" }), "ready"],
    ["whose whole status is a word", widget("Healthy"), "ready"],
    ["Not Ready", widget({ phase: "Not Ready" }), "pending"],
    ["Inactive", widget({ state: "Inactive" }), "pending"],
    ["Unhealthy", widget({ health: "Unhealthy" }), "stuck"],
    [
      "Failed, which an operator may retry",
      widget({ phase: "Failed", message: "no disk" }),
      "stuck",
      "no disk",
    ],
    ["Running but not Ready", widget({ phase: "Running", ...conditions("Ready=False") }), "pending"],
    ["Ready but Upgrading", widget({ phase: "Upgrading", ...conditions("Ready=True") }), "pending"],
    ["Ready in an unknown phase", widget({ phase: "Cruising", ...conditions("Ready=True") }), "ready"],
    [
      "only Accepted in an unknown phase",
      widget({ phase: "Warming", ...conditions("Accepted=True") }),
      "pending",
    ],
    ["Running", backup({ phase: "Running" }), "pending"],
    ["Completed", backup({ phase: "Completed" }), "ready"],
    ["PartiallyFailed", backup({ phase: "PartiallyFailed" }), "failed"],
    ["only Accepted", backup(conditions("Accepted=True")), "pending"],
    ["Active", backup(conditions("Active=True")), "pending"],
    ["Ready and still Running", backup(conditions("Ready=True", "Running=True")), "pending"],
    ["Running to no end", backup(conditions("Successful=True", "Running=True Successful")), "ready"],
    ["Completed with no errors", backup(conditions("Completed=True NoErrors")), "ready"],
    ["flagged ready", widget({ ready: true }), "ready"],
    ["flagged 2/3", widget({ ready: "2/3" }), "pending"],
    ["flagged 0/0", widget({ ready: "0/0" }), "pending"],
    ["Running with an error", widget({ phase: "Running", error: "no quorum" }), "stuck", "no quorum"],
    ["with all replicas", counted({ readyReplicas: 3 }), "ready"],
    ["Running with too few", counted({ phase: "Running", readyReplicas: 2 }), "pending", "2 of 3"],
    ["half updated", counted({ readyReplicas: 3, updatedReplicas: 1 }), "pending"],
    ["in a surge", counted({ replicas: 4, readyReplicas: 3, updatedReplicas: 3 }), "pending"],
    [
      "partitioned",
      counted({ readyReplicas: 3, updatedReplicas: 1 }, { updateStrategy: { partition: 2 } }),
      "ready",
    ],
    ["with the zeros that it starts with", widget({ replicas: 0, readyReplicas: 0 }), "pending"],
  ]);
});

describe("compound names", () => {
  const holding = (types: string) => types.split(" ").map((type) => saying(`${type}=True`));
  const inPhase = (phases: string) => phases.split(" ").map((phase) => widget({ phase }));
  const all = (objects: Sample[], status: Case[2]) =>
    objects.map((object): Case => [JSON.stringify(object.status), object, status]);
  verdicts([
    ...all(
      holding(
        "ResourcesApplied AppliedManifests SecretSynced DNSSynced PodsRunning acme.io/ConfigApplied Running",
      ),
      "ready",
    ),
    ...all(
      inPhase("ClusterRunning config_applied SyncedSuccessfully RunningHealthy CLUSTER-RUNNING"),
      "ready",
    ),
    ...all(
      holding(
        "NotSynced Unsynced PartiallyApplied LastApplied FinalizerApplied CRDsApplied CacheSynced BackupRunning RunningTests ApiAvailable",
      ),
      "pending",
    ),
    ...all(
      inPhase(
        "NotRunning OutOfSync UpgradeRunning RunningMigrations InitRunning ToBeApplied StorageAvailable",
      ),
      "pending",
    ),
    ...all(
      [
        saying("ApiAvailable=True", "DatabaseHealthy=True"),
        saying(
          "ApiAvailable=True",
          "WorkerAvailable=True",
          "Degraded=False",
          "Paused=False",
          "UpgradeAvailable=False",
        ),
        saying("PodsRunning=True", "BackupRunning=False"),
        kindOf("example.com/v1", "ImagePolicy")(conditions("ImageSynced=True")),
        widget({ phase: "ClusterRunning", ...conditions("Accepted=True") }),
      ],
      "ready",
    ),
    ...all(
      [
        saying("ResourcesApplied=False"),
        saying("ResourcesApplied=True @1"),
        saying("Running=True Running"),
        saying("Accepted=True", "PodsRunning=False"),
        saying("ConfigApplied=True", "DeploymentCreated=False"),
        saying("ConfigApplied=True", "Paused=True"),
        saying("PodsRunning=True", "UpgradeRunning=True"),
        saying("ApiAvailable=True", "UpdateAvailable=True"),
        saying("ApiAvailable=True", "CredentialsAvailable=True"),
        saying("ApiAvailable=True", "CacheHealthy=True", "WorkerAvailable=Unknown"),
        widget({ phase: "Warming", ...conditions("ConfigApplied=True") }),
        widget(conditions("ConfigApplied=True"), { replicas: 3 }),
        kindOf("example.com/v1", "Backup")(conditions("PodRunning=True")),
      ],
      "pending",
    ),
    ["that failed to apply", saying("ResourcesApplied=False ApplyFailed"), "stuck"],
  ]);
});

describe("a nested status", () => {
  const [up, down] = [{ phase: "Running" }, { phase: "Pending" }];
  verdicts([
    [
      "accepted in each namespace",
      widget({ statuses: { a: { state: "Accepted" }, b: { state: "Accepted" } } }),
      "ready",
    ],
    [
      "rejected in one",
      widget({ statuses: { a: { state: "Accepted" }, b: { state: "Rejected" } } }),
      "stuck",
      "statuses.b",
    ],
    ["under its own namespace", widget({ shop: conditions("Ready=True") }), "ready"],
    ["with components as words", widget({ components: { api: "Healthy", db: "Running" } }), "ready"],
    ["with components in a list", widget({ components: [{ name: "api", ready: true }] }), "ready"],
    [
      "with a component behind",
      widget({ components: [{ name: "api", ...down }] }),
      "pending",
      "components.api",
    ],
    ["with a component unread", widget({ components: { api: up, db: { phase: "Warming" } } }), "pending"],
    [
      "with a component missing",
      widget({ components: { api: up } }, { components: { api: {}, db: {} } }),
      "pending",
      "1 of 2",
    ],
    ["with a member missing", widget({ members: [up, up] }, { replicas: 3 }), "pending", "2 of 3"],
    ["with no components", widget({ components: {} }), "pending"],
    ["with a stale component", widget({ components: { api: { ...up, observedGeneration: 1 } } }), "pending"],
    [
      "with two parts up",
      widget({ server: up, worker: { replicas: 2, readyReplicas: 2 }, secret: { name: "a" } }),
      "ready",
    ],
    ["with one of two parts up", widget({ server: up, worker: down }), "pending"],
    ["with only one part", widget({ storage: up }), "pending"],
    [
      "with only finished operations",
      widget({ lastBackup: { phase: "Completed" }, upgrade: { phase: "Done" } }),
      "pending",
    ],
    ["in an unknown phase", widget({ phase: "Warming", components: { api: up } }), "pending"],
    [
      "with a condition in doubt",
      widget({ components: { api: up }, ...conditions("Bootstrapped=False") }),
      "pending",
    ],
  ]);
});

test.for([
  { phase: 'Cruising "fast"' },
  conditions("Armed=True", "Loaded=True", "Jammed=False"),
  conditions("Jammed=False"),
  { observedGeneration: 2, "acme.io/url": "x" },
  { observedGeneration: 2 },
])("the check that is suggested for the status %j accepts it", async (status) => {
  const { reason, message } = assess(widget(status));
  expect(reason).toBe("UnknownStatus");
  const check = await compileCheck(JSON.parse(message.replace(/.*until: /, "")));
  expect([check.assess(widget(status)).status, check.assess(widget()).status]).toEqual(["ready", "pending"]);
});

describe("popular kinds that have no rule of their own", () => {
  /** The status of one that works, and of one that does not. */
  const kinds: [type: string, works: object, other: object, verdict: "pending" | "stuck" | "failed"][] = [
    [
      "monitoring.coreos.com/v1 Prometheus",
      conditions("Available=True @2", "Reconciled=True @2"),
      conditions("Available=Degraded SomePodsNotReady @2", "Reconciled=True @2"),
      "pending",
    ],
    [
      "keda.sh/v1alpha1 ScaledObject",
      conditions("Ready=True", "Active=False", "Fallback=False", "Paused=Unknown"),
      conditions("Ready=True", "Fallback=True"),
      "stuck",
    ],
    [
      "kafka.strimzi.io/v1beta2 Kafka",
      conditions("Warning=True", "Ready=True"),
      conditions("NotReady=True Creating"),
      "pending",
    ],
    [
      "kafka.strimzi.io/v1beta2 KafkaTopic",
      conditions("Ready=True"),
      conditions("NotReady=True InvalidResourceException"),
      "stuck",
    ],
    [
      "external-secrets.io/v1 ExternalSecret",
      conditions("Ready=True SecretSynced"),
      conditions("Ready=False SecretSyncedError"),
      "stuck",
    ],
    [
      "bitnami.com/v1alpha1 SealedSecret",
      conditions("Synced=True"),
      conditions("Synced=False: no key could decrypt"),
      "pending",
    ],
    [
      "s3.services.k8s.aws/v1alpha1 Bucket",
      conditions("ACK.ResourceSynced=True"),
      conditions("ACK.Terminal=True"),
      "failed",
    ],
    [
      "sql.cnrm.cloud.google.com/v1beta1 SQLInstance",
      conditions("Ready=True UpToDate"),
      conditions("Ready=False UpdateFailed"),
      "stuck",
    ],
    [
      "argoproj.io/v1alpha1 ApplicationSet",
      conditions("ErrorOccurred=False", "ResourcesUpToDate=True"),
      conditions("ResourcesUpToDate=True", "RolloutProgressing=True"),
      "pending",
    ],
    [
      "argoproj.io/v1alpha1 EventBus",
      conditions("Configured=True", "Deployed=True"),
      conditions("Configured=True", "Deployed=Unknown"),
      "pending",
    ],
    [
      "k8s.keycloak.org/v2alpha1 Keycloak",
      conditions("Ready=True", "HasErrors=False"),
      conditions("Ready=True", "RollingUpdate=True"),
      "pending",
    ],
    [
      "k8s.mariadb.com/v1alpha1 MariaDB",
      conditions("Ready=True", "Updated=True"),
      conditions("Ready=True", "Updated=False PendingUpdate"),
      "pending",
    ],
    [
      "mongodbcommunity.mongodb.com/v1 MongoDBCommunity",
      { phase: "Running" },
      { phase: "Pending" },
      "pending",
    ],
    [
      "clickhouse.altinity.com/v1 ClickHouseInstallation",
      { status: "Completed" },
      { status: "InProgress" },
      "pending",
    ],
    [
      "minio.min.io/v2 Tenant",
      { currentState: "Initialized", healthStatus: "green" },
      { currentState: "Updating MinIO Version", healthStatus: "green" },
      "pending",
    ],
    ["postgresql.cnpg.io/v1 Database", { applied: true }, { applied: false }, "pending"],
    [
      "serving.kserve.io/v1beta1 InferenceService",
      conditions("PredictorReady=True", "Ready=True", "Stopped=False"),
      conditions("IngressReady=True", "Ready=Unknown"),
      "pending",
    ],
    [
      "sparkoperator.k8s.io/v1beta2 SparkApplication",
      { applicationState: { state: "COMPLETED" } },
      { applicationState: { state: "SUBMISSION_FAILED" } },
      "stuck",
    ],
    [
      "k8up.io/v1 Backup",
      conditions("Progressing=False Finished", "Completed=True Succeeded"),
      conditions("Progressing=False Finished", "Completed=True Failed"),
      "failed",
    ],
    [
      "k8up.io/v1 Prune",
      conditions("Completed=True Succeeded"),
      conditions("Ready=True", "Completed=True Failed"),
      "stuck",
    ],
    [
      "kubeflow.org/v1 PyTorchJob",
      conditions("Created=True", "Running=False", "Succeeded=True"),
      conditions("Created=True", "Failed=True"),
      "failed",
    ],
    ["ray.io/v1 RayJob", { jobStatus: "SUCCEEDED" }, { jobStatus: "RUNNING" }, "pending"],
    [
      "kueue.x-k8s.io/v1beta1 ClusterQueue",
      conditions("Active=True Ready"),
      conditions("Active=False FlavorNotFound"),
      "pending",
    ],
    [
      "kubevirt.io/v1 VirtualMachine",
      { ready: true, ...conditions("Ready=True", "LiveMigratable=False") },
      conditions("Ready=False GuestNotRunning"),
      "pending",
    ],
    [
      "snapshot.storage.k8s.io/v1 VolumeSnapshot",
      { readyToUse: true },
      { readyToUse: false, error: { message: "no class" } },
      "stuck",
    ],
    ["velero.io/v1 Schedule", { phase: "Enabled" }, { phase: "FailedValidation" }, "stuck"],
    ["projectcontour.io/v1 HTTPProxy", { currentStatus: "valid" }, { currentStatus: "invalid" }, "stuck"],
    [
      "networking.gke.io/v1 ManagedCertificate",
      { certificateStatus: "Active" },
      { certificateStatus: "Provisioning" },
      "pending",
    ],
    [
      "operator.victoriametrics.com/v1beta1 VMAgent",
      { updateStatus: "operational" },
      { updateStatus: "expanding" },
      "pending",
    ],
    [
      "grafana.integreatly.org/v1beta1 GrafanaDashboard",
      conditions("DashboardSynchronized=True"),
      conditions("DashboardSynchronized=False ApplyFailed"),
      "stuck",
    ],
    [
      "packaging.carvel.dev/v1alpha1 PackageInstall",
      conditions("ReconcileSucceeded=True"),
      conditions("ReconcileFailed=True"),
      "stuck",
    ],
    [
      "operators.coreos.com/v1alpha1 CatalogSource",
      { connectionState: { lastObservedState: "READY" } },
      { connectionState: { lastObservedState: "CONNECTING" } },
      "pending",
    ],
    [
      "config.openshift.io/v1 ClusterVersion",
      conditions("Available=True", "Failing=False"),
      conditions("Available=True", "Failing=True"),
      "stuck",
    ],
    [
      "machineconfiguration.openshift.io/v1 MachineConfigPool",
      conditions("Updated=True", "Updating=False"),
      conditions("Updated=False", "NodeDegraded=True"),
      "stuck",
    ],
    [
      "database.example.com/v1 XPostgres",
      conditions("Synced=True ReconcileSuccess", "Ready=True"),
      conditions("Synced=True ReconcileSuccess"),
      "pending",
    ],
  ];
  for (const [type, works, other, verdict] of kinds) {
    const make = kindOf(...(type.split(" ") as [string, string]));
    verdicts([
      ["that works", make(works), "ready"],
      ["that does not", make(other), verdict],
    ]);
  }
});
