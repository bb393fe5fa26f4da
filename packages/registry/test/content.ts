import { createCipheriv, createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { END_OF_ARCHIVE, fileHeader, paddingAfter } from "../src/store/tar.js";

export const MiB = 2 ** 20;
export const types = {
  index: "application/vnd.oci.image.index.v1+json",
  manifest: "application/vnd.oci.image.manifest.v1+json",
  config: "application/vnd.oci.image.config.v1+json",
  layer: "application/vnd.oci.image.layer.v1.tar+gzip",
  dockerList: "application/vnd.docker.distribution.manifest.list.v2+json",
  dockerManifest: "application/vnd.docker.distribution.manifest.v2+json",
  dockerConfig: "application/vnd.docker.container.image.v1+json",
  dockerLayer: "application/vnd.docker.image.rootfs.diff.tar.gzip",
};
export const ownArchitecture = process.arch === "x64" ? "amd64" : process.arch;

/** Bytes that a registry can hold, with all that they refer to. */
export interface Content {
  mediaType: string;
  digest: string;
  size: number;
  bytes: Buffer;
  /** For a manifest, the config and then the layers. */
  parts: Content[];
  /** What else its descriptor says. */
  extra?: object;
  diffId?: string;
}

export const digestOf = (bytes: Uint8Array, algorithm = "sha256") =>
  `${algorithm}:${createHash(algorithm).update(bytes).digest("hex")}`;

export function blob(data: Buffer | string, mediaType = types.layer, algorithm?: string): Content {
  const bytes = Buffer.from(data);
  return { mediaType, digest: digestOf(bytes, algorithm), size: bytes.length, bytes, parts: [] };
}

/** Bytes that look random, and are the same for the same seed. */
export function noise(size: number, seed = 0): Content {
  return blob(
    createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(size)),
  );
}

/** A layer that unpacks to one file. */
export function layer(name: string, text = name): Content {
  const end = Buffer.alloc(paddingAfter(text.length) + END_OF_ARCHIVE);
  const tar = Buffer.concat([fileHeader(name, text.length), Buffer.from(text), end]);
  return { ...blob(gzipSync(tar)), diffId: digestOf(tar) };
}

export const descriptor = ({ mediaType, digest, size, extra }: Content) => ({
  mediaType,
  digest,
  size,
  ...extra,
});

export function document(mediaType: string, json: object, parts: Content[] = []): Content {
  return { ...blob(JSON.stringify({ schemaVersion: 2, mediaType, ...json }), mediaType), parts };
}

export function artifact(
  config: Content,
  layers: Content[],
  json: object = {},
  mediaType = types.manifest,
): Content {
  return document(mediaType, { config: descriptor(config), layers: layers.map(descriptor), ...json }, [
    config,
    ...layers,
  ]);
}

export function image(layers: Content[], options: { platform?: string; docker?: boolean } = {}): Content {
  const { platform: text = `linux/${ownArchitecture}`, docker } = options;
  const [os, architecture, variant] = text.split("/");
  const platform = { os, architecture, variant };
  const rootfs = { type: "layers", diff_ids: layers.map(({ diffId, digest }) => diffId ?? digest) };
  const config = blob(
    JSON.stringify({ ...platform, config: {}, rootfs }),
    docker ? types.dockerConfig : types.config,
  );
  const labelled = docker ? layers.map((one) => ({ ...one, mediaType: types.dockerLayer })) : layers;
  return {
    ...artifact(config, labelled, {}, docker ? types.dockerManifest : types.manifest),
    extra: { platform },
  };
}

export const imageFor = (platform: string) => image([layer("platform", platform)], { platform });

export const index = (entries: Content[], mediaType = types.index) =>
  document(mediaType, { manifests: entries.map(descriptor) }, entries);

/** Each part before what refers to it. */
export const flatten = (content: Content): Content[] => [...content.parts.flatMap(flatten), content];

export const digestsOf = (...contents: Content[]) =>
  [...new Set(contents.flatMap(flatten).map(({ digest }) => digest))].sort();

export const isManifest = ({ mediaType }: Content) => /manifest|index/.test(mediaType);

/** Uploads to a real registry that needs no login, and gives the full name. */
export async function push(
  registry: { url: string; host: string },
  reference: string,
  content: Content,
): Promise<string> {
  const [repository, tag] = reference.split(":");
  const base = `${registry.url}/v2/${repository}`;
  async function send(method: string, url: string | URL, part?: Content): Promise<Headers> {
    const headers = {
      "content-type": part && isManifest(part) ? part.mediaType : "application/octet-stream",
    };
    const response = await fetch(url, { method, headers, body: part?.bytes });
    if (!response.ok) throw new Error(`${method} ${url}: ${response.status} ${await response.text()}`);
    return response.headers;
  }
  for (const part of flatten(content)) {
    if (isManifest(part))
      await send("PUT", `${base}/manifests/${(part === content && tag) || part.digest}`, part);
    else {
      const upload = new URL((await send("POST", `${base}/blobs/uploads/`)).get("location") ?? "", base);
      upload.searchParams.set("digest", part.digest);
      await send("PUT", upload, part);
    }
  }
  return `${registry.host}/${repository}${tag ? `:${tag}` : `@${content.digest}`}`;
}
