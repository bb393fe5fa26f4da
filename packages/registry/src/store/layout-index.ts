import { formatImageName, type ImageName } from "@longshore/core";
import { isRecord, sha256 } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import { type Descriptor, OCI_INDEX } from "../oci/manifest.js";

/** An `index.json`. What other tools put there is kept as it is. */
export interface LayoutIndex {
  readonly manifests: readonly Descriptor[];
  readonly annotations?: Readonly<Record<string, string>>;
}

/** An image's place in an index. */
export interface LayoutEntry {
  readonly name: ImageName;
  readonly descriptor: Descriptor;
  /** The resource that it is kept for. Absent for a plain pull. */
  readonly owner?: string;
  /** What this owner has in the index was there before the resource, and must stay. */
  readonly adopted?: boolean;
}

const REF_NAME = "org.opencontainers.image.ref.name";
const IMAGE_NAME = "io.containerd.image.name";
const OWNERS = "longshore.dev/owners";
const CREATED_DEPTH = "longshore.dev/created-depth";
const OWNERS_VERSION = 1;
/** Owns what a plain pull or another tool put there. */
const UNMANAGED = "";

export const LAYOUT_MARKER = '{"imageLayoutVersion":"1.0.0"}';
export const emptyIndex = { schemaVersion: 2, mediaType: OCI_INDEX, manifests: [] } as LayoutIndex;

export function parseIndex(bytes: Buffer): LayoutIndex | undefined {
  const json = parseJson(bytes);
  if (!isRecord(json) || json.schemaVersion !== 2) return undefined;
  const manifests = json.manifests ?? [];
  const isEntry = (entry: unknown): entry is Descriptor =>
    isRecord(entry) && typeof entry.digest === "string";
  return Array.isArray(manifests) && manifests.every(isEntry) ? { ...json, manifests } : undefined;
}

function ownership(entry: Descriptor): Record<string, unknown> {
  const json = parseJson(entry.annotations?.[OWNERS] ?? "");
  return isRecord(json) ? json : {};
}

/** Whether a later release has recorded owners in a way that this one would misread. */
export function isTooNew(index: LayoutIndex): boolean {
  return index.manifests.some((entry) => Number(ownership(entry).version) > OWNERS_VERSION);
}

export function ownersOf(entry: Descriptor): string[] {
  const { owners } = ownership(entry);
  return Array.isArray(owners) ? owners.map(String) : [UNMANAGED];
}

function annotate(entry: Descriptor, changes: Record<string, string | undefined>): Descriptor {
  const annotations = Object.entries({ ...entry.annotations, ...changes });
  return {
    ...entry,
    annotations: Object.fromEntries(
      annotations.filter((pair): pair is [string, string] => pair[1] !== undefined),
    ),
  };
}

/** The entry with other owners, or no entry if it has none left. */
function ownedBy(entry: Descriptor, owners: string[]): Descriptor[] {
  const managed = owners.some((owner) => owner !== UNMANAGED);
  return owners.length === 0
    ? []
    : [
        annotate(entry, {
          [OWNERS]: managed
            ? JSON.stringify({ version: OWNERS_VERSION, owners: owners.toSorted() })
            : undefined,
        }),
      ];
}

function disown(entry: Descriptor, owner: string, successors: string[] = []): Descriptor[] {
  const owners = ownersOf(entry);
  if (!owners.includes(owner)) return [entry];
  return ownedBy(entry, [...new Set([...owners.filter((other) => other !== owner), ...successors])]);
}

export function findOwned(index: LayoutIndex, owner: string): Descriptor | undefined {
  return index.manifests.find((entry) => ownersOf(entry).includes(owner));
}

export const refNameOf = (entry: Descriptor): string | undefined => entry.annotations?.[REF_NAME];
export const imageNameOf = (entry: Descriptor): string | undefined => entry.annotations?.[IMAGE_NAME];

/** The name under which an index lists an image: by its tag if it has one. */
export const listedName = ({ digest, ...name }: ImageName): string =>
  formatImageName(name.tag === undefined ? { ...name, digest } : name);

const isManaged = (index: LayoutIndex) =>
  index.manifests.some((entry) => ownersOf(entry).some((owner) => owner !== UNMANAGED));

/**
 * How many components of the index's path resources created: 0 if the layout existed, 1 if only its directory did, 2 if
 * the parent directory did, and so on. The index keeps this for whichever resource is deleted last.
 */
export function createdDepth(index: LayoutIndex | undefined): number {
  if (!index || !isManaged(index)) return 0;
  const depth = Number(index.annotations?.[CREATED_DEPTH]);
  return Number.isInteger(depth) ? depth : 2;
}

export function withCreatedDepth(index: LayoutIndex, depth: number): LayoutIndex {
  const { [CREATED_DEPTH]: _, ...others } = index.annotations ?? {};
  const annotations =
    isManaged(index) && depth !== 2 ? { ...others, [CREATED_DEPTH]: String(depth) } : others;
  return { ...index, annotations: Object.keys(annotations).length > 0 ? annotations : undefined };
}

export function withoutOwner(index: LayoutIndex, owner: string): LayoutIndex {
  return { ...index, manifests: index.manifests.flatMap((entry) => disown(entry, owner)) };
}

/** The image spec's grammar for `ref.name`. It is stricter than a tag's, and tools refuse a name that breaks it. */
function isRefName(name: string | undefined): name is string {
  const isComponent = (part: string) => /^[a-z\d]+((--|[-._:@+])[a-z\d]+)*$/i.test(part);
  return name?.split("/").every(isComponent) ?? false;
}

/** A valid `ref.name` for an image whose own name is not one. The hash keeps it apart from similar names. */
function toRefName(fullName: string): string {
  const readable = fullName.replace(/[^a-z\d]+/gi, (run) => (/^[-.:@/]$/.test(run) ? run : "-"));
  return `${readable.replace(/^\W|\W$/g, "")}-${sha256(fullName).slice(0, 8)}`;
}

/** Adds an image in place of what its owner had, or for a plain pull, in place of what had its name. */
export function withEntry(index: LayoutIndex, added: LayoutEntry): LayoutIndex {
  const { name, descriptor, owner = UNMANAGED, adopted } = added;
  const fullName = formatImageName(name);
  const named = (entry: Descriptor) => entry.annotations?.[IMAGE_NAME] === fullName;
  const mustStay = (entry: Descriptor) => adopted && entry.digest !== descriptor.digest;
  const kept = index.manifests.flatMap((entry) => {
    if (owner === UNMANAGED && !named(entry)) return entry;
    return disown(entry, owner, mustStay(entry) ? [UNMANAGED] : []);
  });
  const twin = kept.find((entry) => named(entry) && entry.digest === descriptor.digest);
  // An older image that others still hold stays, but no longer answers to the tag.
  const others = kept
    .filter((entry) => entry !== twin)
    .map((entry) => (named(entry) ? annotate(entry, { [REF_NAME]: undefined }) : entry));
  // Tools select by this, and two repositories can have one tag.
  const taken = others.some((entry) => entry.annotations?.[REF_NAME] === name.tag);
  const current = index.manifests
    .filter(named)
    .map((entry) => entry.annotations?.[REF_NAME])
    .find(isRefName);
  const refName = current ?? [taken ? undefined : name.tag, fullName].find(isRefName) ?? toRefName(fullName);
  const listed = annotate(descriptor, { [IMAGE_NAME]: fullName, [REF_NAME]: refName });
  return { ...index, manifests: [...others, ...ownedBy(listed, [...(twin ? ownersOf(twin) : []), owner])] };
}
