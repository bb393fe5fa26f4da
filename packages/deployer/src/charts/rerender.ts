// Decides whether a chart with the same files and values needs a new revision, and which fields drift repair must
// leave alone. Both come from replaying a render while the chart sees the release's own objects in another state.
import { type Json, messageOf } from "@longshore/core";
import { isRecord, joinPath, mapValues, own, parseFieldPath, sameValue } from "@longshore/core/internal";
import { keyOf, type Manifest, type ObjectRef, refOf, secretData } from "@longshore/kube";
import { stringAt } from "@longshore/readiness/internal";
import { systemClock } from "@longshore/waiter";
import { isCrd, isSecretKind } from "../objects/kinds.js";
import { differsOnlyRandomly } from "./nondeterminism.js";
import {
  ignoreRenderFailure,
  mentions,
  type PreparedChart,
  type RenderedChart,
  type RenderOptions,
} from "./prepare.js";
import {
  allObjects,
  contentDigest,
  objectName,
  type Recording,
  type Rendering,
  type View,
} from "./rendering.js";

/** What a release itself has put into the cluster. */
export interface OwnObjects {
  has(live: Manifest): boolean;
  /** The manifest that the release applies for an object. */
  manifest(ref: ObjectRef): Manifest | undefined;
  /** Whether one of its CRDs or APIServices serves the group of `example.com/v1` or `example.com/v1/Kind`. */
  serves(apiVersion: string): boolean;
}

/** `alsoOwn` recognises what the release has written besides `rendering`, such as its records and pruned objects. */
export function ownObjects(
  rendering: Rendering,
  namespace: string,
  alsoOwn: (live: Manifest) => boolean = () => false,
): OwnObjects {
  const objects = allObjects(rendering).map(({ object }) => object);
  // Discovery is not needed if each object is listed both as namespaced and as cluster-scoped.
  const byKey = new Map(
    objects.flatMap((object) =>
      [object.metadata.namespace ?? namespace, undefined].map(
        (scope) => [keyOf({ ...refOf(object), namespace: scope }), object] as const,
      ),
    ),
  );
  const groups = objects.flatMap((object) =>
    isCrd(object) || object.kind === "APIService" ? stringAt(object, "spec.group") : [],
  );
  return {
    has: (live) => byKey.has(keyOf(refOf(live))) || alsoOwn(live),
    manifest: (ref) => byKey.get(keyOf(ref)),
    serves: (apiVersion) => groups.includes(apiVersion.split("/")[0]),
  };
}

const isList = (key: string) => (JSON.parse(key) as string[])[3] === "";
const objectsIn = (key: string, found: Json | undefined) =>
  (isRecord(found) ? (isList(key) ? found.items : [found]) : []) as Manifest[];

/** The answer to a lookup, with other objects in it. */
const withObjects = (key: string, found: Json, objects: Manifest[]): Json =>
  (isList(key) && isRecord(found) ? { ...found, items: objects } : (objects[0] ?? null)) as Json;

/** A recording to store. It keeps only the release's own objects of each lookup, since others' may hold their secrets. */
export function storableRecording(recording: Recording, mine: OwnObjects): Recording {
  const lookup = Object.entries(recording.lookup).map(([key, found]) => {
    // A release's records hold earlier recordings, and would nest.
    const kept = objectsIn(key, found)
      .filter((live) => mine.has(live))
      .map((live) =>
        mine.manifest(refOf(live)) || !/^(helm\.sh|longshore\.dev)\//.test(String(live.type))
          ? live
          : { ...live, data: {} },
      );
    return [key, withObjects(key, found, kept)] as const;
  });
  return { ...recording, lookup: Object.fromEntries(lookup) };
}

/** Shows the release's own objects and APIs as the recorded render saw them, or as absent, and all else as it is now. */
export function asRecorded(mine: OwnObjects, recording: Recording | undefined): View {
  return (kind, key, now) => {
    const then = recording?.[kind][key];
    if (kind === "lookup") {
      const position = ({ metadata }: Manifest) => `${metadata.namespace ?? ""}/${metadata.name ?? ""}`;
      const others = objectsIn(key, now).filter((live) => !mine.has(live));
      const all = [...objectsIn(key, then), ...others].sort((a, b) => (position(a) < position(b) ? -1 : 1));
      return withObjects(key, now, all);
    }
    if (kind !== "capability" || key === "kubeVersion") return now;
    if (key !== "apiVersions") return mine.serves(key.slice("has:".length)) ? (then ?? false) : now;
    return (now as string[]).filter(
      (api) => !mine.serves(api) || (then as string[] | undefined)?.includes(api),
    );
  };
}

/** Shows the release's own objects without what others have edited, and without their status. */
export function asApplied(mine: OwnObjects): View {
  return (kind, key, now) => {
    if (kind !== "lookup") return now;
    const restore = (live: Manifest) => {
      const manifest = mine.manifest(refOf(live));
      if (!manifest) return live;
      const { data, ...fields } = asStored(manifest);
      return {
        ...(overlay(live, fields) as Manifest),
        ...(live.data !== undefined && { data: data ?? {} }),
        ...(live.status !== undefined && { status: {} }),
      };
    };
    return withObjects(key, now, objectsIn(key, now).map(restore));
  };
}

/** A manifest as the API server returns it, which for a Secret is without `stringData`. */
function asStored(manifest: Manifest): Manifest {
  if (!isSecretKind(manifest)) return manifest;
  const { stringData, ...rest } = manifest;
  const data = Array.from(
    secretData(manifest),
    ([key, bytes]) => [key, Buffer.from(bytes).toString("base64")] as const,
  );
  return { ...rest, data: Object.fromEntries(data) };
}

/** `wanted` over `live`, keeping what the server has filled in, such as a Service's `clusterIP` and node ports. */
function overlay(live: unknown, wanted: unknown): unknown {
  if (isRecord(live) && isRecord(wanted))
    return { ...live, ...mapValues(wanted, (value, key) => overlay(own(live, key), value)) };
  if (Array.isArray(live) && Array.isArray(wanted) && live.length === wanted.length)
    return wanted.map((item, index) => overlay(live[index], item));
  // The server drops an empty field.
  return wanted === null || (wanted === "" && live === undefined) ? live : wanted;
}

/** A stored render of a chart. */
export interface StoredRender {
  rendering: Rendering;
  /** Missing if the helm program or the caller's renderer made it. */
  recording: Recording | undefined;
  mine: OwnObjects;
}

/** The `.Release` that a rendering was made with. A rollback has that of the revision that it restores. */
export const releaseFlags = ({ context }: Rendering) => ({
  revision: context?.Release.Revision ?? 1,
  isUpgrade: context?.Release.IsUpgrade ?? false,
});

/**
 * What a chart with the same files and values renders to now. That is the stored rendering unless something that it
 * reads has changed, and finding what the release itself wrote is no change. Undefined if it no longer renders.
 */
export async function rerender(
  chart: PreparedChart,
  { rendering: stored, recording, mine }: StoredRender,
  signal: AbortSignal,
): Promise<Rendering | undefined> {
  const release = releaseFlags(stored);
  let replay: Partial<Recording> = { random: recording?.random, clock: recording?.clock };

  /** The outcome is a digest or an error message: a chart may refuse to be installed over its own objects. */
  async function attempt(options: RenderOptions): Promise<{ rendered?: RenderedChart; outcome: string }> {
    try {
      const rendered = await chart.render(release, { replay, ...options });
      return { rendered, outcome: contentDigest(rendered) };
    } catch (error) {
      return { rendered: ignoreRenderFailure(error), outcome: messageOf(error) };
    }
  }

  /** Without a recording, the fields that differ between two renders are taken to be random, and do not count. */
  async function matchesStored(rendered: Rendering | undefined, view?: View): Promise<boolean> {
    if (!rendered || contentDigest(rendered) === contentDigest(stored)) return rendered !== undefined;
    if (recording && chart.replays) return false;
    const later: View = (kind, key, value) =>
      kind === "clock"
        ? new Date(Date.parse(value as string) + CLOCK_SHIFT).toISOString()
        : view
          ? view(kind, key, value)
          : value;
    const objects = (one: Rendering) => allObjects(one).map(({ object }) => trimStrings(object));
    // Another renderer reads the real time. Its second repeat reveals a timestamp that is rounded to seconds.
    for (const pause of chart.replays ? [0] : [0, 1000]) {
      await systemClock.sleep(pause, { signal });
      const repeat = (await attempt({ replay: { lookup: replay.lookup }, view: later })).rendered;
      if (repeat && differsOnlyRandomly(objects(stored), objects(rendered), objects(repeat))) return true;
    }
    return false;
  }

  const live = await attempt({});
  const drawn = live.rendered?.recording;
  if (drawn)
    replay = {
      ...drawn,
      random: { ...replay.random, ...drawn.random },
      clock: { ...replay.clock, ...drawn.clock },
    };
  if (await matchesStored(live.rendered)) return stored;
  if (!chart.replays) return live.rendered;

  // It differs. That is no change if nobody has edited what it reads of its own objects, and all else is as it was.
  if ((await attempt({ view: asApplied(mine) })).outcome !== live.outcome) return live.rendered;
  const view = asRecorded(mine, recording);
  return (await matchesStored((await attempt({ view })).rendered, view)) ? stored : live.rendered;
}

/** Longshore 0.1 trimmed each document, and with it a block scalar at its end. */
function trimStrings(value: unknown): unknown {
  if (typeof value === "string") return value.trimEnd();
  if (Array.isArray(value)) return value.map(trimStrings);
  return isRecord(value) ? mapValues(value, trimStrings) : value;
}

/** 400 days, an hour, a minute and a second, which changes every part of a date. */
const CLOCK_SHIFT = ((400 * 24 + 1) * 3600 + 61) * 1000;

/** A field that an install sets otherwise than an upgrade. The empty path stands for the whole object. */
export interface InstallField {
  path: string;
  /** Missing if an upgrade does not set it. */
  upgraded?: unknown;
}

/** By {@link objectName}. */
export type InstallOnly = Record<string, InstallField[]>;

/** The paths that drift repair leaves alone: those that no upgrade sets, and those that already have an upgrade's value. */
export function pathsToLeave(fields: readonly InstallField[] = [], live: Manifest | undefined): string[] {
  const liveValue = (path: string) =>
    parseFieldPath(path)?.reduce<unknown>((parent, step) => own(parent, step as string | number), live);
  return fields.flatMap(({ path, upgraded }) =>
    upgraded === undefined || sameValue(upgraded, liveValue(path)) ? path : [],
  );
}

/** The fields and objects that an install sets, and that an upgrade with the same input would drop or set otherwise. */
export async function findInstallOnly(
  chart: PreparedChart,
  install: RenderedChart,
  namespace: string,
): Promise<InstallOnly> {
  const { release, recording: replay } = install;
  const values = JSON.stringify(chart.values.plain);
  const tellsApart = ["IsInstall", "IsUpgrade"].some(
    (flag) => values.includes(flag) || mentions(chart, flag),
  );
  if (release.isUpgrade || !replay || !tellsApart) return {};
  const render = (isUpgrade: boolean, view?: View) =>
    chart.render({ ...release, isUpgrade }, { replay, view }).catch(ignoreRenderFailure);

  let [before, after]: (Rendering | undefined)[] = [install, await render(true)];
  if (!after) {
    // Many charts refuse an upgrade unless they find the passwords that the install generated.
    const mine = ownObjects(install, namespace);
    const installed: View = (kind, key, found) => {
      if (kind !== "lookup" || found !== null) return found;
      const [apiVersion = "", type = "", scope, name = ""] = JSON.parse(key) as string[];
      const manifest = mine.manifest({ apiVersion, kind: type, namespace: scope, name });
      return withObjects(key, null, manifest ? [asStored(manifest)] : []);
    };
    [before, after] = [(await render(false, installed)) ?? install, await render(true, installed)];
  }
  if (!before || !after) return {};

  const upgraded = new Map(after.objects.map(({ object }) => [keyOf(refOf(object)), asStored(object)]));
  const entries = before.objects.map(({ object }): [string, InstallField[]] => {
    const other = upgraded.get(keyOf(refOf(object)));
    return [objectName(object), other ? differingFields(asStored(object), other) : [{ path: "" }]];
  });
  return Object.fromEntries(entries.filter(([, fields]) => fields.length > 0));
}

/** The fields of `value` that `other` lacks or has otherwise, as paths for `ignoreFields`, which end in a key. */
export function differingFields(value: unknown, other: unknown, path = ""): InstallField[] {
  if (sameValue(value, other)) return [];
  const whole = [{ path, upgraded: other ?? undefined }];
  if (isRecord(value) && Object.keys(value).length > 0)
    return Object.entries(value).flatMap(([key, item]) =>
      differingFields(item, own(other, key), joinPath(path, key)),
    );
  if (!Array.isArray(value) || !Array.isArray(other) || !value.every(isRecord))
    return isRecord(value) && isRecord(other) ? [] : whole;
  if (value.length !== other.length && !value.every((item) => "name" in item)) return whole;
  return value.flatMap((item, index) => {
    const { name } = item;
    const counterpart: unknown =
      name === undefined ? other[index] : (other.find((one) => own(one, "name") === name) ?? { name });
    return differingFields(item, counterpart, joinPath(path, index));
  });
}
