import { abortable, LongshoreError, messageOf } from "@longshore/core";
import { isRecord, secretTexts, throwIfAborted } from "@longshore/core/internal";
import { type Manifest, toPlainJson } from "@longshore/kube";
import type { Origin } from "@longshore/yaml/text";
import { isHook } from "../helm/hook.js";
import { hookObjects, hookOf } from "../helm/index.js";
import { checkObject, objectsOf } from "../manifests/index.js";
import { redactableSecretData } from "../objects/secrets.js";
import type { Transform } from "../spec/spec.js";
import type { Rendering } from "../storage/rendering.js";
import type { Run } from "./run.js";

/** A rendering after the spec's transform. Without one, it is the same value. */
export async function transformed(
  run: Run,
  rendering: Rendering,
  transform: Transform | undefined,
): Promise<Rendering> {
  if (!transform) return rendering;
  return edited(run, rendering, "transform", async (objects) => {
    try {
      return (await abortable(Promise.resolve(transform(objects)), run.signal)) ?? objects;
    } catch (cause) {
      throwIfAborted(run.signal);
      const { subject } = run;
      throw new LongshoreError(
        "RELEASE_EXTENSION_FAILED",
        `The transform of ${subject} failed: ${messageOf(cause)}`,
        { subject, cause },
      );
    }
  });
}

/** A rendering after the `afterRender` hooks, or undefined if they abort. */
export async function afterRender(run: Run, rendering: Rendering): Promise<Rendering | undefined> {
  if (!run.hasHooks("afterRender")) return rendering;
  let abort: boolean | undefined;
  const result = await edited(run, rendering, "afterRender", async (objects) => {
    const vote = await run.hooks("afterRender", { objects });
    abort = vote.abort;
    return vote.objects ?? objects;
  });
  return abort ? undefined : result;
}

/** Lets a caller's function loose on copies of the objects, and checks what comes back as any manifest is checked. */
async function edited(
  run: Run,
  rendering: Rendering,
  editor: string,
  edit: (objects: Manifest[]) => Promise<unknown>,
): Promise<Rendering> {
  const given = [...rendering.objects, ...(await hookObjects(rendering.hooks))];
  const origins = new Map(given.map(({ object, origin }) => [nameOf(object), origin]));
  const copies = structuredClone(given.map(({ object }) => object));
  run.conceal(redactableSecretData(copies));

  const answer = await edit(copies);
  if (!Array.isArray(answer)) {
    const { subject } = run;
    throw new LongshoreError(
      "RELEASE_EXTENSION_FAILED",
      `The ${editor} of ${subject} must give a list of objects, or nothing.`,
      { subject },
    );
  }
  run.conceal(secretTexts(answer));
  const result: Rendering = { ...rendering, objects: [], hooks: [] };
  for (const [index, item] of (answer as unknown[]).entries()) {
    const origin: Origin = origins.get(nameOf(item)) ?? { file: `${editor}[${index}]` };
    const value = toPlainJson(item, origin.file);
    // Helm's annotations mean nothing outside a chart.
    if (rendering.context && isHook(value)) {
      const hook = await hookOf({ object: checkObject(value, origin, { generated: true }), origin });
      if (hook) result.hooks.push(hook);
    } else result.objects.push(...objectsOf({ value, origin }));
  }
  return result;
}

function nameOf(object: unknown): string {
  return isRecord(object) && isRecord(object.metadata)
    ? JSON.stringify([object.kind, object.metadata.namespace, object.metadata.name])
    : "";
}
