import type { LiveObject } from "@longshore/kube";
import { ownerOf } from "../helm/ownership.js";
import { fingerprint } from "../objects/managed-fields.js";
import { entryOf, type Target } from "../objects/target.js";
import type { Ledger } from "../storage/ledger.js";
import type { Plan } from "./plan.js";

/** Adds every object that the plan may write to the inventory, beside the old ones. */
export function noteIntent({ inventory }: Ledger, { decisions }: Plan): void {
  for (const decision of decisions) {
    const { target } = decision;
    const old = inventory.get(target.key);
    if (decision.step === "skip") inventory.delete(target.key);
    else if (decision.step === "create") inventory.set(target.key, entryOf(target));
    else {
      const { live, foreign, step } = decision;
      // Marks do not prove that this release made it: they outlive an undone takeover and a forgotten record.
      // A shared object has none, so one whose creation was cut short only looks foreign.
      const found = !old || (old.found ?? (foreign && (!target.shared || old.uid !== undefined)));
      // A write may replace the object, so its marks must vouch for it meanwhile, if it has any.
      const uid = step === "none" ? live.metadata.uid : ownerOf(live) ? undefined : old?.uid;
      const proof = step === "none" && { hash: old?.hash, seen: old?.seen };
      inventory.set(target.key, { ...entryOf(target), uid, ...proof, ...(found && { found }) });
    }
  }
}

/** Notes an object as it was written. Until it is `complete`, the next run writes it again. */
export function noteWritten(
  { inventory }: Ledger,
  { owner }: Plan,
  target: Target,
  live: LiveObject,
  complete: boolean,
): void {
  const proof = complete && { hash: target.hash, seen: fingerprint(live, target.object, owner.manager) };
  inventory.set(target.key, {
    ...target.ref,
    ...inventory.get(target.key),
    uid: live.metadata.uid,
    ...proof,
  });
}

/** After a success, what the release has taken over is its own to delete. */
export function noteSuccess({ inventory }: Ledger, { decisions }: Plan): void {
  for (const { target } of decisions) {
    const entry = inventory.get(target.key);
    if (entry?.found && !target.shared) entry.found = undefined;
  }
}
