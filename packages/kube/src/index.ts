export type {
  ApiResource,
  ApplyOptions,
  ApplyOutcome,
  Cluster,
  KindRef,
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
export { connectCluster } from "./connect.js";
export type { ConnectOptions, KubeConfigLike } from "./connect-options.js";
export type { ClusterEvent } from "./events.js";
export { acquireLease, type Lease, type LeaseOptions } from "./lease.js";
export {
  describeObject,
  groupOf,
  keyOf,
  kindKey,
  namespacedName,
  refOf,
  splitApiVersion,
} from "./objects/identity.js";
export { secretData, toPlainJson } from "./objects/json.js";
export { type SecretStateOptions, secretState } from "./secret-state.js";
export type { Cause, Diagnosis, Evidence } from "./diagnosis/cause.js";
export { type DiagnoseOptions, diagnose } from "./diagnosis/diagnose.js";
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
export { tryWaitFor, waitFor } from "./wait/wait-for.js";
