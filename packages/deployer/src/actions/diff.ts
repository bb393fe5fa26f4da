import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import { kindKey, refOf } from "@longshore/kube";
import { applyObject } from "../objects/apply.js";
import type { Decision } from "../objects/decide.js";
import { diffFields } from "../objects/diff.js";
import { throwAll } from "../objects/errors.js";
import { definedKind, isCrd } from "../objects/kinds.js";
import type { ObjectDiff, ReleaseDiff } from "../spec/results.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { latestRevision, readRevision } from "../storage/earlier.js";
import { type Ledger, readLedger } from "../storage/ledger.js";
import { chooseRevision } from "./choose.js";
import { inspect } from "./conduct.js";
import type { Environment } from "./environment.js";
import { checkSpec } from "./input.js";
import type { CallOptions } from "./options.js";
import { isWrite, type Plan, planRollout } from "./plan.js";
import { planPrune } from "./prune.js";
import type { Run } from "./run.js";
import { loadSource } from "./source.js";
import { strangersOf } from "./sweep.js";

/** {@link Deployer.diff} */
export async function diff(env: Environment, spec: ReleaseSpec, options: CallOptions): Promise<ReleaseDiff> {
  await checkSpec(env, "diff", spec, options);
  return inspect(env, { operation: "diff", release: spec, spec, options }, async (run) => {
    const { name, namespace } = run;
    const ledger = await readLedger(run);
    const latest = ledger.record.history.at(-1);
    const isWhole = spec.chart !== undefined || spec.manifests !== undefined;
    const revision = isWhole
      ? await chooseRevision(run, ledger, await loadSource(run, spec), false)
      : await latestRevision(run, ledger);
    if (!revision) return { name, namespace, changed: false, revision: latest?.revision ?? 0, changes: [] };
    // The live objects still hold the secrets of the revision before.
    if (latest && revision.fresh) await readRevision(run, ledger, latest);

    const plan = await planRollout(run, ledger, revision);
    run.checkpoint("dry run");
    const changes = [...(await tryOut(run, plan)), ...(await removals(run, ledger, plan))];
    const changed =
      revision.entry.status !== "deployed" ||
      changes.some(({ action }) => action !== "unchanged" && action !== "skipped");
    return { name, namespace, changed, revision: revision.entry.revision, changes };
  });
}

async function tryOut(run: Run, { decisions, owner }: Plan): Promise<ObjectDiff[]> {
  const redefined = new Set(
    decisions
      .filter((one) => isWrite(one) && isCrd(one.target.ref))
      .map(({ target }) => definedKind(target.object)),
  );
  const errors: LongshoreError[] = [];

  /** A dry run cannot see what the same run would have made before: a namespace, an account, a kind or its new fields. */
  const comesTooEarly = ({ target, step }: Decision, { code, message }: LongshoreError) =>
    redefined.has(kindKey(target.ref)) ||
    (step === "create" &&
      (code === "KUBE_NOT_FOUND" ||
        code === "KUBE_UNKNOWN_KIND" ||
        (code === "KUBE_FORBIDDEN" && /not found|was found/.test(message))));

  const changes = await mapConcurrent(decisions, run.concurrency, async (decision): Promise<ObjectDiff[]> => {
    const { ref, object } = decision.target;
    if (decision.step === "skip") return [{ ...ref, action: "skipped", reason: decision.reason, fields: [] }];
    const before = decision.step === "create" ? undefined : decision.live;
    try {
      const { action, live } = await applyObject(run, decision, owner, true);
      if (!before || action === "unchanged") return [{ ...ref, action, fields: [] }];
      const partial = action === "recreated";
      return [
        {
          ...ref,
          action,
          fields: diffFields(before, partial ? object : live, { redactor: run.redactor, partial }),
        },
      ];
    } catch (error) {
      if (run.signal.aborted || !isLongshoreError(error)) throw error;
      if (!comesTooEarly(decision, error)) errors.push(error);
      return [
        {
          ...ref,
          action: before ? "updated" : "created",
          fields: before ? diffFields(before, object, { redactor: run.redactor, partial: true }) : [],
        },
      ];
    }
  });
  throwAll(errors);
  return changes.flat();
}

async function removals(run: Run, ledger: Ledger, plan: Plan): Promise<ObjectDiff[]> {
  const sweep = await planPrune(run, ledger, plan);
  if (!sweep) return [];
  const strangers = await Promise.all(sweep.steps.map(({ group }) => strangersOf(run, sweep, group)));
  const doomed = [
    ...sweep.steps.flatMap(({ entries }) => entries),
    ...strangers.flat().map(({ ref }) => ref),
  ];
  return [...doomed.map((ref) => ({ ...refOf(ref), action: "deleted" as const })), ...sweep.orphaned].map(
    (change) => ({ ...change, fields: [] }),
  );
}
