import { isLongshoreError } from "@longshore/core";
import { systemClock } from "@longshore/waiter";
import { differsOnlyByChance } from "../charts/index.js";
import { hookObjects } from "../helm/index.js";
import type { Ledger } from "../storage/ledger.js";
import type { HistoryEntry } from "../storage/record.js";
import type { Run } from "./run.js";
import { readRevision } from "../storage/earlier.js";
import { contentOf, type Rendering } from "../storage/rendering.js";
import type { Source } from "./source.js";

/** Milliseconds before each repeat of a render. The second lets a time that is cut to seconds show itself. */
const PAUSES = [0, 1000];

/**
 * What the source of a revision comes to now. A chart's stored render stands, and with it what the chart made up at
 * random, unless the cluster has given the chart a reason to come out otherwise. Undefined if it no longer renders.
 */
export async function renderAgain(
  run: Run,
  ledger: Ledger,
  source: Source,
  entry: HistoryEntry,
): Promise<Rendering | undefined> {
  const content = source.chart === undefined ? undefined : await readRevision(run, ledger, entry);
  const stored = content?.original ?? content?.rendering;
  if (stored && !source.looksUp && entry.capabilities === source.capabilities) return stored;

  const isUpgrade = entry.kind !== "install";
  const render = async () => (await source.render({ revision: entry.revision, isUpgrade })).rendering;
  const now = await render().catch((error: unknown) => {
    // A chart may refuse to be installed over what it has installed. Helm would render an upgrade.
    if (isUpgrade || !isLongshoreError(error, "CHART_RENDER_FAILED")) throw error;
    return undefined;
  });
  if (!now || !stored || contentOf(now) === contentOf(stored)) return now;

  const [before, after] = await Promise.all([objectsIn(stored), objectsIn(now)]);
  for (const pause of PAUSES) {
    // A renderer reads the real time, whatever the run's clock.
    await systemClock.sleep(pause, { signal: run.signal });
    if (differsOnlyByChance(before, after, await objectsIn(await render()))) return stored;
  }
  return now;
}

async function objectsIn({ objects, crds, hooks }: Rendering): Promise<unknown[]> {
  return [...objects, ...crds, ...(await hookObjects(hooks))].map(({ object }) => object);
}
