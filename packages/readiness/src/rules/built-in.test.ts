import { conditions, kindOf, verdicts } from "../../test/cases.js";

const job = kindOf("batch/v1", "Job", { completions: 2 });
const cronJob = kindOf("batch/v1", "CronJob");
verdicts([
  ["that only exists", job(), "pending"],
  [
    "that runs, and will retry",
    job({ active: 1, succeeded: 1, failed: 1 }),
    "pending",
    "1 of 2 completions, 1 failed",
  ],
  ["that is suspended", job(conditions("Suspended=True"), { suspend: true }), "pending", "suspended"],
  ["that is complete", job(conditions("Complete=True")), "ready"],
  ["that has failed", job(conditions("Failed=True DeadlineExceeded: too slow")), "failed", "too slow"],
  ["that is bound to fail", job(conditions("FailureTarget=True BackoffLimitExceeded")), "failed"],
  ["that has never run", cronJob({}), "ready"],
  ["that is suspended", cronJob({}, { suspend: true }), "ready", "suspended"],
]);

const service = kindOf("v1", "Service");
const ingress = kindOf("networking.k8s.io/v1", "Ingress");
const at = (...addresses: object[]) => ({ loadBalancer: { ingress: addresses } });
verdicts([
  ["inside the cluster", service(at(), { type: "ClusterIP" }), "ready"],
  ["with no load balancer yet", service(at(), { type: "LoadBalancer" }), "pending"],
  ["with a load balancer", service(at({ ip: "192.0.2.1" }), { type: "LoadBalancer" }), "ready", "192.0.2.1"],
  ["with no address", ingress(at({})), "pending"],
  ["with a host name", ingress(at({ hostname: "lb.example.com" })), "ready"],
]);

const claim = kindOf("v1", "PersistentVolumeClaim");
const volume = kindOf("v1", "PersistentVolume");
const attachment = kindOf("storage.k8s.io/v1", "VolumeAttachment");
const bound = (condition: string) => claim({ phase: "Bound", ...conditions(condition) });
verdicts([
  ["that waits for its first consumer", claim({ phase: "Pending" }), "pending"],
  ["that is bound", claim({ phase: "Bound" }), "ready"],
  ["being resized", bound("Resizing=True"), "pending"],
  ["whose resize waits for a pod", bound("FileSystemResizePending=True"), "ready"],
  ["whose resize fails", bound("ControllerResizeError=True"), "stuck"],
  ["that is lost", claim({ phase: "Lost" }), "failed"],
  ["that is new", volume({ phase: "Pending" }), "pending"],
  ["that is free", volume({ phase: "Available" }), "ready"],
  ["that is bound", volume({ phase: "Bound" }), "ready"],
  ["that is released", volume({ phase: "Released" }), "stuck"],
  ["that has failed", volume({ phase: "Failed" }), "failed"],
  ["that is attached", attachment({ attached: true }), "ready"],
  [
    "that cannot attach",
    attachment({ attached: false, attachError: { message: "in use" } }),
    "stuck",
    "in use",
  ],
]);

const budget = kindOf("policy/v1", "PodDisruptionBudget");
const counted = (currentHealthy: number, expectedPods: number) =>
  budget({ observedGeneration: 2, desiredHealthy: 2, currentHealthy, expectedPods });
const autoscaler = kindOf("autoscaling/v2", "HorizontalPodAutoscaler");
const annotations = {
  "autoscaling.alpha.kubernetes.io/conditions": JSON.stringify(conditions("ScalingActive=True").conditions),
};
const quota = kindOf("v1", "ResourceQuota", { hard: { pods: "1" } });
verdicts([
  ["with the zeros that it starts with", budget({ currentHealthy: 0, desiredHealthy: 0 }), "pending"],
  ["that is met", counted(2, 3), "ready"],
  ["that is not met yet", counted(1, 3), "pending", "1 of 2"],
  ["that asks for more pods than there are", counted(1, 1), "ready", "forbids all evictions"],
  ["that cannot be counted", budget(conditions("DisruptionAllowed=False SyncFailed")), "stuck"],
  ["that is new", autoscaler({ desiredReplicas: 0 }), "pending"],
  [
    "that scales",
    autoscaler(conditions("AbleToScale=True", "ScalingActive=True", "ScalingLimited=True")),
    "ready",
  ],
  ["with no metrics yet", autoscaler(conditions("ScalingActive=False FailedGetResourceMetric")), "pending"],
  ["with no target", autoscaler(conditions("AbleToScale=False FailedGetScale")), "stuck"],
  ["whose target is at zero", autoscaler(conditions("ScalingActive=False ScalingDisabled")), "ready"],
  ["read as v1", kindOf("autoscaling/v1", "HorizontalPodAutoscaler")({}, {}, { annotations }), "ready"],
  ["not counted yet", quota({}), "pending"],
  ["counted", quota({ used: { pods: "0" } }), "ready"],
]);

const namespace = kindOf("v1", "Namespace");
const node = kindOf("v1", "Node");
const definition = kindOf("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const api = kindOf("apiregistration.k8s.io/v1", "APIService");
const request = kindOf("certificates.k8s.io/v1", "CertificateSigningRequest");
verdicts([
  ["that is active", namespace({ phase: "Active" }), "ready"],
  ["that is terminating", namespace({ phase: "Terminating" }), "pending"],
  ["that is ready", node(conditions("Ready=True", "MemoryPressure=False")), "ready"],
  ["that starts", node(conditions("Ready=False KubeletNotReady")), "pending"],
  ["with no network", node(conditions("Ready=True", "NetworkUnavailable=True")), "pending"],
  ["that has stopped reporting", node(conditions("Ready=Unknown NodeStatusUnknown")), "stuck"],
  ["that is new", definition({ conditions: null }), "pending"],
  [
    "that is being installed",
    definition(conditions("NamesAccepted=True", "Established=False Installing")),
    "pending",
  ],
  ["that is established", definition(conditions("NamesAccepted=True", "Established=True")), "ready"],
  [
    "whose name is taken",
    definition(conditions("NamesAccepted=False KindConflict", "Established=False")),
    "failed",
  ],
  ["that is available", api(conditions("Available=True")), "ready"],
  ["whose pods start", api(conditions("Available=False MissingEndpoints")), "pending"],
  ["with no Service", api(conditions("Available=False ServiceNotFound")), "stuck"],
  ["that is only approved", request(conditions("Approved=True")), "pending"],
  ["that is issued", request({ certificate: "LS0t" }), "ready"],
  ["that is denied", request(conditions("Denied=True")), "failed"],
  ["that exists", kindOf("v1", "ConfigMap")(), "ready"],
  ["that exists", kindOf("rbac.authorization.k8s.io/v1", "Role")(), "ready"],
  ["that exists", kindOf("networking.k8s.io/v1", "NetworkPolicy")(), "ready"],
]);
