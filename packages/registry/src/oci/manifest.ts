import { LongshoreError } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import type { Platform } from "./platform.js";

/** An OCI descriptor, which refers to content by its digest. */
export interface Descriptor {
  readonly mediaType: string;
  readonly digest: string;
  /** In bytes. */
  readonly size: number;
  readonly artifactType?: string;
  readonly platform?: Platform;
  readonly annotations?: Readonly<Record<string, string>>;
  /** The URLs of a foreign layer. */
  readonly urls?: readonly string[];
}

/** The fields that manifests and indexes share. Each is also its own descriptor. */
export interface ManifestBase extends Descriptor {
  /** The raw bytes that the digest was computed from. */
  readonly bytes: Uint8Array;
  /** The manifest that this one refers to, if it is a referrer such as a signature. */
  readonly subject?: Descriptor;
}

/** One image, or another artifact. */
export interface ImageManifest extends ManifestBase {
  readonly kind: "manifest";
  readonly config: Descriptor;
  readonly layers: readonly Descriptor[];
}

/** A list of manifests, usually one for each platform. */
export interface ImageIndex extends ManifestBase {
  readonly kind: "index";
  readonly manifests: readonly Descriptor[];
}

/** An image manifest or an index. Use `kind` to tell them apart. */
export type Manifest = ImageManifest | ImageIndex;

export const OCI_INDEX = "application/vnd.oci.image.index.v1+json";
export const OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json";

export const manifestKinds: ReadonlyMap<string, Manifest["kind"]> = new Map([
  [OCI_INDEX, "index"],
  [OCI_MANIFEST, "manifest"],
  ["application/vnd.docker.distribution.manifest.list.v2+json", "index"],
  ["application/vnd.docker.distribution.manifest.v2+json", "manifest"],
]);

/** Whether a manifest is of an image that runs, as opposed to another artifact. */
export function isRunnable({ config }: ImageManifest): boolean {
  return /^application\/vnd\.(oci\.image\.config|docker\.container\.image)\.v1\+json$/.test(config.mediaType);
}

/** Parses and checks a manifest. `label`, the media type under which it was served or listed, serves if it names none. */
export function parseManifest(
  bytes: Buffer,
  source: { digest: string; subject: string; label?: string },
): Manifest {
  const { digest, subject } = source;
  const invalid = (problem: string) => invalidManifest(subject, problem);
  const json = parseJson(bytes);
  if (!isRecord(json)) throw invalid("it is not a JSON object");

  // Static file servers label everything as plain JSON or text, which says nothing either way.
  const label = manifestKinds.has(source.label ?? "") ? source.label : undefined;
  const declared = typeof json.mediaType === "string" && json.mediaType ? json.mediaType : undefined;
  const mediaType = declared ?? label ?? ("manifests" in json ? OCI_INDEX : OCI_MANIFEST);
  const kind = manifestKinds.get(mediaType);
  if (json.schemaVersion === 1 || !kind) {
    const format = kind ? "Docker's retired schema 1" : JSON.stringify(mediaType.slice(0, 100));
    const message = `${subject} is in a format that is not supported: ${format}. Push it again with a current tool.`;
    throw new LongshoreError("REGISTRY_UNSUPPORTED", message, { subject });
  }
  // One digest must not be an image to one client and an index to another (CVE-2021-41190).
  if (json.manifests && (json.layers ?? json.config)) throw invalid("it is both an index and a manifest");

  const base = {
    mediaType,
    digest,
    size: bytes.length,
    bytes,
    ...describing(json),
    ...(isRecord(json.subject) && { subject: parseDescriptor(json.subject, "subject", subject) }),
  };
  if (kind === "index")
    return { ...base, kind, manifests: parseDescriptors(json.manifests, "manifests", subject) };
  const config = parseDescriptor(json.config, "config", subject);
  return { ...base, kind, config, layers: parseDescriptors(json.layers, "layers", subject) };
}

/** Go writes an empty list as null. */
export function parseDescriptors(list: unknown, path: string, subject: string): Descriptor[] {
  if (list === undefined || list === null) return [];
  if (!Array.isArray(list)) throw invalidManifest(subject, `${path} is not a list`);
  return list.map((item, index) => parseDescriptor(item, `${path}[${index}]`, subject));
}

function parseDescriptor(value: unknown, path: string, subject: string): Descriptor {
  const json = isRecord(value) ? value : {};
  const { mediaType, digest, size, urls } = json;
  // An algorithm that cannot be verified is refused only if that content is wanted.
  if (typeof digest !== "string" || !/^[a-z\d][a-z\d+._-]{0,63}:[\w=-]{1,256}$/.test(digest)) {
    throw invalidManifest(subject, `${path} has no valid digest`);
  }
  if (typeof size !== "number" || !Number.isSafeInteger(size) || size < 0) {
    throw invalidManifest(subject, `${path} has no valid size`);
  }
  const platform = platformOf(json.platform);
  return {
    mediaType: typeof mediaType === "string" ? mediaType : "",
    digest,
    size,
    ...describing(json),
    ...(platform && { platform }),
    ...(Array.isArray(urls) && { urls: urls.filter((url) => typeof url === "string") }),
  };
}

/** The platform in an index's entry or in an image's config, which use the same fields. */
export function platformOf(value: unknown): Platform | undefined {
  const {
    os,
    architecture,
    variant,
    "os.version": version,
    "os.features": features,
  } = isRecord(value) ? value : {};
  if (typeof os !== "string" || typeof architecture !== "string" || !os || !architecture) return undefined;
  return {
    os,
    architecture,
    ...(typeof variant === "string" && { variant }),
    ...(typeof version === "string" && { "os.version": version }),
    ...(Array.isArray(features) && { "os.features": features.map(String) }),
  };
}

function describing({ artifactType, annotations }: Record<string, unknown>): Partial<Descriptor> {
  const texts = (map: object) =>
    Object.entries(map).filter((entry): entry is [string, string] => typeof entry[1] === "string");
  return {
    ...(typeof artifactType === "string" && { artifactType }),
    ...(isRecord(annotations) && { annotations: Object.fromEntries(texts(annotations)) }),
  };
}

export function invalidManifest(subject: string, problem: string): LongshoreError {
  const message = `The manifest of ${subject} is not valid: ${problem}. Check that the server is a registry, or push it again.`;
  return new LongshoreError("REGISTRY_INVALID_MANIFEST", message, { subject });
}
