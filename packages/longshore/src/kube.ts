export type * from "@longshore/kube";
export {
  acquireLease,
  connectCluster,
  describeObject,
  diagnose,
  groupOf,
  keyOf,
  kindKey,
  namespacedName,
  objectParents,
  refOf,
  secretData,
  secretState,
  splitApiVersion,
  toPlainJson,
  tryWaitFor,
  waitFor,
} from "@longshore/kube";
export type {} from "./readiness.js";
export type {} from "./waiter.js";
