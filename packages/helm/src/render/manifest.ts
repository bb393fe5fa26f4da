import { groupBy } from "@longshore/core/internal";
import { type AliasBudget, createAliasBudget, parseYaml, type YamlDocument } from "@longshore/yaml";
import { invalidAt, type Origin } from "@longshore/yaml/text";
import { DecodeError, string, stringMap, struct } from "../chart/decode.js";
import { createPacer } from "../chart/pacer.js";
import { compareBytes, toBytes } from "../go/bytes.js";

/** A file's content, under the path that Helm gives it: `web/charts/db/templates/service.yaml`. */
export interface RenderedFile {
  path: string;
  content: string;
}

/** One YAML document that a template printed. */
export interface ManifestDocument {
  /** Exactly as Helm stores it. */
  text: string;
  origin: Required<Origin>;
  /** Undefined if it holds only comments. */
  parsed: YamlDocument | undefined;
  kind: string;
  name: string | undefined;
  /** As Helm reads them, with a number or a boolean as a string. */
  annotations: Readonly<Record<string, string>>;
}

/** The order in which Helm installs kinds. Others follow by name. */
const KIND_ORDER = `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget
  ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim
  CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList
  RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment
  HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration
  ValidatingWebhookConfiguration`;

const HOOK = "helm.sh/hook";
const HOOK_EVENT = /^((pre|post)-(install|upgrade|rollback|delete)|test(-success)?)$/;

const head = struct({
  apiVersion: string,
  kind: string,
  metadata: struct({ name: string, annotations: stringMap }),
});

/**
 * Cuts what templates printed into documents, and sorts them as Helm does. A hook for an event that Helm does not
 * know, such as Helm 2's `crd-install`, is dropped. With `round`, no integer is a `bigint`.
 */
export async function sortManifests(
  templates: readonly RenderedFile[],
  { round, signal }: { round?: boolean; signal?: AbortSignal } = {},
): Promise<{ documents: ManifestDocument[]; hooks: ManifestDocument[] }> {
  const pace = createPacer(signal);
  const aliasBudget = createAliasBudget();
  const all: ManifestDocument[] = [];
  for (const file of templates.toSorted((a, b) => compareText(a.path, b.path))) {
    for (const { text, origin } of splitTemplate(file)) {
      await pace();
      all.push(readDocument(text, origin, { round, aliasBudget }));
    }
  }

  const byKind = groupBy(all, ({ kind }) => kind);
  const kinds = new Set([...KIND_ORDER.split(/\s+/), ...[...byKind.keys()].sort(compareText)]);
  const sorted = [...kinds].flatMap((kind) => byKind.get(kind) ?? []);
  const isKnown = (event: string) => HOOK_EVENT.test(event.trim().toLowerCase());
  return {
    documents: sorted.filter(({ annotations }) => annotations[HOOK] === undefined),
    hooks: sorted.filter(({ annotations }) => annotations[HOOK]?.split(",").every(isKnown)),
  };
}

/** Documents as the `manifest` of a release record. */
export function joinManifest(documents: readonly { text: string; origin: Origin }[]): string {
  return documents.map(({ text, origin }) => `---\n# Source: ${origin.file}\n${text}\n`).join("");
}

function readDocument(
  text: string,
  origin: Required<Origin>,
  options: { round?: boolean; aliasBudget: AliasBudget },
): ManifestDocument {
  // Helm installs from the joined manifest, where a line break follows each document.
  const [parsed] = parseYaml(`${text}\n`, origin, { ...options, lenient: true });
  try {
    type Head = { kind?: string; metadata?: Partial<Pick<ManifestDocument, "name" | "annotations">> };
    const { kind = "", metadata: { name, annotations = {} } = {} } = head(parsed?.value ?? {}, "") as Head;
    return { text, origin, parsed, kind, name, annotations };
  } catch (error) {
    throw error instanceof DecodeError ? invalidAt(parsed?.origin ?? origin, `${error.message}.`) : error;
  }
}

/**
 * Helm cuts at each `---` that starts a line, and takes the white space around it away. So one that directly follows
 * a cut stays in its document, and the last document keeps its trailing white space.
 */
function* splitTemplate({
  path,
  content,
}: RenderedFile): Generator<{ text: string; origin: Required<Origin> }> {
  let [line, counted] = [1, 0];
  let start = skip(SPACE, content, 0);
  if (content.startsWith("---", start)) start = skip(ASCII_SPACE, content, start + 3);
  while (start < content.length) {
    const cut = content.indexOf("\n---", start);
    let end = cut === -1 ? content.length : cut;
    while (cut !== -1 && end > start && "\t\n\f\r ".includes(content.charAt(end - 1))) end--;
    start = skip(SPACE, content, start);
    for (; (counted = content.indexOf("\n", counted) + 1) > 0 && counted <= start; ) line++;
    counted = start;
    if (start < end) yield { text: content.slice(start, end), origin: { file: path, line } };
    start = cut === -1 ? content.length : skip(ASCII_SPACE, content, cut + 4);
  }
}

/** As Go's `unicode.IsSpace`, and as `\s` in its regular expressions. */
const SPACE = /\p{White_Space}*/uy;
const ASCII_SPACE = /[\t\n\f\r ]*/y;

function skip(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : from;
}

/** Go's `strings.TrimSpace`, for text that starts with none. */
export function trimEnd(text: string): string {
  let end = text.length;
  while (/\p{White_Space}/u.test(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

const compareText = (a: string, b: string) => compareBytes(toBytes(a), toBytes(b));
