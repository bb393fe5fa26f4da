import { isLongshoreError, type LongshoreError } from "@longshore/core";
import { mapConcurrent } from "@longshore/core/internal";
import { keyOf, kindKey, type Manifest, refOf } from "@longshore/kube";
import { deletionBy } from "../helm/run-hooks.js";
import { applyObject } from "../objects/apply.js";
import type { Decision } from "../objects/decide.js";
import { diffFields } from "../objects/diff.js";
import { throwAll } from "../objects/errors.js";
import { definedKind, isCrd } from "../objects/kinds.js";
import type { ObjectChange, ObjectDiff, ReleaseDiff } from "../spec/results.js";
import { hasSource } from "../spec/settings.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { latestRevision } from "../storage/record.js";
import { isChange } from "./deploy.js";
import { planHelmHooks } from "./helm-hooks.js";
import { type CallOptions, checkSpec, type DeployerConfig } from "./options.js";
import { isWrite, type Plan, planRevision } from "./plan.js";
import { planPrune, unownedMatches } from "./prune.js";
import { chooseRevision } from "./render.js";
import { type Run, readOnly } from "./run.js";
import { loadSource } from "./source.js";

/** {@link Deployer.diff} */
export async function diff(
  config: DeployerConfig,
  spec: ReleaseSpec,
  options: CallOptions,
): Promise<ReleaseDiff> {
  await checkSpec(config, "diff", spec, options);
  return readOnly(config, { operation: "diff", release: spec, spec, options }, async (run) => {
    const { release, store } = run;
    const { name, namespace } = release;
    await store.load();
    const { latest } = store.record;
    const revision = hasSource(spec)
      ? await chooseRevision(run, await loadSource(run, spec), false)
      : await store.getRevision(latestRevision(release, store.record));
    if (!revision) return { name, namespace, changed: false, revision: latest?.revision ?? 0, changes: [] };
    // The live objects still hold the secrets of the revision before.
    if (latest && revision.isNew) await store.readRevision(latest);

    const plan = await planRevision(run, revision);
    const hooks = await planHelmHooks(run, revision);
    run.deadline.checkpoint("dry run");
    const byHooks = hooks.flatMap(({ event, decision }) => deletionBy(decision, event) ?? []);
    const deletions = [
      ...new Map(byHooks.map((change) => [keyOf(change), change])).values(),
      ...(await pruned(run, plan)),
    ];
    const changes = [...(await dryRun(run, plan)), ...deletions.map((change) => ({ ...change, fields: [] }))];
    return {
      name,
      namespace,
      changed: revision.entry.status !== "deployed" || changes.some(isChange),
      revision: revision.entry.revision,
      changes,
      ...(hooks.length > 0 && {
        hooks: hooks.map(({ event, decision: { object } }) => ({ ...hookRef(object), event })),
      }),
    };
  });
}

const hookRef = (object: Manifest) => ({
  ...refOf(object),
  name: object.metadata.name ?? object.metadata.generateName ?? "",
});

async function dryRun(
  { kube, redactor }: Pick<Run, "kube" | "redactor">,
  { decisions, owner }: Plan,
): Promise<ObjectDiff[]> {
  const redefined = new Set(
    decisions
      .filter((one) => isWrite(one) && isCrd(one.target.ref))
      .map(({ target }) => definedKind(target.object)),
  );
  const errors: LongshoreError[] = [];

  /** A dry run cannot see what the same run would create first: a namespace, an account, a kind or its new fields. */
  const lacksDependency = ({ target, step }: Decision, { code, message }: LongshoreError) =>
    redefined.has(kindKey(target.ref)) ||
    (step === "create" &&
      (code === "KUBE_NOT_FOUND" ||
        code === "KUBE_UNKNOWN_KIND" ||
        (code === "KUBE_FORBIDDEN" && /not found|was found/.test(message))));

  const changes = await mapConcurrent(decisions, kube.concurrency, async (decision): Promise<ObjectDiff> => {
    const { ref, object } = decision.target;
    if (decision.step === "skip") return { ...ref, action: "skipped", reason: decision.reason, fields: [] };
    const before = decision.step === "create" ? undefined : decision.live;
    /** Without the server's answer, only the fields that would be sent can be compared. */
    const fields = (after?: Manifest) =>
      before ? diffFields(before, after ?? object, { redactor, partial: !after }) : [];
    try {
      const { action, live, unchecked } = await applyObject(kube, decision, owner, true);
      return {
        ...ref,
        action,
        fields: action === "unchanged" ? [] : fields(action === "recreated" ? undefined : live),
        ...(unchecked && { unchecked }),
      };
    } catch (error) {
      if (kube.signal.aborted || !isLongshoreError(error)) throw error;
      if (!lacksDependency(decision, error)) errors.push(error);
      return { ...ref, action: before ? "updated" : "created", fields: fields() };
    }
  });
  throwAll(errors);
  return changes;
}

async function pruned(run: Run, plan: Plan): Promise<ObjectChange[]> {
  const prune = await planPrune(run, plan);
  if (!prune) return [];
  const unowned = await Promise.all(prune.steps.map(({ group }) => unownedMatches(run, prune, group)));
  const deleted = [...prune.steps.flatMap(({ entries }) => entries), ...unowned.flat()];
  return [...deleted.map((object) => ({ ...refOf(object), action: "deleted" as const })), ...prune.orphaned];
}
