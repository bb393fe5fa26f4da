import { joinManifest, sortManifests } from "@longshore/helm/internal";
import { decodeText } from "@longshore/yaml/text";
import { type HelmHook, hookFrom } from "../helm/hooks.js";
import { isBlank } from "../helm/release.js";
import { objectsOf, parseManifests, type SourcedObject } from "../manifests/index.js";
import type { RenderedFile } from "./renderer.js";

/** Sorts what templates printed into the release's objects and its hooks, in Helm's order. */
export async function readTemplates(
  templates: readonly RenderedFile[],
): Promise<{ objects: SourcedObject[]; hooks: HelmHook[]; manifest: string }> {
  const { documents, hooks } = await sortManifests(templates);
  return {
    objects: documents.flatMap(({ parsed }) => (parsed && !isBlank(parsed.value) ? objectsOf(parsed) : [])),
    // A hook's object is checked only when it runs, so a faulty test does not block an install.
    hooks: hooks.flatMap((hook) => {
      const { kind, name, annotations } = hook;
      return hookFrom({ apiVersion: "", kind, metadata: { name, annotations } }, hook) ?? [];
    }),
    manifest: joinManifest(documents),
  };
}

/** The objects in files of `crds/`. */
export async function readCrds(files: readonly RenderedFile[]): Promise<SourcedObject[]> {
  const manifests = files.filter(({ path }) => /\.(ya?ml|json)$/i.test(path));
  const parsed = manifests.map(({ path, content }) => parseManifests(decodeText(content, path), path));
  // A subchart that is there under two aliases brings its CRDs twice. Helm lets the first one stand.
  const seen = new Set<string>();
  return (await Promise.all(parsed)).flat().filter(({ object: { kind, metadata } }) => {
    const key = `${kind}/${metadata.namespace ?? ""}/${metadata.name ?? ""}`;
    return !seen.has(key) && seen.add(key);
  });
}
