import { decodeText } from "@longshore/yaml/text";
import { type HelmHook, hookFrom, isHook } from "../helm/hook.js";
import { isBlank, joinManifest, splitTemplate, type TemplateDocument } from "../helm/manifest.js";
import { checkObject, objectsOf, parseManifests, type SourcedObject } from "../manifests/index.js";
import type { RenderedFile } from "./renderer.js";

/** The order in which Helm installs kinds, and so lists them in a record. Others follow by name. */
const KIND_ORDER =
  `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget
  ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim
  CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList
  RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment
  HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration
  ValidatingWebhookConfiguration`.split(/\s+/);

/** Sorts what templates printed into the release's objects and its hooks, in Helm's order. */
export async function readTemplates(
  templates: readonly RenderedFile[],
): Promise<{ objects: SourcedObject[]; hooks: HelmHook[]; manifest: string }> {
  const { parseYaml } = await import("@longshore/yaml");
  const documents = templates
    .toSorted((a, b) => compare(a.path, b.path))
    .flatMap(({ path, content }) => splitTemplate(path, content))
    .map((document) => {
      const parsed = parseYaml(`${document.text}\n`, document.origin);
      const kind = (parsed[0]?.value as { kind?: unknown } | undefined)?.kind;
      return { document, parsed, kind: typeof kind === "string" ? kind : "" };
    })
    .sort((a, b) => rank(a.kind) - rank(b.kind) || compare(a.kind, b.kind));

  const objects: SourcedObject[][] = [];
  const hooks: HelmHook[] = [];
  const listed: TemplateDocument[] = [];
  for (const { document, parsed } of documents) {
    const [first] = parsed;
    if (first && isHook(first.value)) {
      const hook = hookFrom(checkObject(first.value, first.origin, { generated: true }), document);
      if (hook) hooks.push(hook);
    } else {
      objects.push(parsed.filter(({ value }) => !isBlank(value)).flatMap(objectsOf));
      listed.push(document);
    }
  }
  return { objects: objects.flat(), hooks, manifest: joinManifest(listed) };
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

function rank(kind: string): number {
  const index = KIND_ORDER.indexOf(kind);
  return index === -1 ? KIND_ORDER.length : index;
}

const compare = (a: string, b: string) => Number(a > b) - Number(a < b);
