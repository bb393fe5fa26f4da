import { open, stat } from "node:fs/promises";
import { join, posix } from "node:path";
import { type ImageName, LongshoreError, sameImageName, tryParseImageName } from "@longshore/core";
import { ignoreCodes, isRecord, throwIfAborted } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import { limits } from "../limits.js";
import { blobPath, contentMismatch, createDigester, digestOf } from "../oci/digest.js";
import {
  type Descriptor,
  type Manifest,
  manifestKinds,
  OCI_MANIFEST,
  parseDescriptors,
  parseManifest,
} from "../oci/manifest.js";
import { blocksOf } from "./files.js";
import { imageNameOf, refNameOf } from "./layout-index.js";
import { listTar, type TarMember } from "./tar.js";

/** Images on disk, for reading: an OCI layout, a tar of one, or a tar from `docker save`. */
export interface Archive {
  /** The image that `ref` names; else the only one; else the one that is named like `target`. */
  select(ref: string | undefined, target: ImageName): Promise<{ manifest: Manifest; tag?: string }>;
  /** Verified. */
  manifest(descriptor: Descriptor): Promise<Manifest>;
  /** The listed manifests whose subject is `digest`. */
  referrers(digest: string): Promise<Manifest[]>;
  has(digest: string): Promise<boolean>;
  /** Unverified. Each chunk is valid only until the next. */
  read(digest: string, offset: number): AsyncIterable<Buffer>;
}

/** An image that an archive lists. */
interface Listed {
  names: string[];
  /** Equal for entries of the same image. */
  id: string;
  load: () => Promise<Manifest>;
}

export async function openArchive(path: string, signal: AbortSignal | undefined): Promise<Archive> {
  const invalid = (problem: string) =>
    new LongshoreError("REGISTRY_INVALID_LAYOUT", `${path} cannot be pushed: ${problem}.`, { subject: path });
  const locate = await openFiles(path, invalid);
  /** Where a Docker archive keeps its blobs, which it does not name by digest. */
  const aliases = new Map<string, string>();
  const nameOf = (digest: string) => aliases.get(digest) ?? blobPath(digest);

  async function* readFile(name: string, offset = 0): AsyncGenerator<Buffer> {
    const found = await locate(name);
    if (!found) throw invalid(`it lacks ${name}. If it has only some platforms of an index, set platform`);
    const handle = await open(found.file);
    try {
      for await (const block of blocksOf(handle, found.start + offset, found.start + found.size)) {
        throwIfAborted(signal);
        yield block;
      }
    } finally {
      await handle.close();
    }
  }

  async function readWhole(name: string): Promise<Buffer> {
    if (((await locate(name))?.size ?? 0) > limits.pageBytes) throw invalid(`${name} is too large for JSON`);
    const parts: Buffer[] = [];
    for await (const block of readFile(name)) parts.push(Buffer.from(block));
    return Buffer.concat(parts);
  }

  async function manifest({ digest, mediaType: label }: Descriptor): Promise<Manifest> {
    const subject = `${digest} in ${path}`;
    const bytes = await readWhole(blobPath(digest));
    if (digestOf(bytes, digest) !== digest)
      throw contentMismatch(subject, "its content does not match its digest");
    return parseManifest(bytes, { digest, subject, label });
  }

  /** Such an archive has no manifest, so the image gets a new one. Its layers stay as they are, compressed or not. */
  async function convertDockerImage({ Config, Layers }: Record<string, unknown>): Promise<Manifest> {
    async function describe(file: unknown, mediaType: string): Promise<Descriptor> {
      const name = posix.join(String(file));
      const digester = createDigester();
      let [size, magic] = [0, ""];
      for await (const block of readFile(name)) {
        magic ||= block.toString("hex", 0, 4);
        digester.update(block);
        size += block.length;
      }
      const digest = digester.digest();
      aliases.set(digest, name);
      const compression = magic.startsWith("1f8b") ? "+gzip" : magic === "28b52ffd" ? "+zstd" : "";
      return { mediaType: mediaType + compression, digest, size };
    }
    const config = await describe(Config, "application/vnd.oci.image.config.v1+json");
    const layers: Descriptor[] = [];
    for (const file of [Layers ?? []].flat())
      layers.push(await describe(file, "application/vnd.oci.image.layer.v1.tar"));
    const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: OCI_MANIFEST, config, layers }));
    return parseManifest(bytes, { digest: digestOf(bytes), subject: path });
  }

  const isLayout = (await locate("index.json")) !== undefined;
  if (!isLayout && !(await locate("manifest.json")))
    throw invalid("it has no index.json or manifest.json. Give an OCI layout, or a tar of an image");
  const json = parseJson(await readWhole(isLayout ? "index.json" : "manifest.json"));
  const entries = isRecord(json)
    ? parseDescriptors(json.manifests, "manifests", path).filter(({ mediaType }) =>
        manifestKinds.has(mediaType),
      )
    : [];
  let loaded: Promise<Manifest[]> | undefined;
  /** Entries whose manifest is absent are left out, since only an image that is asked for must be whole. */
  const listedManifests = () =>
    (loaded ??= (async () => {
      const found: Manifest[] = [];
      for (const entry of entries)
        if (await locate(blobPath(entry.digest))) found.push(await manifest(entry));
      return found;
    })());

  function images(): Listed[] {
    if (Array.isArray(json)) {
      return json.filter(isRecord).map((image) => ({
        names: [image.RepoTags ?? []].flat().map(String),
        id: String(image.Config),
        load: () => convertDockerImage(image),
      }));
    }
    return entries.map((entry) => ({
      names: [imageNameOf(entry), refNameOf(entry)].filter((name) => name !== undefined),
      id: entry.digest,
      load: () => manifest(entry),
    }));
  }

  /** Without the manifests that oras lists beside an image: its platforms and its referrers. */
  async function withoutParts(all: Listed[]): Promise<Listed[]> {
    if (all.length === 1) return all;
    const parts = (await listedManifests()).flatMap((one) => [
      ...(one.kind === "index" ? one.manifests : []),
      ...(one.subject ? [one] : []),
    ]);
    return all.filter(({ id, names }) => names.length > 0 || !parts.some(({ digest }) => digest === id));
  }

  return {
    async select(ref, target) {
      const all = images();
      const candidates = ref === undefined ? await withoutParts(all) : all;
      const chosen = ref === undefined ? chooseByTarget(candidates, target) : chooseByRef(all, ref);
      if (chosen) return { manifest: await chosen.load(), tag: tagOf(chosen) };
      const names = candidates.map(({ names, id }) => names[0] ?? id).join(", ");
      const problem = ref === undefined ? "has several images" : `has no single image named ${ref}`;
      const message = names ? `${path} ${problem}. Set ref to one of: ${names}.` : `${path} has no image.`;
      throw new LongshoreError("REGISTRY_NOT_FOUND", message, { subject: path });
    },
    manifest,
    referrers: async (digest) =>
      (await listedManifests()).filter(({ subject }) => subject?.digest === digest),
    has: async (digest) => (await locate(nameOf(digest))) !== undefined,
    read: (digest, offset) => readFile(nameOf(digest), offset),
  };
}

/** Gives the function that finds a file in a directory or a tar. */
async function openFiles(
  path: string,
  invalid: (problem: string) => Error,
): Promise<(name: string) => Promise<(TarMember & { file: string }) | undefined>> {
  const status = await stat(path).catch(ignoreCodes("ENOENT", "ENOTDIR"));
  if (!status) throw invalid("it does not exist. To push from another registry, use copy");
  if (status.isDirectory()) {
    return async (name) => {
      // A Docker archive's manifest names its own files, and must not name any outside of it.
      if (name.startsWith("..")) return undefined;
      const file = join(path, name);
      const found = await stat(file).catch(ignoreCodes("ENOENT", "ENOTDIR"));
      return found?.isFile() ? { file, start: 0, size: found.size } : undefined;
    };
  }
  if (!status.isFile())
    throw invalid("it is not a directory or a regular file. Write the tar to a file first");
  const handle = await open(path);
  const members = await listTar(handle).finally(() => handle.close());
  if (!members) throw invalid("it is not a tar. If it is compressed, decompress it first");
  return (name) => {
    const member = members.get(name);
    return Promise.resolve(member && { file: path, ...member });
  };
}

const only = (images: Listed[]) => (new Set(images.map(({ id }) => id)).size === 1 ? images[0] : undefined);

/** A `ref.name` is often a bare tag, and otherwise an image name. */
const parseName = (name: string): Partial<ImageName> | undefined =>
  /[:/@]/.test(name) ? tryParseImageName(name) : { tag: name };

const tagOf = ({ names: [name] }: Listed) => (name === undefined ? undefined : parseName(name)?.tag);

function chooseByRef(images: Listed[], ref: string): Listed | undefined {
  const isSame = (name: string) =>
    /[:/@]/.test(name) && tryParseImageName(name) && tryParseImageName(ref) && sameImageName(name, ref);
  // An older image that a resource still holds has the same image name, but no `ref.name`, so the last one wins.
  return (
    only(images.filter(({ names, id }) => id === ref || names.at(-1) === ref)) ??
    images.findLast(({ names }) => names.some(isSame))
  );
}

function chooseByTarget(images: Listed[], target: ImageName): Listed | undefined {
  const isLikeTarget = ({ names: [name] }: Listed) => {
    const { tag, repository } = (name && parseName(name)) || {};
    const lastPart = repository?.split("/").at(-1);
    return tag && tag === target.tag && (!lastPart || lastPart === target.repository.split("/").at(-1));
  };
  return (
    only(images) ??
    only(images.filter((image) => image.id === target.digest)) ??
    only(images.filter(isLikeTarget))
  );
}
