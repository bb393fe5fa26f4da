export type {
  ApiResource,
  ApplyOptions,
  ApplyOutcome,
  Cluster,
  ClusterEvent,
  ConnectOptions,
  KindRef,
  KubeConfigLike,
  KubeErrorDetails,
  ListOptions,
  LiveObject,
  Manifest,
  ObjectRef,
  ObjectSelector,
  RequestOptions,
  Snapshot,
  WatchEvent,
  WatchOptions,
  WriteOptions,
} from "./cluster.js";
export { connectCluster, diagnose, tryWaitFor, waitFor } from "./entry-points.js";
export { acquireLease, type Lease, type LeaseOptions } from "./lease/lease.js";
export {
  describeObject,
  groupOf,
  keyOf,
  kindKey,
  namespacedName,
  refOf,
  splitApiVersion,
} from "./objects/identity.js";
export { type ObjectParent, objectParents } from "./objects/parent.js";
export { toPlainJson } from "@longshore/core/internal";
export { secretData } from "./objects/json.js";
export { type SecretStateOptions, secretState } from "./storage/secret-state.js";
export type { Cause, DiagnoseOptions, Diagnosis, Evidence } from "./diagnosis/cause.js";
export type {
  ObjectReport,
  ObjectTarget,
  SelectorTarget,
  WaitCondition,
  WaitErrorDetails,
  WaitEvent,
  WaitOptions,
  WaitOutcome,
  WaitSubject,
  WaitTarget,
} from "./wait/types.js";
