import { isLongshoreError, LongshoreError } from "@longshore/core";
import { canonicalJson } from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import { differsOnlyByChance } from "../charts/index.js";
import { hookObjects } from "../helm/hook.js";
import { newHelmRelease } from "../helm/release.js";
import type { HistoryEntry } from "../storage/record.js";
import { contentDigest, type Rendering, type Revision } from "../storage/revision.js";
import type { Run } from "./run.js";
import { applyAfterRender, applyTransform, type Source } from "./source.js";

/** The latest revision if the source still renders to it, and otherwise a new one. Undefined if a hook aborts. */
export async function chooseRevision(
  run: Run,
  source: Source,
  force: boolean,
): Promise<Revision | undefined> {
  const { release, kube, deadline, store } = run;
  const { record } = store;
  const { settings, transform } = source;
  // Refuse to adopt a Helm release of the same name: we would prune its objects.
  if (!store.exists && record.state.helm && !source.helmRecord && !settings.takeOwnership) {
    const { subject } = release;
    const message = `The ${subject} was made by helm, and this spec keeps no Helm record. Choose another name, or set takeOwnership to replace it and drop its Helm record.`;
    throw new LongshoreError("RELEASE_NOT_OWNER", message, { subject });
  }
  deadline.checkpoint("render");

  async function postRender(
    original: Rendering,
  ): Promise<Pick<Revision, "content" | "transformed"> | undefined> {
    const first = await applyTransform(run, original, transform);
    const second = await applyAfterRender(run, first.rendering);
    if (!second) return undefined;
    const secrets = [...new Set([...source.secrets, ...first.secrets, ...second.secrets])];
    const edited = contentDigest(second.rendering) !== contentDigest(original);
    const rendering = edited ? second.rendering : original;
    return {
      content: { settings, secrets, rendering, original: edited && original.context ? original : undefined },
      transformed: transform && contentDigest(first.rendering),
    };
  }

  const { latest, deployed, nextRevision: revision } = record;
  const repeated =
    latest?.source === source.digest && !force ? await rerender(run, source, latest) : undefined;
  let result = repeated && (await postRender(repeated));
  if (repeated && !result) return undefined;
  if (result && latest && contentDigest(result.content.rendering) === latest.content)
    return { ...result, entry: { ...latest, capabilities: source.capabilities }, isNew: false };

  const { rendering, chart } = await source.render({ revision, isUpgrade: deployed !== undefined });
  if (result && repeated && contentDigest(repeated) === contentDigest(rendering)) {
    // The caller's functions have seen these objects already.
    const { objects, hooks } = result.content.rendering;
    const original = result.content.original && rendering;
    result = {
      ...result,
      content: { ...result.content, rendering: { ...rendering, objects, hooks }, original },
    };
  } else result = await postRender(rendering);
  if (!result) return undefined;

  const { content } = result;
  const { objects, hooks } = content.rendering;
  const { clock } = kube;
  const helmRelease =
    chart && source.helmRecord
      ? await newHelmRelease(
          { ...chart, hooks },
          {
            ...release,
            revision,
            clock,
            previous: await store.readHelmRelease(deployed),
            objects: content.original && objects,
          },
        )
      : undefined;
  const entry: HistoryEntry = {
    revision,
    status: "pending",
    createdAt: helmRelease?.info.last_deployed ?? new Date(clock.now()).toISOString(),
    description: deployed ? "Upgrade" : "Install",
    kind: deployed ? "upgrade" : "install",
    chart: source.chart,
    source: source.digest,
    capabilities: source.capabilities,
    content: contentDigest(content.rendering),
    helm: helmRelease && {},
  };
  return { ...result, entry, isNew: true, helmRelease };
}

/** Whether the last run succeeded with this very source. A transform may read anything, so it is called. */
export async function matchesLastSuccess(run: Run, load: () => Promise<Source>): Promise<boolean> {
  const { latest, state } = run.store.record;
  if (state.phase !== "Succeeded") return false;
  const source = await load();
  if (latest?.source !== source.digest || latest.capabilities !== source.capabilities) return false;
  if (canonicalJson(state.settings) !== canonicalJson(source.settings)) return false;
  const transformed = state.lastSuccess?.transformed;
  if (!source.transform) return transformed === undefined;
  const repeated = await rerender(run, source, latest);
  return (
    !!repeated &&
    transformed === contentDigest((await applyTransform(run, repeated, source.transform)).rendering)
  );
}

/** Milliseconds before each repeat of a render. The second reveals a timestamp that is rounded to seconds. */
const PAUSES = [0, 1000];

/** What the source of a revision renders to now. Undefined if it no longer renders. */
async function rerender(
  { kube, store }: Run,
  source: Source,
  entry: HistoryEntry,
): Promise<Rendering | undefined> {
  const content = source.chart === undefined ? undefined : await store.readRevision(entry);
  const stored = content?.original ?? content?.rendering;
  if (stored && !source.looksUp && entry.capabilities === source.capabilities) return stored;

  const isUpgrade = entry.kind !== "install";
  const render = async () => (await source.render({ revision: entry.revision, isUpgrade })).rendering;
  const now = await render().catch((error: unknown) => {
    // A chart may refuse to be installed over what it has installed. Helm would render an upgrade.
    if (isUpgrade || !isLongshoreError(error, "CHART_RENDER_FAILED")) throw error;
    return undefined;
  });
  if (!now || !stored || contentDigest(now) === contentDigest(stored)) return now;

  const [before, after] = await Promise.all([objectsIn(stored), objectsIn(now)]);
  for (const pause of PAUSES) {
    // A renderer reads the real time, whatever the run's clock.
    await systemClock.sleep(pause, { signal: kube.signal });
    if (differsOnlyByChance(before, after, await objectsIn(await render()))) return stored;
  }
  return now;
}

async function objectsIn({ objects, crds, hooks }: Rendering): Promise<unknown[]> {
  return [...objects, ...crds, ...(await hookObjects(hooks))].map(({ object }) => object);
}
