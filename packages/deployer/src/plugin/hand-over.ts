// A resource with the policy `fallback` declares an object, but leaves it alone while another resource owns it. When
// that owner is dropped, the object passes to the one that still declares it, and is not deleted.
import type { ResourceContext, Sibling } from "@longshore/core";
import { describeObject, keyOf, type ObjectRef } from "@longshore/kube";
import { createDeployer } from "../deployer.js";
import { releaseOwner, resourceOwner } from "../helm/ownership.js";
import { applyObject } from "../objects/apply.js";
import { type Owner, toTarget } from "../objects/target.js";
import { hasFallback, wantsHelmRecord } from "../spec/settings.js";
import type { ReleaseRef, ReleaseSpec } from "../spec/spec.js";
import { deployerOptions, type PluginContext, withOperation } from "./context.js";

/** Relabels those of `refs` that `ownerId` owns and that a remaining resource of the stack also declares. */
export async function handOverShared(
  plugin: PluginContext,
  context: ResourceContext,
  ownerId: string,
  refs: readonly ObjectRef[],
): Promise<void> {
  for (const { id, heir, declared } of await findHeirs(plugin, context, refs)) {
    await withOperation(plugin, context, {}, async (operation) => {
      for (const ref of declared) {
        const live = await operation.cluster.get(ref, { signal: operation.signal });
        if (!live || heir.ownerOf(live)?.id !== ownerId) continue;
        await applyObject(
          operation,
          { step: "adopt", target: toTarget(live, {}, heir), live, foreign: true },
          heir,
        );
        const subject = describeObject(ref);
        const message = `${subject} is not deleted, since "${id}" declares it too.`;
        operation.emit({ type: "release.skipped", subject, message, level: "warning" });
      }
    });
  }
}

/** The remaining resources with the policy `fallback`, each with those of `refs` that it declares. */
export async function findHeirs(
  plugin: PluginContext,
  context: ResourceContext,
  refs: readonly ObjectRef[],
): Promise<{ id: string; heir: Owner; declared: ObjectRef[] }[]> {
  const keys = new Set(refs.map(keyOf));
  const heirs = [];
  for (const sibling of context.siblings?.() ?? []) {
    if (sibling.leaving || !sibling.output || !hasFallback(sibling.input as ReleaseSpec)) continue;
    const { heir, declared } = await declarationsOf(plugin, context, sibling);
    heirs.push({ id: sibling.id, heir, declared: declared.filter((ref) => keys.has(keyOf(ref))) });
  }
  return heirs;
}

async function declarationsOf(
  plugin: PluginContext,
  context: ResourceContext,
  { kind, input, output }: Sibling,
): Promise<{ heir: Owner; declared: ObjectRef[] }> {
  if (kind === "object") {
    const { ref, owner } = output as { ref: ObjectRef; owner: string };
    return { heir: resourceOwner(owner), declared: [ref] };
  }
  const { name, namespace } = output as Required<ReleaseRef>;
  const deployer = createDeployer(await deployerOptions(plugin, context));
  const { changes } = await deployer.diff({ name, namespace }, { signal: context.signal });
  return {
    heir: releaseOwner({ name, namespace }, wantsHelmRecord(input as ReleaseSpec)),
    declared: changes.filter(({ action }) => action === "skipped"),
  };
}
