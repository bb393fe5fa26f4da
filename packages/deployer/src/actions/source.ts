import { abortable, is, LongshoreError, messageOf, revealAll, secret } from "@longshore/core";
import { isRecord, secretTexts, throwIfAborted } from "@longshore/core/internal";
import { type Manifest, toPlainJson } from "@longshore/kube";
import { prepareChart, type RenderedChart } from "../charts/index.js";
import { hookObjects, hookOf, isHook } from "../helm/hook.js";
import { chartName } from "../helm/release.js";
import { checkObject, loadManifests, objectsOf } from "../manifests/index.js";
import { redactableSecretData } from "../objects/secrets.js";
import { digestOf } from "../objects/target.js";
import { settingsOf, wantsHelmRecord } from "../spec/settings.js";
import type { ReleaseSettings, ReleaseSpec, Transform } from "../spec/spec.js";
import { contentDigest, type Rendering } from "../storage/revision.js";
import type { Run } from "./run.js";

/** A spec whose files have been read. */
export interface Source {
  settings: ReleaseSettings;
  transform: Transform | undefined;
  helmRecord: boolean;
  /** Of every input of the render, except the cluster. */
  digest: string;
  /** The strings in its secrets. The login to a chart's server is not among them. */
  secrets: string[];
  /** The chart's name and version. */
  chart?: string;
  /** What the chart reads of the cluster: a digest of its capabilities, and whether it may call `lookup`. */
  capabilities?: string;
  looksUp?: boolean;
  render(release: {
    revision: number;
    isUpgrade: boolean;
  }): Promise<{ rendering: Rendering; chart?: RenderedChart }>;
}

/** Reads the manifests, or fetches the chart and its values. */
export async function loadSource(
  {
    config,
    release,
    kube,
    deadline,
    redactor,
  }: Pick<Run, "config" | "release" | "kube" | "deadline" | "redactor">,
  spec: ReleaseSpec,
): Promise<Source> {
  deadline.checkpoint("load");
  const { name, namespace } = release;
  const { signal } = kube;
  const { chart, values, skipSchemaValidation, manifests = [], transform } = spec;
  const helmRecord = wantsHelmRecord(spec);
  const secrets = secretTexts({ ...spec, chart: undefined });
  const common = { settings: settingsOf(spec), transform, helmRecord };

  if (chart === undefined) {
    const rendering = { objects: await loadManifests(manifests, { signal }), crds: [], hooks: [] };
    return {
      ...common,
      secrets,
      digest: contentDigest(rendering),
      render: () => Promise.resolve({ rendering }),
    };
  }

  const request = { chart, values, name, namespace, skipSchemaValidation, skipCrds: spec.crds === "skip" };
  // The caller's provider or renderer may ignore the signal.
  const prepared = await abortable(prepareChart(request, { ...config, signal, onEvent: kube.emit }), signal);
  redactor.add(secret(prepared.secrets));
  return {
    ...common,
    secrets: [...secrets, ...prepared.secrets],
    digest: digestOf(`${prepared.digest} ${helmRecord}`),
    chart: chartName(prepared.chart.metadata),
    capabilities: prepared.capabilities,
    looksUp: prepared.looksUp,
    async render({ revision, isUpgrade }) {
      const rendered = await abortable(prepared.render({ revision, isUpgrade }, { signal }), signal);
      const { objects, crds, hooks, notes } = rendered;
      const { name: Name, version: Version, appVersion: AppVersion } = prepared.chart.metadata;
      const context = {
        Values: revealAll(rendered.values),
        Release: {
          Name: name,
          Namespace: namespace,
          Revision: revision,
          IsUpgrade: isUpgrade,
          IsInstall: !isUpgrade,
        },
        Chart: { Name, Version, AppVersion },
      };
      return { rendering: { objects, crds, hooks, notes, context }, chart: rendered };
    },
  };
}

/** A rendering after a caller's function, with the strings of the secrets that it put in. */
export interface Edited {
  rendering: Rendering;
  secrets: string[];
}

/** Applies the spec's transform, if there is one. */
export async function applyTransform(
  run: Pick<Run, "release" | "kube" | "redactor">,
  rendering: Rendering,
  transform: Transform | undefined,
): Promise<Edited> {
  if (!transform) return { rendering, secrets: [] };
  const { signal } = run.kube;
  return edit(run, rendering, "transform", async (objects) => {
    try {
      return (await abortable(Promise.resolve(transform(objects)), signal)) ?? objects;
    } catch (cause) {
      throwIfAborted(signal);
      const { subject } = run.release;
      const message = `The transform of ${subject} failed: ${messageOf(cause)}`;
      throw new LongshoreError("RELEASE_EXTENSION_FAILED", message, { subject, cause });
    }
  });
}

/** Applies the `afterRender` hooks. Undefined if they abort. */
export async function applyAfterRender(
  run: Pick<Run, "release" | "redactor" | "extensions">,
  rendering: Rendering,
): Promise<Edited | undefined> {
  if (!run.extensions.has("afterRender")) return { rendering, secrets: [] };
  let abort: boolean | undefined;
  const edited = await edit(run, rendering, "afterRender", async (objects) => {
    const result = await run.extensions.call("afterRender", { objects });
    abort = result.abort;
    return result.objects ?? objects;
  });
  return abort ? undefined : edited;
}

/** Calls a caller's function with copies of the objects, and validates what it returns like any manifest. */
async function edit(
  { release: { subject }, redactor }: Pick<Run, "release" | "redactor">,
  rendering: Rendering,
  editor: string,
  change: (objects: Manifest[]) => Promise<unknown>,
): Promise<Edited> {
  const given = [...rendering.objects, ...(await hookObjects(rendering.hooks))];
  const origins = new Map(given.map(({ object, origin }) => [identify(object), origin]));
  const copies = structuredClone(given.map(({ object }) => object));
  redactor.add(secret(redactableSecretData(copies)));

  const returned = await change(copies);
  if (!Array.isArray(returned)) {
    const message = `The ${editor} of ${subject} must return a list of objects, or nothing.`;
    throw new LongshoreError("RELEASE_EXTENSION_FAILED", message, { subject });
  }
  is.throwIfInvalid(`the ${editor} of ${subject}`, is.data(returned, "objects"));
  redactor.add(returned);
  const result: Rendering = { ...rendering, objects: [], hooks: [] };
  for (const [index, item] of (returned as unknown[]).entries()) {
    const origin = origins.get(identify(item)) ?? { file: `${editor}[${index}]` };
    const value = toPlainJson(item, origin.file);
    // Helm's annotations mean nothing outside a chart.
    if (rendering.context && isHook(value)) {
      const hook = await hookOf({ object: checkObject(value, origin, { generated: true }), origin });
      if (hook) result.hooks.push(hook);
    } else result.objects.push(...objectsOf({ value, origin }));
  }
  return { rendering: result, secrets: secretTexts(returned) };
}

const identify = (object: unknown) =>
  isRecord(object) && isRecord(object.metadata)
    ? JSON.stringify([object.kind, object.metadata.namespace, object.metadata.name])
    : "";
