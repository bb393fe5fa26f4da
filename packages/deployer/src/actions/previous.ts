import { definitionOf, formerOwnerLookup } from "../helm/former-owner.js";
import type { Decision } from "../objects/decide.js";
import { type Owner, type Previous, type ApplyTarget, toTarget } from "../objects/target.js";
import { optionsFor } from "../spec/settings.js";
import { wasDeployed } from "../storage/record.js";
import type { Revision } from "../storage/revision.js";
import type { ReleaseRun } from "./run.js";

/** Adds to an update what was declared for its object before. */
export type WithPrevious = (decision: Decision, owner: Owner) => Promise<Decision>;

/** `earlier` are the other revisions that live objects may be from. It must be called before the run changes the inventory. */
export function previousLookup(
  { kube, release, store }: Pick<ReleaseRun, "kube" | "release" | "store">,
  current: Revision,
  earlier: readonly Revision[],
): WithPrevious {
  const inventory = new Map(store.record.inventory);
  const ofFormerOwner = formerOwnerLookup(kube);
  // A revision that helm made has been applied already.
  const revisions = current.entry.content === undefined ? [...earlier, current] : earlier;

  function ofRelease({ ref, key, hash }: ApplyTarget, owner: Owner): Previous {
    const declared = revisions.flatMap(({ entry, content: { rendering, settings } }) => {
      const object = definitionOf(ref, rendering.objects, release.namespace);
      const options = optionsFor(settings, ref);
      return object && options.policy !== "ignore" ? { entry, target: toTarget(object, options, owner) } : [];
    });
    // A revision that failed may or may not have got as far as this object.
    const appliedHash = inventory.get(key)?.hash;
    const applied =
      declared.find(({ target }) => target.hash === appliedHash) ??
      declared.find(({ entry }) => wasDeployed(entry) && appliedHash !== hash);
    return { applied: applied?.target, manifests: declared.map(({ target }) => target.object) };
  }

  return async (decision, owner) => {
    if (decision.step !== "update" || decision.target.shared) return decision;
    const { target, live, foreign } = decision;
    return { ...decision, previous: foreign ? await ofFormerOwner(live) : ofRelease(target, owner) };
  };
}
