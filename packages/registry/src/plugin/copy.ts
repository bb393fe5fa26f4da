import {
  formatImageName,
  holdsPlaceholder,
  type ImageName,
  is,
  isLongshoreError,
  type Resource,
  type ResourceContext,
} from "@longshore/core";
import { warn } from "../events.js";
import { imageName, platformOption } from "../options.js";
import { resolved, type ResolvedImage } from "../remote/image.js";
import { listTags } from "../remote/listing.js";
import { deleteReference, findDigest, hasMoved, readManifest, type Reference } from "../remote/manifests.js";
import { mapFailFast, type Operation, parseName, requestName } from "../remote/operation.js";
import type { Runner } from "../runner.js";
import { planCopy, push, type PushPlan, type PushSelection, targetName } from "../transfer/push.js";
import { callOptions, unknownImage } from "./context.js";

/** The input of `registry.copy`. */
export interface CopyInput extends PushSelection {
  /** Such as `ghcr.io/acme/web:1.4`. */
  from: string;
  /** Such as `registry.example.com/web:1.4`. With neither tag nor digest it gets the source's tag. */
  to: string;
  /** Delete the copy from the registry when the resource is deleted. Default: false. */
  deleteFromRegistry?: boolean;
}

/** The output of `registry.copy`. The names and `digest` are the target's. */
export interface CopyOutput extends ResolvedImage {
  /** The digest that `from` pointed at. It differs from `digest` only if one platform of an index was copied. */
  sourceDigest: string;
  /** The digests of the referrers that were copied. */
  referrers: string[];
  /** The manifests that the target's repository did not have before, which `deleteFromRegistry` may delete. */
  created: string[];
  /** Set by a refresh that finds the tag on another digest, until the next `up` moves it back. */
  movedTo?: string;
}

/** Stored before the first manifest is written: what is about to be pushed. */
interface Checkpoint {
  /** The digests that the tag may have been given. */
  digests: string[];
  /** The manifests that the repository did not have. */
  created: string[];
  /** The target existed before the resource's creation. */
  existed: boolean;
}

const copyInput = is.object(
  {
    from: imageName,
    to: imageName,
    platform: platformOption,
    referrers: is.boolean,
    deleteFromRegistry: is.boolean,
  } satisfies is.Validators<CopyInput>,
  "from",
  "to",
);

/** The tag that the copy gets, or else its digest as far as the input tells. */
function targetOf({ from, to }: CopyInput): ImageName {
  const source = requestName(from);
  const { tag, digest = source.digest, ...repository } = targetName(parseName(to), source.tag);
  return tag === undefined ? { ...repository, digest } : { ...repository, tag };
}

const identity = (input: CopyInput) =>
  holdsPlaceholder(input) ? input.to : `oci://${formatImageName(targetOf(input))}`;

export function copyResource(runner: Runner, plugin: string): Resource<CopyInput, CopyInput, CopyOutput> {
  const run = <T>(input: CopyInput, context: ResourceContext, work: (op: Operation) => Promise<T>) =>
    runner.run(input.from, callOptions(context), work);
  const planned = (op: Operation, input: CopyInput) => planCopy(op, parseName(input.to), input);

  /** What the target points at now. `digest` is the copy's, for a target that has no tag. */
  function currentDigest(op: Operation, input: CopyInput, digest: string | undefined, beforePush = false) {
    const name = targetOf(input);
    const reference = name.tag ? name : { digest: digest ?? name.digest };
    return findDigest(op.target(name, { actions: "pull" }), reference, { beforePush });
  }

  const copy = (input: CopyInput, prior: CopyOutput | undefined, context: ResourceContext) =>
    run(input, context, async (op) => {
      const plan = await planned(op, input);
      const output = outputOf(plan);
      const { digest, pinned } = output;
      const begun = context.checkpoint as Checkpoint | undefined;
      const isAbsent = async (reference: Reference) =>
        !(await findDigest(plan.target, reference, { beforePush: true }));
      // Only once the blobs are there, which shows that a refusal means "absent" and not "no access".
      await push(plan, async () => {
        const created = new Set([...(begun?.created ?? []), ...(prior?.created ?? [])]);
        // A renamed resource inherits its record, and copies of one image share theirs.
        for (const other of otherCopies(context)) {
          if (other.name === output.name) for (const inherited of other.created) created.add(inherited);
          else if (other.pinned === pinned && other.created.includes(digest)) created.add(digest);
        }
        if (await isAbsent({ digest })) created.add(digest);
        // Earlier versions are remembered only where they will be deleted.
        output.created = [...created].filter((other) => other === digest || input.deleteFromRegistry);
        await context.saveCheckpoint?.({
          digests: [...(begun?.digests ?? []), digest],
          created: [...created],
          existed: begun?.existed ?? !(await isAbsent(output.tag ? { tag: output.tag } : { digest })),
        } satisfies Checkpoint);
      });
      return output;
    });

  async function remove(
    input: CopyInput,
    context: ResourceContext,
    pushed: Omit<Checkpoint, "existed">,
  ): Promise<void> {
    if (!input.deleteFromRegistry) return;
    await run(input, context, async (op) => {
      const name = targetOf(input);
      const target = op.target(name, { actions: "pull,delete" });
      const tagged = name.tag === undefined ? undefined : await findDigest(target, name);
      const siblings = otherCopies(context).filter(
        ({ registry, repository, tag }) =>
          registry === name.registry && repository === name.repository && !tag,
      );
      // A tag that someone has moved is theirs now.
      const ownTag = tagged !== undefined && pushed.digests.includes(tagged) ? name.tag : undefined;
      const inUse = pushed.created.length > 0 ? await digestsInUse(target, ownTag, siblings) : new Set();
      const unused = [...new Set(pushed.created)].filter((digest) => !inUse?.has(digest));
      const repository = `${name.registry}/${name.repository}`;
      const left = [];
      for (const digest of unused) {
        if (inUse) {
          if (!(await deleteReference(target, { digest }))) left.push(`@${digest}`);
        } else if (await findDigest(target, { digest })) {
          const message = `${repository}@${digest} stays, since the registry does not list the tags that may use it. Remove it with the registry's own tools.`;
          warn(op, repository, message);
        }
      }
      // Deleting a manifest takes its tags with it on most registries, and not all of them can delete a tag.
      if (ownTag && (await findDigest(target, name)) && !(await deleteReference(target, name)))
        left.push(`:${ownTag}`);
      if (left.length === 0) return;
      const message = `${left.map((reference) => repository + reference).join(" and ")} stays, since the registry does not allow that deletion. Remove it with the registry's own tools.`;
      warn(op, repository, message);
    });
  }

  return {
    check(input) {
      is.assert(`${plugin}.copy`, input, copyInput);
      if (holdsPlaceholder(input)) return input;
      const { from, to, platform, referrers, deleteFromRegistry } = input;
      return {
        from: formatImageName(requestName(from)),
        to: formatImageName(parseName(to)),
        ...(platform && { platform }),
        ...(referrers && { referrers }),
        ...(deleteFromRegistry && { deleteFromRegistry }),
      };
    },
    identity,
    async find(input, context) {
      if (holdsPlaceholder(input)) return undefined;
      const digest = await run(input, context, async (op) => {
        const name = targetOf(input);
        return currentDigest(
          op,
          input,
          !name.tag && input.platform ? (await planned(op, input)).root.digest : undefined,
          true,
        );
      });
      if (digest === undefined) return undefined;
      return {
        ...resolved(targetOf(input), digest),
        sourceDigest: digest,
        referrers: [],
        created: [],
      };
    },
    create: (input, context) => copy(input, undefined, context),
    async diff(input, { input: before, output }, context) {
      const fields = ["from", "to", "platform", "referrers", "deleteFromRegistry"] as const;
      const paths: string[] = fields.filter((field) => String(input[field]) !== String(before[field]));
      if (holdsPlaceholder(input)) return { action: "update", paths };
      if (identity(input) !== identity(before)) return { action: "replace", paths };
      if (paths.length > 0) return { action: "update", paths };
      await run(input, context, async (op) => {
        const isCurrent = (await currentDigest(op, input, output.digest)) === output.digest;
        if (!isCurrent || (await hasMoved(op, output.sourceDigest))) paths.push("digest");
        else if (input.referrers && (await planned(op, input)).referrers.join() !== output.referrers.join())
          paths.push("referrers");
      });
      return paths.length === 0 ? { action: "same" } : { action: "update", paths };
    },
    update: (input, { output }, context) => copy(input, output, context),
    delete({ input, output }, context) {
      // An update that was killed may have moved the tag.
      const { digests = [], created = [] } = (context.checkpoint as Checkpoint | undefined) ?? {};
      return remove(input, context, {
        digests: [output.digest, ...digests],
        created: [...output.created, ...created],
      });
    },
    async discard(input, context) {
      // Only blobs are written before the checkpoint, and those are for the registry's garbage collection.
      const begun = context.checkpoint as Checkpoint | undefined;
      if (begun && !begun.existed) await remove(input, context, begun);
    },
    async read({ input, output }, context) {
      const digest = await run(input, context, (op) => currentDigest(op, input, output.digest));
      if (digest === undefined) return undefined;
      return digest === output.digest ? output : { ...output, movedTo: digest };
    },
    async dryRun(input, prior, context) {
      if (holdsPlaceholder(input)) return { unchecked: ["The image is known only after apply."] };
      const { digest, name } = outputOf(await run(input, context, (op) => planned(op, input)));
      const before = prior?.output.movedTo ?? prior?.output.digest;
      const fields = before === digest ? [] : [{ path: "digest", before, after: digest }];
      return { digest, steps: [{ action: prior ? "update" : "create", subject: name, fields }] };
    },
    async plan(input, context) {
      if (holdsPlaceholder(input)) return unknownImage();
      const { created: _, ...known } = outputOf(await run(input, context, (op) => planned(op, input)));
      return known;
    },
  };
}

function outputOf({ target, root, sourceDigest, referrers }: PushPlan): CopyOutput {
  return { ...resolved(target.name, root.digest), sourceDigest, referrers, created: [] };
}

const otherCopies = ({ siblings }: ResourceContext): CopyOutput[] =>
  (siblings?.() ?? []).flatMap(({ kind, output }) =>
    kind === "copy" && output ? (output as CopyOutput) : [],
  );

/**
 * The manifests that the repository's other tags or other copies point at, and those under their indexes at any depth.
 * Undefined if the registry does not list the tags.
 */
async function digestsInUse(
  op: Operation,
  ownTag: string | undefined,
  copies: CopyOutput[],
): Promise<Set<string> | undefined> {
  const ignoreMissing = (error: unknown) => {
    if (!isLongshoreError(error, "REGISTRY_NOT_FOUND")) throw error;
    return undefined;
  };
  const tags = (await listTags(op).catch(ignoreMissing))?.filter((tag) => tag !== ownTag);
  if (!tags) return undefined;
  const used = new Set<string>();
  let references: Reference[] = [
    ...tags.map((tag) => ({ tag })),
    ...copies.map(({ digest }) => ({ digest })),
  ];
  while (references.length > 0) {
    const manifests = await mapFailFast(references, op, (reference) =>
      readManifest(op, reference).catch(ignoreMissing),
    );
    references = [];
    for (const manifest of manifests) {
      if (manifest) used.add(manifest.digest);
      for (const { digest, mediaType } of manifest?.kind === "index" ? manifest.manifests : []) {
        if (!used.has(digest) && /\.(index|list)\./.test(mediaType)) references.push({ digest });
        used.add(digest);
      }
    }
  }
  return used;
}
