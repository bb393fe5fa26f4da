import { LongshoreError, secret } from "@longshore/core";
import { canonicalJson } from "@longshore/core/internal";
import { keyOf, type Manifest, refOf } from "@longshore/kube";
import { ignoreRenderFailure, type PreparedChart, type RenderedChart } from "../charts/prepare.js";
import { confidentialStrings } from "../charts/public-words.js";
import { contentDigest, type Recording, type Rendering } from "../charts/rendering.js";
import {
  asRecorded,
  findInstallOnly,
  ownObjects,
  releaseFlags,
  rerender,
  storableRecording,
} from "../charts/rerender.js";
import { findByContent, givenSecrets, maskRenderError, traceSecrets } from "../charts/trace-secrets.js";
import { chartName, newHelmRelease } from "../helm/release.js";
import { isNamespace } from "../objects/kinds.js";
import type { HistoryEntry } from "../storage/record.js";
import type { Analysis, Revision, RevisionContent } from "../storage/revision.js";
import { isReleaseStorage } from "./prune.js";
import type { ReleaseRun } from "./run.js";
import { applyAfterRender, applyTransform, isSourceOf, type Source } from "./source.js";

/** What a source rendered to, before the caller's functions. */
interface Rendered {
  /** Undefined if the chart no longer renders as that revision. */
  rendering: Rendering | undefined;
  analysis: Analysis;
  recording?: Recording;
}

/** The latest revision if the source still renders to it, and otherwise a new one. Undefined if a hook aborts. */
export async function chooseRevision(
  run: ReleaseRun,
  source: Source,
  force: boolean,
): Promise<Revision | undefined> {
  const { release, kube, deadline, store } = run;
  const { latest, deployed, nextRevision: revision, state } = store.record;
  // Refuse to adopt a Helm release of the same name: we would prune its objects.
  if (!store.exists && state.helm && !source.helmRecord && !source.settings.takeOwnership) {
    const { subject } = release;
    const message = `The ${subject} was made by helm, and this spec keeps no Helm record. Choose another name, or set takeOwnership to replace it and drop its Helm record.`;
    throw new LongshoreError("RELEASE_NOT_OWNER", message, { subject });
  }
  deadline.checkpoint("render");
  const postRender = postRenderer(run, source);
  const inputs = {
    source: source.digest,
    capabilities: source.chart?.capabilities,
    analysis: source.analysis,
  };

  const earlier =
    latest && isSourceOf(source, latest) && !force ? await renderLatest(run, source, latest) : undefined;
  if (latest && earlier?.rendering) {
    const result = await postRender(earlier.rendering, earlier.analysis);
    if (!result) return undefined;
    if (contentDigest(result.content.rendering) === latest.content) {
      const content = { ...result.content, recording: earlier.recording };
      return { ...result, content, entry: { ...latest, ...inputs }, isNew: false };
    }
  }

  let rendered: RenderedChart | undefined;
  let result;
  if (source.chart) {
    const { chart } = source;
    const flags = { revision, isUpgrade: deployed !== undefined };
    // With the same chart and values, the passwords, certificates and timestamps that it generated stay.
    const replay = { random: earlier?.recording?.random, clock: earlier?.recording?.clock };
    rendered = await chart.render(flags, { replay }).catch(async (error: unknown) => {
      throw await maskRenderError(chart, flags, error);
    });
    const { objects, crds, hooks, notes, context } = rendered;
    result = await postRender(
      { objects, crds, hooks, notes, context },
      await analyse(chart, rendered, release.namespace),
    );
  } else result = await postRender(source.rendering, source.found);
  if (!result) return undefined;

  const { content } = result;
  const { objects, hooks } = content.rendering;
  const { clock } = kube;
  const recording =
    rendered?.recording && storableRecording(rendered.recording, releaseObjects(run, content));
  const previous = rendered && source.helmRecord ? await store.readHelmRelease(deployed) : undefined;
  const helmRelease =
    rendered && source.helmRecord
      ? await newHelmRelease(
          { ...rendered, hooks },
          { ...release, revision, clock, previous, objects: content.original && objects },
        )
      : undefined;
  const entry: HistoryEntry = {
    revision,
    status: "pending",
    createdAt: helmRelease?.info.last_deployed ?? new Date(clock.now()).toISOString(),
    description: deployed ? "Upgrade" : "Install",
    kind: deployed ? "upgrade" : "install",
    chart: source.chart && chartName(source.chart.chart.metadata),
    ...inputs,
    content: contentDigest(content.rendering),
    helm: helmRelease && {},
  };
  return { ...result, content: { ...content, recording }, entry, isNew: true, helmRelease };
}

/** Whether the last run succeeded with this very source. A transform may read anything, so it is called. */
export async function matchesLastSuccess(run: ReleaseRun, load: () => Promise<Source>): Promise<boolean> {
  const { latest, state } = run.store.record;
  if (state.phase !== "Succeeded") return false;
  const source = await load();
  if (!latest || !isSourceOf(source, latest) || latest.capabilities !== source.chart?.capabilities)
    return false;
  if (canonicalJson(state.settings) !== canonicalJson(source.settings)) return false;
  const transformed = state.lastSuccess?.transformed;
  if (!source.transform) return transformed === undefined;
  const rendering = (await renderLatest(run, source, latest))?.rendering;
  return (
    !!rendering &&
    transformed === contentDigest((await applyTransform(run, rendering, source.transform)).rendering)
  );
}

/** Applies the transform and then the `afterRender` hooks. They are called once for the same objects. */
function postRenderer(run: ReleaseRun, { settings, transform, secrets, chart }: Source) {
  async function edit(original: Rendering) {
    const first = await applyTransform(run, original, transform);
    const second = await applyAfterRender(run, first.rendering);
    return second && { first, second };
  }
  const edits = new Map<string, ReturnType<typeof edit>>();

  return async (
    original: Rendering,
    analysis: Analysis,
  ): Promise<Pick<Revision, "content" | "transformed"> | undefined> => {
    run.redactor.add(secret(analysis.secrets));
    if (chart) run.config.addSecrets?.(secret(confidentialStrings(chart, original, analysis.secrets)));
    const digest = contentDigest(original);
    if (!edits.has(digest)) edits.set(digest, edit(original));
    const { first, second } = (await edits.get(digest)) ?? {};
    if (!first || !second) return undefined;

    const { objects, hooks } = second.rendering;
    const edited = contentDigest(second.rendering) !== digest;
    const content: RevisionContent = {
      ...analysis,
      settings,
      rendering: edited ? { ...original, objects, hooks } : original,
      original: edited && original.context ? original : undefined,
      secrets: [...new Set([...secrets, ...analysis.secrets, ...first.secrets, ...second.secrets])],
      secretKeys: [...(analysis.secretKeys ?? []), ...first.secretKeys, ...second.secretKeys],
      secretFields: second.secretFields(first.secretFields(analysis.secretFields ?? {})),
    };
    return { content, transformed: transform && contentDigest(first.rendering) };
  };
}

/** What the source of the latest revision renders to now. Undefined if that revision's Secret was deleted. */
async function renderLatest(
  run: ReleaseRun,
  source: Source,
  entry: HistoryEntry,
): Promise<Rendered | undefined> {
  if (!source.chart) return { rendering: source.rendering, analysis: source.found };
  const { chart } = source;
  const content = await run.store.readRevision(entry);
  if (!content) return undefined;
  const { settings, rendering, original: stored = rendering, recording, ...storedAnalysis } = content;
  const looksUp = recording && chart.replays ? Object.keys(recording.lookup).length > 0 : chart.looksUp;
  const sameInputs = !looksUp && entry.capabilities === chart.capabilities;
  const sameSecrets = entry.analysis === source.analysis;
  if (sameInputs && sameSecrets) return { rendering: stored, analysis: storedAnalysis, recording };

  const mine = releaseObjects(run, content);
  const now = sameInputs
    ? stored
    : await rerender(chart, { rendering: stored, recording, mine }, run.kube.signal);
  if (sameSecrets) return { rendering: now, analysis: storedAnalysis, recording };

  // An older Longshore stored it, or the same values are now wrapped in secret() at other places.
  const options = {
    replay: { random: recording?.random, clock: recording?.clock },
    view: asRecorded(mine, recording),
  };
  const repeat = chart.replays
    ? await chart.render(releaseFlags(stored), options).catch(ignoreRenderFailure)
    : undefined;
  const analysis = repeat
    ? await analyse(chart, repeat, run.release.namespace)
    : findByContent(stored, givenSecrets(chart));
  // Notes with other random values than the stored ones would mislead.
  return {
    rendering: now,
    analysis: repeat?.notes === stored.notes ? analysis : { ...analysis, maskedNotes: undefined },
    recording,
  };
}

async function analyse(chart: PreparedChart, rendered: RenderedChart, namespace: string): Promise<Analysis> {
  return {
    ...(await traceSecrets(chart, rendered)),
    installOnly: await findInstallOnly(chart, rendered, namespace),
  };
}

/** All that the release has written: a revision's objects, those still to be pruned, its records and its namespace. */
function releaseObjects(
  { release, store }: Pick<ReleaseRun, "release" | "store">,
  { rendering }: RevisionContent,
) {
  const { namespace } = release;
  const alsoOwn = (live: Manifest) =>
    store.record.inventory.has(keyOf(refOf(live))) ||
    (isNamespace(live)
      ? live.metadata.name === namespace
      : live.metadata.namespace === namespace && isReleaseStorage(live));
  return ownObjects(rendering, namespace, alsoOwn);
}
