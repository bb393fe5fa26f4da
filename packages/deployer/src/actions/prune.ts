import { keyOf, kindKey, refOf } from "@longshore/kube";
import { definedKind, isCrd } from "../objects/kinds.js";
import type { Ledger } from "../storage/ledger.js";
import type { Plan } from "./plan.js";
import type { Run } from "./run.js";
import { planSweep, type Sweep } from "./sweep.js";

/** The entries of objects that are no longer in the release, and are to be pruned. As with helm, a chart's `crds/` never are. */
export function staleEntries({ inventory }: Ledger, { decisions, settings }: Plan) {
  if (settings.prune === false) return [];
  const wanted = new Set(decisions.map(({ target }) => target.key));
  return [...inventory].flatMap(([key, entry]) => (wanted.has(key) || entry.shared ? [] : entry));
}

/** Undefined if there is nothing to prune. */
export async function planPrune(run: Run, ledger: Ledger, plan: Plan): Promise<Sweep | undefined> {
  const stale = staleEntries(ledger, plan);
  if (stale.length === 0) return undefined;
  const { pruneGroups: deletionGroups, deleteCrds, deleteNamespaces } = plan.settings;
  const inUse = plan.decisions.flatMap(({ target, live }) =>
    [live?.metadata.uid ?? [], ledger.inventory.get(target.key)?.uid ?? []].flat(),
  );
  const sweep = await planSweep(
    run,
    ledger,
    stale,
    { deletionGroups, deleteCrds, deleteNamespaces },
    new Set(inUse),
  );
  if (sweep.home)
    sweep.orphaned.push({ ...refOf(sweep.home), action: "orphaned", reason: "it holds the release" });

  // A namespace or a CRD would take along what the release still wants.
  const needed = new Set(
    plan.decisions.flatMap(({ target: { ref } }) => [
      ref.namespace && `Namespace//${ref.namespace}`,
      kindKey(ref),
    ]),
  );
  for (const step of sweep.steps) {
    step.entries = step.entries.filter((entry) => {
      const live = sweep.live.get(keyOf(entry));
      if (!needed.has(live && isCrd(live) ? definedKind(live) : keyOf(entry))) return true;
      sweep.orphaned.push({
        ...refOf(entry),
        action: "orphaned",
        reason: "the release still has objects in it",
      });
      return false;
    });
  }
  return sweep;
}
