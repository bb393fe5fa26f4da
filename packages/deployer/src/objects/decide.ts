import { LongshoreError } from "@longshore/core";
import { describeObject, type LiveObject } from "@longshore/kube";
import { fingerprint } from "./managed-fields.js";
import type { InventoryEntry, Owner, Previous, ApplyTarget } from "./target.js";

/** What to do about one target. `adopt` changes only the ownership labels. A `foreign` object is not the owner's yet. */
export type Decision = { readonly target: ApplyTarget } & (
  | { readonly step: "create"; readonly live: LiveObject | undefined }
  | {
      readonly step: "update" | "adopt" | "none";
      readonly live: LiveObject;
      readonly foreign: boolean;
      readonly previous?: Previous | undefined;
    }
  | { readonly step: "skip"; readonly live?: undefined; readonly reason: string }
);

/** Decides by the target's policy, the live object and its inventory entry. Throws `RELEASE_NOT_OWNER`. */
export function decide(
  target: ApplyTarget,
  live: LiveObject | undefined,
  entry: InventoryEntry | undefined,
  owner: Owner,
): Decision {
  const { policy, takeOwnership } = target.options;
  if (policy === "ignore") return { target, step: "skip", reason: "its policy is ignore" };
  if (!live) return { target, step: "create", live };

  const marked = owner.ownerOf(live)?.id;
  // If the UID is ours, missing ownership labels are only drift.
  const foreign = marked ? marked !== owner.id : entry?.uid !== live.metadata.uid;
  if (foreign && !target.shared) {
    const whose = marked ? `belongs to ${marked}` : "was made by something else";
    if (policy === "fallback") return { target, step: "skip", reason: `it ${whose}` };
    if (!takeOwnership && !live.metadata.deletionTimestamp) {
      const subject = describeObject(target.ref);
      const message = `${subject} exists and ${whose}. Set takeOwnership to take it over, or the policy fallback to leave it alone.`;
      throw new LongshoreError("RELEASE_NOT_OWNER", message, { subject, details: { owner: marked } });
    }
  }

  if (live.metadata.deletionTimestamp) return { target, step: "create", live };
  if (policy === "immutable") {
    const unmarked = owner.ownerOf(live)?.manager !== owner.manager || foreign;
    return { target, step: unmarked && !target.shared ? "adopt" : "none", live, foreign };
  }
  const same = entry?.hash === target.hash && entry.seen === fingerprint(live, target.object, owner.manager);
  // An interrupted takeover may have labelled the object and not yet taken its fields.
  const takingOver =
    takeOwnership === true && !target.shared && entry?.found === true && entry.hash === undefined;
  return { target, step: same ? "none" : "update", live, foreign: foreign || takingOver };
}
