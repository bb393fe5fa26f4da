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
