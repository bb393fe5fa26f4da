import { LongshoreError } from "@longshore/core";
import { canonicalJson } from "@longshore/core/internal";
import { newHelmRelease } from "../helm/index.js";
import type { Ledger } from "../storage/ledger.js";
import type { HistoryEntry } from "../storage/record.js";
import type { Run } from "./run.js";
import { renderAgain } from "./render.js";
import { readHelmRelease } from "../storage/earlier.js";
import { contentOf, type Rendering } from "../storage/rendering.js";
import { predecessor, type Revision } from "../storage/revision.js";
import type { Source } from "./source.js";
import { afterRender, transformed } from "./transform.js";

/** The latest revision if the source still comes to the same, and else a fresh one. Undefined if a hook aborts. */
export async function chooseRevision(
  run: Run,
  ledger: Ledger,
  source: Source,
  force: boolean,
): Promise<Revision | undefined> {
  refuseHelmsRelease(run, ledger, source);
  run.checkpoint("render");
  const { settings, transform } = source;
  const finished = new Map<string, Promise<Pick<Revision, "rendering" | "transformed"> | undefined>>();

  /** The caller's functions see the same objects only once. */
  async function finish(original: Rendering): Promise<Omit<Revision, "entry" | "fresh"> | undefined> {
    const edit = async () => {
      const changed = await transformed(run, original, transform);
      const rendering = await afterRender(run, changed);
      return rendering && { rendering, transformed: transform && contentOf(changed) };
    };
    const edited = finished.get(contentOf(original)) ?? edit();
    finished.set(contentOf(original), edited);
    const result = await edited;
    if (!result) return undefined;
    if (contentOf(result.rendering) === contentOf(original))
      return { ...result, settings, rendering: original };
    const { objects, hooks } = result.rendering;
    return {
      ...result,
      settings,
      rendering: { ...original, objects, hooks },
      original: original.context && original,
    };
  }

  const latest = ledger.record.history.at(-1);
  const repeated =
    latest?.source === source.digest && !force && (await renderAgain(run, ledger, source, latest));
  if (repeated) {
    const again = await finish(repeated);
    if (!again) return undefined;
    if (contentOf(again.rendering) === latest.content) {
      latest.capabilities = source.capabilities;
      return { ...again, entry: latest, fresh: false };
    }
  }

  const before = predecessor(ledger);
  const revision = ledger.next;
  const { rendering: original, chart } = await source.render({ revision, isUpgrade: before !== undefined });
  const result = await finish(original);
  if (!result) return undefined;

  const { name, namespace, clock } = run;
  const { objects, hooks } = result.rendering;
  const helmRelease =
    chart && source.helmRecord
      ? await newHelmRelease(
          { ...chart, hooks },
          {
            name,
            namespace,
            revision,
            clock,
            previous: await readHelmRelease(run, before),
            objects: result.original && objects,
          },
        )
      : undefined;
  const entry: HistoryEntry = {
    revision,
    status: "pending",
    createdAt: helmRelease?.info.last_deployed ?? new Date(clock.now()).toISOString(),
    description: before ? "Upgrade" : "Install",
    kind: before ? "upgrade" : "install",
    chart: source.chart,
    source: source.digest,
    capabilities: source.capabilities,
    content: contentOf(result.rendering),
    helm: helmRelease && {},
  };
  return { ...result, entry, fresh: true, helmRelease };
}

/** Whether a source is what the last successful run deployed. A transform may read anything, so it is asked. */
export async function isAsLastTime(run: Run, ledger: Ledger, source: Source): Promise<boolean> {
  const { history, settings, lastSuccess } = ledger.record;
  const latest = history.at(-1);
  if (latest?.source !== source.digest || canonicalJson(settings) !== canonicalJson(source.settings))
    return false;
  if (latest.capabilities !== source.capabilities) return false;
  const { transform } = source;
  if (!transform) return lastSuccess?.transformed === undefined;
  const again = await renderAgain(run, ledger, source, latest);
  return !!again && lastSuccess?.transformed === contentOf(await transformed(run, again, transform));
}

/** A name that happens to be the same must not prune all that helm has installed under it. */
function refuseHelmsRelease(
  { subject }: Run,
  { stored, record }: Ledger,
  { helmRecord, settings }: Source,
): void {
  if (stored || !record.helm || helmRecord || settings.takeOwnership) return;
  const message = `The ${subject} was made by helm, and this spec keeps no Helm record. Choose another name, or set takeOwnership to replace it and drop its Helm record.`;
  throw new LongshoreError("RELEASE_NOT_OWNER", message, { subject });
}
