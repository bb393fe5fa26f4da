import { formatImageName, type ImageName } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import { type Descriptor, OCI_INDEX } from "../oci/manifest.js";

/** An `index.json`. What other tools put there is kept as it is. */
export interface LayoutIndex {
  readonly manifests: readonly Descriptor[];
}

/** An image's place in an index. */
export interface Entry {
  readonly name: ImageName;
  readonly descriptor: Descriptor;
  /** The resource that it is kept for. Absent for a plain pull. */
  readonly owner?: string;
}

const REF_NAME = "org.opencontainers.image.ref.name";
const IMAGE_NAME = "io.containerd.image.name";
const OWNERS = "longshore.dev/owners";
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

function ownersOf(entry: Descriptor): string[] {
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

function disown(entry: Descriptor, owner: string): Descriptor[] {
  const owners = ownersOf(entry);
  return owners.includes(owner)
    ? ownedBy(
        entry,
        owners.filter((other) => other !== owner),
      )
    : [entry];
}

export function findOwned(index: LayoutIndex, owner: string): Descriptor | undefined {
  return index.manifests.find((entry) => ownersOf(entry).includes(owner));
}

export function withoutOwner(index: LayoutIndex, owner: string): LayoutIndex {
  return { ...index, manifests: index.manifests.flatMap((entry) => disown(entry, owner)) };
}

/** Adds an image in place of what its owner had, or for a plain pull, in place of what had its name. */
export function withEntry(index: LayoutIndex, { name, descriptor, owner = UNMANAGED }: Entry): LayoutIndex {
  const fullName = formatImageName(name);
  const named = (entry: Descriptor) => entry.annotations?.[IMAGE_NAME] === fullName;
  const kept = index.manifests.flatMap((entry) =>
    owner !== UNMANAGED || named(entry) ? disown(entry, owner) : entry,
  );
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
    .find(Boolean);
  const refName = current ?? (name.tag === undefined || taken ? fullName : name.tag);
  const added = annotate(descriptor, { [IMAGE_NAME]: fullName, [REF_NAME]: refName });
  return { ...index, manifests: [...others, ...ownedBy(added, [...(twin ? ownersOf(twin) : []), owner])] };
}
