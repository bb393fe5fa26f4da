import { isLongshoreError } from "@longshore/core";
import { kindKey, type LiveObject, type Manifest, type ObjectRef, refOf } from "@longshore/kube";
import type { ObjectContext } from "../objects/context.js";
import { lastAppliedByKubectl } from "../objects/managed-fields.js";
import { type Previous, toTarget } from "../objects/target.js";
import { helmOwnerOf } from "./ownership.js";
import { releaseObjects } from "./release.js";
import { helmStorage } from "./storage.js";

/** The last definition of an object among those of a release in `namespace`, with its namespace defaulted. */
export function definitionOf(
  ref: ObjectRef,
  objects: readonly { object: Manifest }[],
  namespace: string,
): Manifest | undefined {
  const found = objects.findLast(
    ({ object }) =>
      object.metadata.name === ref.name &&
      kindKey(object) === kindKey(ref) &&
      (ref.namespace === undefined || ref.namespace === (object.metadata.namespace ?? namespace)),
  )?.object;
  return found && { ...found, metadata: { ...found.metadata, namespace: ref.namespace } };
}

/** Gives what the owner of an object that is being taken over has declared: by Helm's record, or by kubectl's annotation. */
export function formerOwnerLookup({
  cluster,
  signal,
}: ObjectContext): (live: LiveObject) => Promise<Previous> {
  const releases = new Map<string, ReturnType<typeof readRevisions>>();

  /** The objects of the deployed revision, followed by those of each that was tried since. */
  async function readRevisions(release: { name: string; namespace: string }) {
    const helm = helmStorage(cluster, release);
    try {
      const all = await helm.list({ signal });
      const deployed = all.findLastIndex(({ status }) => status === "deployed");
      const live = deployed === -1 ? [] : all.slice(deployed);
      const stored = await Promise.all(live.map(({ revision }) => helm.read(revision, { signal })));
      return stored.map((revision) => (revision ? releaseObjects(revision) : []));
    } catch (error) {
      // A takeover needs no permission to read another release's record, and must not fail if that is corrupt.
      if (signal.aborted || !isLongshoreError(error) || error.retryable) throw error;
      return [];
    }
  }

  async function definitionsOf(live: LiveObject): Promise<(Manifest | undefined)[]> {
    const release = helmOwnerOf(live);
    if (!release) return [lastAppliedByKubectl(live)];
    const key = `${release.namespace}/${release.name}`;
    const revisions = releases.get(key) ?? readRevisions(release);
    releases.set(key, revisions);
    return (await revisions).map((objects) => definitionOf(refOf(live), objects, release.namespace));
  }

  return async (live) => {
    const definitions = await definitionsOf(live);
    const [applied] = definitions;
    return {
      applied: applied && toTarget(applied, {}, undefined),
      manifests: definitions.filter((manifest) => manifest !== undefined),
    };
  };
}
