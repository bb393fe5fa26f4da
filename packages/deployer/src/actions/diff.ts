import { isLongshoreError, type LongshoreError, secret } from "@longshore/core";
import {
  canonicalJson,
  diffValues,
  isRecord,
  joinPath,
  MASK,
  mapConcurrent,
  mapValues,
} from "@longshore/core/internal";
import { kindKey, type Manifest } from "@longshore/kube";
import { secretValueKeys } from "../charts/public-words.js";
import { allObjects, collectPaths, type FieldPaths, objectName } from "../charts/rendering.js";
import { toManifest } from "../helm/release.js";
import type { SourcedObject } from "../manifests/index.js";
import { applyObject } from "../objects/apply.js";
import type { Decision } from "../objects/decide.js";
import { diffFields } from "../objects/diff.js";
import { throwAll } from "../objects/errors.js";
import { definedKind, isCrd, isSecretKind } from "../objects/kinds.js";
import { maskKeys, maskPath, redactableSecretData } from "../objects/secrets.js";
import { digestOf } from "../objects/target.js";
import type { ObjectDiff, PreviewedObject, ReleaseDiff, RenderedRelease } from "../spec/results.js";
import { hasSource } from "../spec/settings.js";
import type { ReleaseSpec } from "../spec/spec.js";
import { latestRevision } from "../storage/record.js";
import { type Revision, secretAnalysis } from "../storage/revision.js";
import { isChange } from "./deploy.js";
import { deletedByHooks, hookRef, planHelmHooks } from "./helm-hooks.js";
import { type CallOptions, checkSpec, type DeployerConfig, type DiffOptions } from "./options.js";
import { isWrite, type Plan, planRevision } from "./plan.js";
import { previousLookup } from "./previous.js";
import { plannedChanges, planPrune } from "./prune.js";
import { chooseRevision } from "./render.js";
import { type ReleaseRun, readOnly } from "./run.js";
import { loadSource, type Source } from "./source.js";

/** {@link Deployer.diff} */
export async function diff(
  config: DeployerConfig,
  spec: ReleaseSpec,
  options: DiffOptions,
): Promise<ReleaseDiff> {
  await checkSpec(config, "diff", spec, options);
  return readOnly(config, { operation: "diff", release: spec, spec, options }, async (run) => {
    const { release, store } = run;
    const { name, namespace } = release;
    const { source, revision } = await resolveRevision(run, spec);
    if (!revision)
      return { name, namespace, changed: false, revision: store.record.latest?.revision ?? 0, changes: [] };
    const earlier = await store.readLiveRevisions(revision.entry);
    const analyses = [revision, ...earlier].map(({ content }) => secretAnalysis(content));
    const secretFields = collectPaths(analyses.flatMap((one) => Object.entries(one.secretFields)));
    const secretKeys = new Set(analyses.flatMap((one) => one.secretKeys ?? []));

    const plan = await planRevision(run, revision, previousLookup(run, revision, earlier));
    const hooks = await planHelmHooks(run, revision);
    run.deadline.checkpoint("dry run");
    const prune = await planPrune(run, plan);
    const deletions = [...deletedByHooks(hooks), ...(prune ? await plannedChanges(run, prune) : [])];
    const changes = [
      ...(await dryRun(run, plan, secretFields, secretKeys)),
      ...deletions.map((change) => ({ ...change, fields: [] })),
    ];
    const lostValues = await findLostValues(run, revision, secretKeys);
    return {
      name,
      namespace,
      changed: revision.entry.status !== "deployed" || changes.some(isChange),
      revision: revision.entry.revision,
      changes,
      ...(hooks.length > 0 && {
        hooks: hooks.map(hookRef),
      }),
      ...(lostValues.length > 0 && { lostValues }),
      ...(source && { digest: publicDigest(run, source, revision) }),
    };
  });
}

/** {@link Deployer.render} */
export async function render(
  config: DeployerConfig,
  spec: ReleaseSpec,
  options: CallOptions,
): Promise<RenderedRelease> {
  await checkSpec(config, "render", spec, options);
  return readOnly(config, { operation: "diff", release: spec, spec, options }, async (run) => {
    const { revision } = await resolveRevision(run, spec);
    return { manifest: revision ? await toManifest(maskedObjects(run, revision)) : "" };
  });
}

/** The revision that a reconcile of the spec would deploy, or the latest if the spec only names a release. */
async function resolveRevision(
  run: ReleaseRun,
  spec: ReleaseSpec,
): Promise<{ source?: Source; revision: Revision | undefined }> {
  const { release, store } = run;
  await store.load();
  if (!hasSource(spec)) return { revision: await store.getRevision(latestRevision(release, store.record)) };
  const source = await loadSource(run, spec);
  return { source, revision: await chooseRevision(run, source, false) };
}

/** A revision's objects without the data of Secrets, and without anything derived from a `secret()`. */
function maskedObjects({ redactor }: Pick<ReleaseRun, "redactor">, { content }: Revision): SourcedObject[] {
  const { secretFields, secretKeys } = secretAnalysis(content);
  const objects = allObjects(content.rendering);
  redactor.add(secret(redactableSecretData(objects.map(({ object }) => object))));
  return objects.map(({ object, origin }) => {
    const paths = new Set([
      ...(secretFields[objectName(object)] ?? []),
      ...(isSecretKind(object) ? ["data", "stringData"] : []),
    ]);
    function mask(value: unknown, path: string, inSecret: boolean): unknown {
      const hidden = inSecret || paths.has(path);
      if (Array.isArray(value)) return value.map((item, index) => mask(item, joinPath(path, index), hidden));
      if (isRecord(value)) return mapValues(value, (item, key) => mask(item, joinPath(path, key), hidden));
      return (inSecret ? !/^(apiVersion|kind|metadata\.name(space)?)$/.test(path) : hidden) ? MASK : value;
    }
    const masked = paths.size > 0 ? mask(object, "", false) : object;
    return { object: redactor.data(maskKeys(masked, new Set(secretKeys)) as Manifest), origin };
  });
}

/** A weak password could be guessed from a digest that covers it. */
function publicDigest(run: Pick<ReleaseRun, "redactor">, { chart }: Source, revision: Revision): string {
  const { original, recording } = revision.content;
  const isRepeatable = recording && [recording.random, recording.clock, recording.lookup].every(isEmpty);
  // What a transform does shows only in the objects, which can be pinned if the next render gives the same.
  const objects = !chart || (original && isRepeatable) ? maskedObjects(run, revision) : [];
  const values = chart && maskKeys(chart.values.tree, new Set(secretValueKeys(chart)));
  return digestOf(canonicalJson([chart?.filesDigest, values, objects.map(({ object }) => object)]));
}

const isEmpty = (draws: object) => Object.keys(draws).length === 0;

async function findLostValues(
  { redactor, store }: Pick<ReleaseRun, "redactor" | "store">,
  { helmRelease }: Revision,
  secretKeys: ReadonlySet<string>,
): Promise<string[]> {
  const deployed = helmRelease && (await store.readHelmRelease(store.record.deployed));
  return diffValues(deployed?.config ?? {}, helmRelease?.config ?? {}, { expand: true })
    .filter(({ after }) => after === undefined)
    .map(({ path }) => redactor.text(maskPath(path, secretKeys)));
}

async function dryRun(
  { kube, redactor }: Pick<ReleaseRun, "kube" | "redactor">,
  { decisions, owner }: Plan,
  secretFields: FieldPaths,
  secretKeys: ReadonlySet<string>,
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

  const changes = await mapConcurrent(
    decisions,
    kube.concurrency,
    async (decision): Promise<PreviewedObject> => {
      const { ref, object } = decision.target;
      if (decision.step === "skip") return { ...ref, action: "skipped", reason: decision.reason, fields: [] };
      const seen = decision.step === "create" ? undefined : decision.live;
      const secretPaths = new Set(secretFields[objectName(object)]);
      /** Without the server's answer, only the fields that would be sent can be compared. */
      const fields = (after?: Manifest, before = seen) =>
        before
          ? diffFields(before, after ?? object, { redactor, secretPaths, secretKeys, partial: !after })
          : [];
      try {
        const { action, live, before, unchecked, predicted } = await applyObject(kube, decision, owner, true);
        return {
          ...ref,
          action,
          fields: action === "unchanged" ? [] : fields(action === "recreated" ? undefined : live, before),
          ...(unchecked && { unchecked }),
          ...(predicted && { predicted: fields(predicted) }),
        };
      } catch (error) {
        if (kube.signal.aborted || !isLongshoreError(error)) throw error;
        if (!lacksDependency(decision, error)) errors.push(error);
        const unchecked =
          error.code === "KUBE_NOT_FOUND" && /namespace/i.test(error.message)
            ? "its namespace does not exist yet"
            : "it needs a CRD or another object that does not exist yet";
        return { ...ref, action: seen ? "updated" : "created", fields: fields(), unchecked };
      }
    },
  );
  throwAll(errors);
  return changes;
}
