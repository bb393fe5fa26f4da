import { is } from "@longshore/core";
import type { KindRef, LiveObject, WatchEvent } from "@longshore/kube";
import type { ObjectKey } from "./kind.js";
import { CHILD_OF, isDeleting } from "./marks.js";
import { selectorShape } from "./options.js";
import { marksOf } from "./revision.js";

/** A kind whose changes start runs. It is watched in the operator's `namespaces`. */
export interface ChildWatch extends KindRef {
  /**
   * Says which objects a change concerns. It hears of every change, those of status too. An owner's namespace
   * defaults to the child's. Default: the object whose context's `labels` the child carries, when the child is
   * edited or deleted.
   */
  owners?: (child: LiveObject) => readonly ObjectKey[];
  /** With `owners`: watch only those with these labels. */
  labels?: Record<string, string> | string;
  /** For the RBAC rules. Default: true. */
  namespaced?: boolean;
  /** For the RBAC rules. Default: the English plural of the kind, in lower case. */
  plural?: string;
}

export const childWatchShape = is.refined(
  is.object(
    {
      apiVersion: is.nonEmptyString,
      kind: is.nonEmptyString,
      owners: is.func,
      labels: selectorShape,
      namespaced: is.boolean,
      plural: is.nonEmptyString,
    } satisfies is.Validators<ChildWatch>,
    "apiVersion",
    "kind",
  ),
  ({ labels, owners }: ChildWatch) => labels !== undefined && !owners && "`labels` needs `owners`",
);

/** A listener for labelled children, which calls `changed` with the owner's UID for each edit or deletion. */
export function editsOfChildren(changed: (ownerUid: string) => void): (event: WatchEvent) => void {
  const versions = new Map<string, string>();
  return (event) => {
    if (event.type === "synced") return;
    const { uid, generation, resourceVersion, labels } = event.object.metadata;
    // A kind that counts generations leaves changes of status out of them.
    const version = `${generation ?? resourceVersion} ${isDeleting(event.object)} ${marksOf(event.object)}`;
    const edited = event.type === "modified" && versions.get(uid) !== version;
    if (event.type === "deleted") versions.delete(uid);
    else versions.set(uid, version);
    if (edited || event.type === "deleted") changed(labels?.[CHILD_OF] ?? "");
  };
}
