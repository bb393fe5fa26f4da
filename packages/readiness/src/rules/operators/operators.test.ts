import { describe, expect, test } from "vitest";
import { conditions, kindOf, verdicts, writtenAt } from "../../../test/cases.js";
import { assess } from "../../index.js";

const seen = { observedGeneration: 2 };

describe("Argo", () => {
  const rollout = kindOf("argoproj.io/v1alpha1", "Rollout", { replicas: 2 });
  const inPhase = (phase?: string, more: object = {}) => ({ observedGeneration: "2", phase, ...more });
  const referring = (observed: string) =>
    rollout(
      inPhase("Healthy", { workloadObservedGeneration: observed }),
      { workloadRef: { name: "web" } },
      { annotations: { "rollout.argoproj.io/workload-generation": "5" } },
    );
  const counters = {
    observedGeneration: "7d4b9c",
    updatedReplicas: 2,
    availableReplicas: 2,
    currentPodHash: "b",
  };
  const workflow = kindOf("argoproj.io/v1alpha1", "Workflow");
  const source = { repoURL: "https://example.com/shop.git", targetRevision: "v2" };
  const application = kindOf("argoproj.io/v1alpha1", "Application", { source });
  const state = (health: string, status: string, more: object = {}) => ({
    health: { status: health },
    sync: { status, comparedTo: { source } },
    ...more,
  });
  verdicts([
    ["whose generation is a string", rollout(inPhase("Healthy")), "ready"],
    ["of an older generation", rollout(inPhase("Healthy", { observedGeneration: "1" })), "pending"],
    ["with no status", rollout(), "pending"],
    ["paused at a step", rollout(inPhase("Paused", conditions("Available=True"))), "pending"],
    [
      "aborted",
      rollout(inPhase("Degraded", { message: "RolloutAborted: analysis" })),
      "failed",
      "RolloutAborted",
    ],
    ["that lacks its Service", rollout(inPhase("Degraded", conditions("InvalidSpec=True"))), "stuck"],
    ["just promoted", rollout(inPhase("Healthy", { controllerPause: true })), "pending"],
    ["that has seen its workload", referring("5"), "ready"],
    ["whose workload has changed", referring("4"), "pending"],
    ["from before phases, promoted", rollout({ ...counters, stableRS: "b" }), "ready"],
    ["from before phases, not promoted", rollout({ ...counters, stableRS: "a" }), "pending"],
    ["that runs", workflow({ phase: "Running" }), "pending"],
    ["that has succeeded", workflow({ phase: "Succeeded" }), "ready"],
    ["in error", workflow({ phase: "Error" }), "failed"],
    [
      "that is inconclusive",
      kindOf("argoproj.io/v1alpha1", "AnalysisRun")({ phase: "Inconclusive" }),
      "stuck",
    ],
    ["healthy and synced", application(state("Healthy", "Synced")), "ready"],
    [
      "synced to its former revision",
      application(state("Healthy", "Synced"), { source: { ...source, targetRevision: "v3" } }),
      "pending",
    ],
    [
      "synced to its former values",
      application(state("Healthy", "Synced"), { source: { ...source, helm: { valuesObject: { size: 2 } } } }),
      "pending",
    ],
    [
      "synced to its former path",
      application(state("Healthy", "Synced"), { source: { ...source, path: "next" } }),
      "pending",
    ],
    [
      "whose empty settings the status leaves out",
      application(state("Healthy", "Synced"), { source: { ...source, directory: { recurse: false } } }),
      "ready",
    ],
    [
      "whose source is hydrated",
      application(state("Healthy", "Synced"), { source: undefined, sourceHydrator: {} }),
      "ready",
    ],
    ["healthy but out of sync", application(state("Healthy", "OutOfSync")), "pending"],
    [
      "whose hooks still run",
      application(state("Healthy", "Synced", { operationState: { phase: "Running" } })),
      "pending",
    ],
    [
      "whose sync failed",
      application(state("Missing", "OutOfSync", { operationState: { phase: "Failed" } })),
      "stuck",
    ],
    ["degraded", application(state("Degraded", "Synced")), "stuck"],
    [
      "that cannot compare",
      application({ conditions: [{ type: "ComparisonError", message: "no repo" }] }),
      "stuck",
      "no repo",
    ],
  ]);
});

describe("cert-manager", () => {
  const certificate = kindOf("cert-manager.io/v1", "Certificate");
  const request = kindOf("cert-manager.io/v1", "CertificateRequest");
  const order = kindOf("acme.cert-manager.io/v1", "Order");
  verdicts([
    ["issued", certificate(conditions("Ready=True @2")), "ready"],
    ["issued for an older spec", certificate(conditions("Ready=True @1")), "pending"],
    ["being issued again", certificate(conditions("Ready=True", "Issuing=True")), "pending"],
    [
      "between failed attempts",
      certificate(conditions("Ready=False DoesNotExist", "Issuing=False Failed")),
      "stuck",
    ],
    ["approved", request(conditions("Approved=True", "Ready=False Pending")), "pending"],
    ["denied", request(conditions("Denied=True")), "failed"],
    ["failed", request(conditions("Ready=False Failed")), "failed"],
    [
      "with no key",
      kindOf("cert-manager.io/v1", "ClusterIssuer")(conditions("Ready=False ErrGetKeyPair")),
      "stuck",
    ],
    ["ready, in ACME's sense", order({ state: "ready" }), "pending"],
    ["valid", order({ state: "valid" }), "ready"],
    ["expired", order({ state: "expired" }), "failed"],
  ]);
});

describe("Flux", () => {
  const kustomization = kindOf("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
  const attempt = (...entries: string[]) =>
    kustomization({ observedGeneration: 1, ...conditions(...entries) });
  const canary = kindOf("flagger.app/v1beta1", "Canary");
  verdicts([
    ["as the API server defaults it", kustomization({ observedGeneration: -1 }), "pending"],
    ["applied", kustomization({ ...seen, ...conditions("Ready=True @2") }), "ready"],
    ["applied for an older spec", attempt("Ready=True @1"), "pending"],
    ["that failed for an older spec", attempt("Ready=False BuildFailed @1"), "pending"],
    [
      "that fails, and so keeps its old generation",
      attempt("Ready=False BuildFailed @2: bad patch", "Reconciling=True @2"),
      "stuck",
      "bad patch",
    ],
    [
      "that waits for its source",
      attempt("Ready=False ArtifactFailed @2: Source artifact not found, retrying in 30s"),
      "pending",
    ],
    ["whose source does not exist", attempt("Ready=False ArtifactFailed @2: Source 'a' not found"), "stuck"],
    ["that waits for another", attempt("Ready=False DependencyNotReady @2"), "pending"],
    ["suspended", kustomization({}, { suspend: true }), "pending", "suspended"],
    [
      "out of retries",
      kindOf(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
      )(conditions("Ready=False", "Stalled=True RetriesExceeded")),
      "failed",
    ],
    ["of type oci", kindOf("source.toolkit.fluxcd.io/v1", "HelmRepository")({}, { type: "oci" }), "ready"],
    ["with an index to fetch", kindOf("source.toolkit.fluxcd.io/v1", "HelmRepository")({}), "pending"],
    ["that exists", kindOf("notification.toolkit.fluxcd.io/v1beta3", "Alert")(), "ready"],
    ["initialized", canary({ phase: "Initialized" }), "ready"],
    ["promoting", canary({ phase: "Promoting" }), "pending"],
    ["rolled back", canary({ phase: "Failed" }), "failed"],
  ]);
});

describe("Crossplane", () => {
  const bucket = kindOf("s3.aws.upbound.io/v1beta1", "Bucket", { forProvider: {} });
  const ops = (kind: string, ...entries: string[]) =>
    kindOf("ops.crossplane.io/v1alpha1", kind)(conditions(...entries));
  const revision = kindOf("pkg.crossplane.io/v1", "ProviderRevision");
  const provider = kindOf("pkg.crossplane.io/v1", "Provider");
  const definition = kindOf("apiextensions.crossplane.io/v1", "CompositeResourceDefinition");
  verdicts([
    ["ready and synced", bucket(conditions("Ready=True", "Synced=True")), "ready"],
    ["only synced", bucket(conditions("Synced=True")), "pending"],
    ["whose update is refused", bucket(conditions("Ready=True", "Synced=False ReconcileError")), "stuck"],
    [
      "that waits for another",
      bucket(conditions("Synced=False ReconcileError: cannot resolve references: empty")),
      "pending",
    ],
    [
      "whose last operation failed",
      bucket(conditions("Ready=True", "Synced=True", "LastAsyncOperation=False")),
      "stuck",
    ],
    ["complete", ops("Operation", "Synced=True ReconcileSuccess", "Succeeded=True"), "ready"],
    ["running", ops("Operation", "Succeeded=Unknown"), "pending"],
    ["between attempts", ops("Operation", "Synced=False ReconcileError", "Succeeded=Unknown"), "stuck"],
    ["out of attempts", ops("Operation", "Synced=True ReconcileSuccess", "Succeeded=False"), "failed"],
    ["scheduling", ops("CronOperation", "Synced=True ReconcileSuccess", "Scheduling=True"), "ready"],
    ["paused", ops("CronOperation", "Synced=False ReconcilePaused", "Scheduling=False"), "pending"],
    ["watching", ops("WatchOperation", "Synced=True ReconcileSuccess", "Watching=True"), "ready"],
    ["inactive", revision(undefined, { desiredState: "Inactive" }), "ready"],
    ["with no runtime yet", revision(conditions("RevisionHealthy=True")), "pending"],
    ["healthy", revision(conditions("RevisionHealthy=True", "RuntimeHealthy=True")), "ready"],
    [
      "inactive",
      kindOf("apiextensions.crossplane.io/v1alpha1", "ManagedResourceDefinition")(
        conditions("Established=False"),
        { state: "Inactive" },
      ),
      "ready",
    ],
    ["only installed", provider(conditions("Installed=True")), "pending"],
    ["healthy", provider(conditions("Installed=True", "Healthy=True")), "ready"],
    ["established", definition(conditions("Established=True")), "ready"],
    [
      "whose claim is not offered yet",
      definition(conditions("Established=True"), { claimNames: {} }),
      "pending",
    ],
    ["that exists", kindOf("apiextensions.crossplane.io/v1", "Composition")(), "ready"],
    ["in use", kindOf("aws.upbound.io/v1beta1", "ProviderConfig")({ users: 3 }), "ready"],
  ]);
});

describe("Cluster API", () => {
  const cluster = kindOf("cluster.x-k8s.io/v1beta1", "Cluster");
  const machine = kindOf("cluster.x-k8s.io/v1beta1", "Machine");
  const beta1 = kindOf("cluster.x-k8s.io/v1beta1", "MachineDeployment", { replicas: 2 });
  const beta2 = kindOf("cluster.x-k8s.io/v1beta2", "MachineDeployment", { replicas: 2 });
  const two = { ...seen, phase: "Running", replicas: 2, readyReplicas: 2 };
  const available = (...more: string[]) =>
    kindOf(
      "cluster.x-k8s.io/v1beta2",
      "Cluster",
    )({ phase: "Provisioned", ...conditions("Available=True", "Paused=False", ...more) });
  verdicts([
    [
      "provisioned, with no control plane",
      cluster({ phase: "Provisioned", ...conditions("Ready=False") }),
      "pending",
    ],
    ["provisioned and ready", cluster({ phase: "Provisioned", ...conditions("Ready=True") }), "ready"],
    ["beyond repair", cluster({ failureReason: "InvalidConfiguration" }), "failed"],
    ["available", available("RollingOut=False"), "ready"],
    ["rolling out", available("RollingOut=True"), "pending"],
    ["that is no node yet", machine({ phase: "Provisioned", ...conditions("Ready=True") }), "pending"],
    ["running", machine({ phase: "Running", ...conditions("Ready=True") }), "ready"],
    ["updated", beta1({ ...two, updatedReplicas: 2 }), "ready"],
    ["with only old machines", beta1(two), "pending", "0 of 2 machines updated"],
    ["with an old machine left", beta1({ ...two, updatedReplicas: 2, replicas: 3 }), "pending"],
    ["up to date", beta2({ ...two, upToDateReplicas: 2 }), "ready"],
    [
      "with old machines",
      kindOf("cluster.x-k8s.io/v1beta2", "MachineSet", { replicas: 2 })({ ...two, upToDateReplicas: 0 }),
      "ready",
    ],
    [
      "applied",
      kindOf("addons.cluster.x-k8s.io/v1beta2", "ClusterResourceSet")(conditions("ResourcesApplied=True")),
      "ready",
    ],
    [
      "provisioned",
      kindOf(
        "infrastructure.cluster.x-k8s.io/v1beta2",
        "AcmeCluster",
      )({ initialization: { provisioned: true } }),
      "ready",
    ],
    [
      "discovered",
      kindOf("runtime.cluster.x-k8s.io/v1beta2", "ExtensionConfig")(conditions("Discovered=True")),
      "ready",
    ],
    ["half up to date", beta2({ ...two, upToDateReplicas: 1 }), "pending"],
    ["in full", kindOf("cluster.x-k8s.io/v1beta1", "MachineSet", { replicas: 2 })(two), "ready"],
    ["that exists", kindOf("infrastructure.cluster.x-k8s.io/v1beta2", "AWSMachineTemplate")(), "ready"],
    [
      "not ready yet",
      kindOf("infrastructure.cluster.x-k8s.io/v1beta2", "AWSCluster")({ ready: false }),
      "pending",
    ],
  ]);
});

describe("Knative and Tekton", () => {
  const service = kindOf("serving.knative.dev/v1", "Service");
  const run = kindOf("tekton.dev/v1", "PipelineRun");
  verdicts([
    ["that is not taken for the core kind", service(), "pending"],
    ["ready", service({ ...seen, ...conditions("Ready=True") }), "ready"],
    ["at work", service({ ...seen, ...conditions("Ready=Unknown") }), "pending"],
    ["with no revision", service({ ...seen, ...conditions("Ready=False RevisionMissing") }), "stuck"],
    [
      "scaled to zero",
      kindOf("serving.knative.dev/v1", "Revision")({ ...seen, ...conditions("Ready=True", "Active=False") }),
      "ready",
    ],
    [
      "whose Deployments start",
      kindOf(
        "operator.knative.dev/v1beta1",
        "KnativeServing",
      )({ ...seen, ...conditions("Ready=False NotReady") }),
      "pending",
    ],
    [
      "whose components start",
      kindOf("operator.tekton.dev/v1alpha1", "TektonConfig")(conditions("Ready=False Error")),
      "pending",
    ],
    ["that exists", kindOf("triggers.tekton.dev/v1beta1", "TriggerBinding")(), "ready"],
    ["not reported on", kindOf("triggers.tekton.dev/v1beta1", "EventListener")(), "pending"],
    ["that runs", run(conditions("Succeeded=Unknown Running")), "pending"],
    ["that has succeeded", run(conditions("Succeeded=True")), "ready"],
    ["that has failed", run(conditions("Succeeded=False")), "failed"],
  ]);
});

describe("OpenShift", () => {
  const operator = (...entries: string[]) =>
    kindOf("config.openshift.io/v1", "ClusterOperator")(conditions("Available=True", ...entries));
  const route = (admitted: string) =>
    kindOf("route.openshift.io/v1", "Route")({ ingress: [conditions(admitted)] });
  const subscription = kindOf("operators.coreos.com/v1alpha1", "Subscription");
  const unapproved = { state: "UpgradePending", ...conditions("InstallPlanPending=True RequiresApproval") };
  verdicts([
    ["at rest", operator("Progressing=False", "Degraded=False"), "ready"],
    ["only available", operator(), "pending"],
    ["progressing", operator("Progressing=True", "Degraded=False"), "pending"],
    ["degraded", operator("Progressing=False", "Degraded=True"), "stuck"],
    ["admitted", route("Admitted=True"), "ready"],
    ["whose host is taken", route("Admitted=False HostAlreadyClaimed"), "stuck"],
    ["installed", subscription({ state: "AtLatestKnown", installedCSV: "web.v1" }), "ready"],
    [
      "behind its channel",
      subscription({ state: "AtLatestKnown", installedCSV: "web.v1", currentCSV: "web.v2" }),
      "pending",
    ],
    ["cancelled", kindOf("build.openshift.io/v1", "Build")({ phase: "Cancelled" }), "failed"],
    ["upgrading", subscription({ state: "UpgradePending", installedCSV: "web.v1" }), "pending"],
    ["pinned to its version", subscription({ ...unapproved, installedCSV: "web.v1" }), "ready"],
    ["whose first version is not approved", subscription(unapproved), "pending"],
    ["unresolvable", subscription(conditions("ResolutionFailed=True")), "stuck"],
  ]);
});

describe("other operators", () => {
  const flink = kindOf("flink.apache.org/v1beta1", "FlinkDeployment");
  const collector = kindOf("opentelemetry.io/v1beta1", "OpenTelemetryCollector");
  const scale = (statusReplicas: string) => ({ scale: { statusReplicas } });
  const grafana = kindOf("grafana.integreatly.org/v1beta1", "Grafana");
  const ceph = (health: string) =>
    kindOf("ceph.rook.io/v1", "CephCluster")({ phase: "Ready", state: "Created", ceph: { health } });
  const constraint = (...byPod: object[]) =>
    kindOf("constraints.gatekeeper.sh/v1beta1", "RequiredLabels")({ byPod });
  const enforced = { ...seen, enforced: true };
  const booted = (desiredGeneration: number) =>
    kindOf(
      "kubevirt.io/v1",
      "VirtualMachine",
    )({ created: true, ready: true, observedGeneration: 1, desiredGeneration });
  const cloneSet = (status: object, spec = {}) =>
    kindOf("apps.kruise.io/v1alpha1", "CloneSet", { replicas: 2 })(
      { ...seen, replicas: 2, availableReplicas: 2, ...status },
      spec,
    );
  const sidecars = kindOf("apps.kruise.io/v1alpha1", "SidecarSet");
  const [ray, rayJob] = [kindOf("ray.io/v1", "RayCluster"), kindOf("ray.io/v1", "RayJob")];
  const rebalance = kindOf("kafka.strimzi.io/v1beta2", "KafkaRebalance");
  const istio = kindOf("networking.istio.io/v1", "VirtualService");
  const pool = kindOf("cilium.io/v2", "CiliumLoadBalancerIPPool");
  const machine = (runStrategy: string, printableStatus: string, up: string) =>
    kindOf("kubevirt.io/v1", "VirtualMachine")(
      { printableStatus, ...conditions(`Ready=${up}`) },
      { runStrategy },
    );
  verdicts([
    ["submitted", flink({ lifecycleState: "DEPLOYED" }), "pending"],
    ["stable", flink({ lifecycleState: "STABLE" }), "ready"],
    ["stable, with its new spec refused", flink({ lifecycleState: "STABLE", error: "bad jar" }), "stuck"],
    ["rolled back", flink({ lifecycleState: "ROLLED_BACK" }), "failed"],
    ["in full", collector(scale("2/2")), "ready"],
    ["with no pod yet", collector(scale("0/0")), "pending"],
    ["as a sidecar", collector({}, { mode: "sidecar" }), "ready"],
    ["past an early stage", grafana({ stage: "config", stageStatus: "success" }), "pending"],
    ["complete", grafana({ stage: "complete", stageStatus: "success" }), "ready"],
    ["failed", grafana({ stage: "ingress", stageStatus: "failed" }), "stuck"],
    ["with a warning", ceph("HEALTH_WARN"), "ready"],
    ["in error", ceph("HEALTH_ERR"), "stuck"],
    ["enforced", constraint(enforced, enforced), "ready"],
    ["that one pod has not seen", constraint(enforced, { ...enforced, observedGeneration: 1 }), "pending"],
    ["refused", constraint({ ...seen, errors: [{ message: "bad rego" }] }), "stuck", "bad rego"],
    [
      "of OpenKruise, half ready",
      kindOf(
        "apps.kruise.io/v1alpha1",
        "DaemonSet",
      )({ ...seen, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberReady: 1 }),
      "pending",
      "1 of 2",
    ],
    ["suspended", flink({ lifecycleState: "SUSPENDED" }, { job: { state: "suspended" } }), "ready"],
    ["still to suspend", flink({ lifecycleState: "STABLE" }, { job: { state: "suspended" } }), "pending"],
    ["with a spec that is refused", collector({ ...scale("2/2"), ...conditions("Ready=False") }), "stuck"],
    ["edited since it booted", booted(2), "ready"],
    ["whose edit is not seen yet", booted(1), "pending"],
    ["with no image", machine("Always", "ImagePullBackOff", "False"), "stuck"],
    [
      "updated in place, and not ready again",
      cloneSet({ updatedReplicas: 2, updatedReadyReplicas: 1 }),
      "pending",
    ],
    ["updated", cloneSet({ updatedReadyReplicas: 2 }), "ready"],
    [
      "updated to its partition",
      cloneSet(
        { updatedReadyReplicas: 1, expectedUpdatedReplicas: 1 },
        { updateStrategy: { partition: "50%" } },
      ),
      "ready",
    ],
    ["with pods to update", sidecars({ ...seen, matchedPods: 2, updatedPods: 1 }), "pending"],
    ["that matches no pod", sidecars(seen), "ready"],
    [
      "short of a worker",
      ray({ state: "ready", desiredWorkerReplicas: 2, readyWorkerReplicas: 1 }),
      "pending",
    ],
    ["with its workers", ray({ state: "ready", desiredWorkerReplicas: 2, readyWorkerReplicas: 2 }), "ready"],
    ["to be retried", rayJob({ jobStatus: "FAILED", jobDeploymentStatus: "Retrying" }), "pending"],
    ["that is invalid", rayJob({ jobDeploymentStatus: "ValidationFailed" }), "failed"],
    ["complete", rayJob({ jobStatus: "SUCCEEDED", jobDeploymentStatus: "Complete" }), "ready"],
    [
      "green, with its change refused",
      kindOf(
        "minio.min.io/v2",
        "Tenant",
      )({ currentState: "Pool Decommissioning Not Allowed", healthStatus: "green" }),
      "stuck",
    ],
    ["proposed", rebalance(conditions("ProposalReady=True")), "ready"],
    [
      "approved",
      rebalance(conditions("ProposalReady=True"), {}, { annotations: { "strimzi.io/rebalance": "approve" } }),
      "pending",
    ],
    ["halted", machine("Halted", "Stopped", "False"), "ready"],
    ["still to halt", machine("Halted", "Running", "True"), "pending"],
    ["to be started by hand", machine("Manual", "Stopped", "False"), "ready"],
    ["still to start", machine("Always", "Stopped", "False"), "pending"],
    ["in force", pool(conditions("cilium.io/PoolConflict=False", "cilium.io/IPsTotal=Unknown")), "ready"],
    ["that overlaps another", pool(conditions("cilium.io/PoolConflict=True")), "stuck"],
    ["that exists", kindOf("generators.external-secrets.io/v1alpha1", "Password")(), "ready"],
    ["that exists", kindOf("gateway.envoyproxy.io/v1alpha1", "EnvoyProxy")(), "ready"],
    ["that nothing reports on", istio(), "ready"],
    ["that is reported on after all", istio(conditions("Reconciled=False")), "pending"],
  ]);
});

describe("Argo's schedules and events", () => {
  const cron = kindOf("argoproj.io/v1alpha1", "CronWorkflow");
  const refused = conditions("SpecError=True");
  const sensor = (deployed: string, triggers = "True") =>
    kindOf(
      "argoproj.io/v1alpha1",
      "Sensor",
    )(conditions("DependenciesProvided=True", `TriggersProvided=${triggers}`, deployed));
  verdicts([
    ["that has never run", cron(), "ready"],
    ["stopped by its strategy", cron({ phase: "Stopped" }), "ready"],
    ["whose last run was refused", cron(refused, {}, writtenAt({ spec: 1, status: 2 })), "stuck"],
    ["edited since a run was refused", cron(refused, {}, writtenAt({ spec: 3, status: 2 })), "ready"],
    ["deployed", sensor("Deployed=True"), "ready"],
    ["without its bus", sensor("Deployed=False EventBusNotReady"), "pending"],
    ["with a bad trigger", sensor("Deployed=Unknown", "False InvalidTriggers"), "stuck"],
    [
      "deployed, but not configured",
      kindOf("argoproj.io/v1alpha1", "EventBus")(conditions("Deployed=True", "Configured=Unknown")),
      "pending",
    ],
  ]);
});

describe("Kyverno, Calico, KServe and ACK", () => {
  const policy = (ready: boolean, ...entries: string[]) =>
    kindOf(
      "policies.kyverno.io/v1beta1",
      "ValidatingPolicy",
    )({ conditionStatus: { ready, ...conditions(...entries) } });
  const calico = kindOf("operator.tigera.io/v1", "Installation");
  const model = kindOf("serving.kserve.io/v1beta1", "InferenceService");
  const serving = (transitionStatus: string, observedGeneration = 2) => ({
    ...conditions("Ready=True"),
    observedGeneration,
    modelStatus: { transitionStatus },
  });
  const certificate = (...entries: string[]) =>
    kindOf("acm.services.k8s.aws/v1alpha1", "Certificate")({ status: "ISSUED", ...conditions(...entries) });
  verdicts([
    ["in force", policy(true, "WebhookConfigured=True", "RBACPermissionsGranted=True"), "ready"],
    ["not yet in the webhook", policy(false, "WebhookConfigured=False Failed"), "pending"],
    ["without permissions", policy(false, "RBACPermissionsGranted=False Failed"), "stuck"],
    ["installed", calico(conditions("Ready=True @2", "Progressing=False @2", "Degraded=False @2")), "ready"],
    ["waiting for a part", calico(conditions("Ready=False", "Degraded=True ResourceNotReady")), "pending"],
    ["whose pods fail", calico(conditions("Ready=False", "Degraded=True PodFailure")), "stuck"],
    ["serving", model(serving("UpToDate")), "ready"],
    ["scaled to zero", model(serving("InProgress")), "ready"],
    ["serving the old model", model(serving("BlockedByFailedLoad")), "stuck"],
    [
      "edited since its status",
      model(serving("UpToDate", 1), {}, writtenAt({ spec: 3, status: 2 })),
      "pending",
    ],
    [
      "ahead of its Deployment's generation",
      model(serving("UpToDate", 1), {}, writtenAt({ spec: 1, status: 2 })),
      "ready",
    ],
    [
      "stopped",
      model(
        conditions("Ready=False Stopped", "Stopped=True"),
        {},
        { annotations: { "serving.kserve.io/stop": "true" } },
      ),
      "ready",
    ],
    ["synced", certificate("ACK.ResourceSynced=True"), "ready"],
    ["not synced", certificate("ACK.ResourceSynced=False"), "pending"],
    ["refused for good", certificate("ACK.ResourceSynced=False", "ACK.Terminal=True"), "failed"],
  ]);
});

describe("operators that the general rule reads", () => {
  const pool = kindOf("karpenter.sh/v1", "NodePool");
  const keycloak = kindOf("k8s.keycloak.org/v2beta1", "Keycloak");
  const realm = kindOf("k8s.keycloak.org/v2beta1", "KeycloakRealmImport");
  const proxy = kindOf("projectcontour.io/v1", "HTTPProxy");
  const snapshot = kindOf("snapshot.storage.k8s.io/v1", "VolumeSnapshot");
  const metrics = kindOf("operator.victoriametrics.com/v1beta1", "VMCluster");
  const bundle = kindOf("trust.cert-manager.io/v1alpha1", "Bundle");
  const sql = kindOf("sql.cnrm.cloud.google.com/v1beta1", "SQLInstance");
  const azure = (severity: string) =>
    kindOf(
      "resources.azure.com/v1api20200601",
      "ResourceGroup",
    )({ conditions: [{ type: "Ready", status: "False", severity }] });
  const groups = kindOf("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", { replicas: 3 });
  const halfUpdated = { ...conditions("Available=True"), replicas: 3, readyReplicas: 3, updatedReplicas: 1 };
  verdicts([
    ["that has launched no node", pool(conditions("Ready=True", "NodeRegistrationHealthy=Unknown")), "ready"],
    [
      "without its class",
      pool(conditions("Ready=False", "NodeClassReady=False NodeClassNotFound")),
      "pending",
    ],
    ["running", keycloak(conditions("Ready=True", "HasErrors=False", "RollingUpdate=False")), "ready"],
    ["rolling", keycloak(conditions("Ready=True", "HasErrors=False", "RollingUpdate=True")), "pending"],
    ["started", realm(conditions("Done=False", "Started=True", "HasErrors=False")), "pending"],
    ["done", realm(conditions("Done=True", "Started=False", "HasErrors=False")), "ready"],
    ["new", proxy({ currentStatus: "NotReconciled" }), "pending", "currentStatus is NotReconciled"],
    ["valid", proxy({ currentStatus: "valid", ...conditions("Valid=True @2") }), "ready"],
    ["invalid", proxy({ currentStatus: "invalid", ...conditions("Valid=False @2") }), "stuck"],
    ["taken", snapshot({ readyToUse: true }), "ready"],
    ["refused", snapshot({ readyToUse: false, error: { message: "no space" } }), "stuck"],
    ["operational", metrics({ ...seen, updateStatus: "operational" }), "ready"],
    ["expanding", metrics({ ...seen, updateStatus: "expanding" }), "pending"],
    ["synced", bundle(conditions("Synced=True Synced @2")), "ready"],
    ["refused", bundle(conditions("Synced=False SyncConfigMapTargetFailed @2")), "stuck"],
    ["up to date", sql({ ...seen, ...conditions("Ready=True UpToDate") }), "ready"],
    ["refused", sql({ ...seen, ...conditions("Ready=False UpdateFailed") }), "stuck"],
    ["waiting for its owner", azure("Warning"), "pending"],
    ["refused", azure("Error"), "stuck"],
    ["refused", kindOf("jetstream.nats.io/v1beta2", "Stream")(conditions("Ready=False Errored")), "stuck"],
    ["half updated", groups(halfUpdated), "pending"],
    [
      "updated to its partition",
      groups(halfUpdated, { rolloutStrategy: { rollingUpdateConfiguration: { partition: 2 } } }),
      "ready",
    ],
  ]);
});

test("a Velero Backup with no status is pending, though its kind has no status subresource", () => {
  expect(assess(kindOf("velero.io/v1", "Backup")(), { hasStatus: false }).status).toBe("pending");
});
