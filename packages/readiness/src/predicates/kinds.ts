// The rule of each kind as a predicate. They do not look at `kind`, which the client library leaves out of list items.
import { ifCurrent } from "../preconditions.js";
import {
  assessApiService,
  assessAutoscaler,
  assessPvc,
  assessDefinition,
  assessDisruptionBudget,
  assessLoadBalancer,
  assessNamespace,
  assessNode,
  assessService,
  assessVolume,
} from "../rules/cluster.js";
import { assessGateway, assessGatewayClass, assessRoute } from "../rules/gateway.js";
import { assessCustomResource } from "../rules/generic.js";
import { assessClusterOperator } from "../rules/operators/openshift.js";
import { assessPod } from "../rules/pod.js";
import {
  assessCronJob,
  assessDaemonSet,
  assessDeployment,
  assessJob,
  assessReplicaSet,
  assessStatefulSet,
} from "../rules/workloads.js";
import type { Verdict } from "../verdict.js";
import { onObject, type Predicate } from "./predicate.js";

const readyBy = (rule: (object: unknown, hasStatus?: boolean) => Verdict) =>
  onObject("ready", (object, options) => ifCurrent(object, () => rule(object, options?.hasStatus)));

/** A Deployment is ready when every replica is updated and available, and no old one is left. */
export const deploymentReady: Predicate = readyBy(assessDeployment);
/** A StatefulSet is ready when every replica is ready, and those that its strategy updates are updated. */
export const statefulSetReady: Predicate = readyBy(assessStatefulSet);
/** A DaemonSet is ready when every node that should run it has an updated, available pod. */
export const daemonSetReady: Predicate = readyBy(assessDaemonSet);
/** A ReplicaSet is ready when every replica is available. */
export const replicaSetReady: Predicate = readyBy(assessReplicaSet);
/** A ReplicationController is ready when every replica is available. */
export const replicationControllerReady: Predicate = readyBy(assessReplicaSet);
/** A Pod is ready when it is ready, or has succeeded. */
export const podReady: Predicate = readyBy(assessPod);
/** A Job is ready when it is complete. */
export const jobReady: Predicate = readyBy(assessJob);
/** A CronJob is ready when it exists. */
export const cronJobReady: Predicate = readyBy(assessCronJob);
/** A Service is ready when it exists and, if it is a LoadBalancer, has an address. */
export const serviceReady: Predicate = readyBy(assessService);
/** An Ingress is ready when it has an address. */
export const ingressReady: Predicate = readyBy(assessLoadBalancer);
/** A PersistentVolumeClaim is ready when it is bound. */
export const persistentVolumeClaimReady: Predicate = readyBy(assessPvc);
/** A PersistentVolume is ready when it is available or bound. */
export const persistentVolumeReady: Predicate = readyBy(assessVolume);
/** A Namespace is ready when it is active. */
export const namespaceReady: Predicate = readyBy(assessNamespace);
/** A Node is ready when its kubelet and its network are ready. */
export const nodeReady: Predicate = readyBy(assessNode);
/** A PodDisruptionBudget is ready when it is in force, and met if it can be. */
export const podDisruptionBudgetReady: Predicate = readyBy(assessDisruptionBudget);
/** A HorizontalPodAutoscaler is ready when it can read its metrics and scale its target. */
export const horizontalPodAutoscalerReady: Predicate = readyBy(assessAutoscaler);
/** A CustomResourceDefinition is ready when it is established. */
export const customResourceDefinitionReady: Predicate = readyBy(assessDefinition);
/** An APIService is ready when it is available. */
export const apiServiceReady: Predicate = readyBy(assessApiService);
/** A GatewayClass is ready when it is accepted. */
export const gatewayClassReady: Predicate = readyBy(assessGatewayClass);
/** A Gateway is ready when it and all its listeners are accepted and programmed. */
export const gatewayReady: Predicate = readyBy(assessGateway);
/** A route of the Gateway API is ready when every parent has accepted it. */
export const routeReady: Predicate = readyBy(assessRoute);
/** A ClusterOperator is ready when it is available, and neither progressing nor degraded. */
export const clusterOperatorReady: Predicate = readyBy(assessClusterOperator);
/** A custom resource is ready when the general rule says so, whatever rule its kind has. */
export const customResourceReady: Predicate = readyBy(assessCustomResource);
