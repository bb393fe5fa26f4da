import { resolve } from "node:path";
import type { Readable } from "node:stream";
import { abortable, type ImageName, invalidInput, is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Descriptor, invalidManifest, type Manifest } from "./oci/manifest.js";
import {
  checkBlob,
  clientValidators,
  type CopyOptions,
  type InspectOptions,
  methodOptions,
  type PullOptions,
  type PushOptions,
  type RegistryCallOptions,
  type RegistryClientOptions,
} from "./options.js";
import { type BlobReference, openBlob, readBlob } from "./remote/blobs.js";
import { type ImageInfo, readImage, remoteReader, resolved, type ResolvedImage } from "./remote/image.js";
import { listReferrers, listTags } from "./remote/listing.js";
import { readManifest, resolveReference } from "./remote/manifests.js";
import { type Operation, parseName } from "./remote/operation.js";
import { createRunner, type Runner } from "./runner.js";
import { destinationOf, pipeTar, pullTo, pullToStream, streamOf } from "./transfer/pull.js";
import { planCopy, push, pushArchive, type PushedImage } from "./transfer/push.js";

/** An image as a tar stream, for `docker load` or `ctr images import`. */
export interface ImageTar extends ImageInfo {
  /** Read it to its end or destroy it, since it holds files open. */
  stream: Readable;
  /** The length of the stream in bytes. */
  tarSize: number;
}

/**
 * Pulls from and pushes to OCI registries. All content is verified against its digest, and tags are never cached.
 * A name with neither tag nor digest means `latest`.
 */
export interface RegistryClient {
  /** The digest that a name points at. Sends one HEAD request, which does not count towards a pull quota. */
  resolve(name: string | ImageName, options?: RegistryCallOptions): Promise<ResolvedImage>;
  /** The manifest or index that a name points at. */
  manifest(name: string | ImageName, options?: RegistryCallOptions): Promise<Manifest>;
  /** The same result as {@link RegistryClient.pull}, without downloading any layer. */
  inspect(name: string | ImageName, options?: InspectOptions): Promise<ImageInfo>;
  /** The config of one platform's image, or of an artifact whose config is JSON. */
  config(name: string | ImageName, options?: InspectOptions): Promise<Record<string, unknown>>;
  /** Every tag of the name's repository, in the registry's order. */
  tags(name: string | ImageName, options?: RegistryCallOptions): Promise<string[]>;
  /** The signatures, attestations and other artifacts that refer to a name. */
  referrers(
    name: string | ImageName,
    options?: RegistryCallOptions & { artifactType?: string },
  ): Promise<Descriptor[]>;
  /** A blob of the name's repository, in memory. `maxSize` is in bytes, and 64 MiB by default. */
  readBlob(
    name: string | ImageName,
    blob: BlobReference | string,
    options?: RegistryCallOptions & { maxSize?: number },
  ): Promise<Uint8Array>;
  /** A blob of any size, streamed from the cache once it is verified. Read the stream to its end or destroy it. */
  streamBlob(
    name: string | ImageName,
    blob: BlobReference | string,
    options?: RegistryCallOptions,
  ): Promise<Readable>;
  /** Downloads an image or another artifact. Other images in the same layout are kept. */
  pull(name: string | ImageName, options?: PullOptions): Promise<ImageInfo>;
  /** Downloads an image into the cache, and returns it as a tar stream. */
  streamTar(name: string | ImageName, options?: InspectOptions): Promise<ImageTar>;
  /**
   * Copies an image, an index or any artifact to another repository or registry, with its digests unchanged. The tag
   * moves last. A target with neither tag nor digest gets the source's tag.
   */
  copy(from: string | ImageName, to: string | ImageName, options?: CopyOptions): Promise<PushedImage>;
  /**
   * Like {@link RegistryClient.copy}, but `source` is the path of an OCI layout, a tar of one, or a tar from
   * `docker save`.
   */
  push(source: string, name: string | ImageName, options?: PushOptions): Promise<PushedImage>;
  /**
   * Cancels the calls in progress and closes the connections. The process can exit without it, and the client
   * stays usable.
   */
  close(): Promise<void>;
}

/** Creates a registry client. It connects on first use. */
export function createRegistryClient(options: RegistryClientOptions = {}): RegistryClient {
  is.assert("createRegistryClient()", options, is.object(clientValidators));
  return clientOn(createRunner(options));
}

export function clientOn(runner: Runner): RegistryClient {
  async function call<T>(
    method: keyof typeof methodOptions,
    name: string | ImageName,
    given: RegistryCallOptions,
    work: (op: Operation) => Promise<T>,
  ): Promise<T> {
    is.assert(`${method}()`, given, methodOptions[method]);
    return runner.run(name, given, work);
  }

  return {
    resolve: (name, given = {}) =>
      call("resolve", name, given, async (op) =>
        resolved(op.name, (await resolveReference(op, op.name)).digest),
      ),
    manifest: (name, given = {}) => call("manifest", name, given, (op) => readManifest(op, op.name)),
    inspect: (name, given = {}) =>
      call("inspect", name, given, async (op) => (await readImage(op, given.platform)).info),
    config: (name, given = {}) =>
      call("config", name, given, async (op) => {
        const { top, info } = await readImage(op, given.platform);
        if (top.manifest.kind === "index")
          throw invalidInput("config()", [
            { path: "platform", message: "each platform has its own config, so choose one platform" },
          ]);
        const config = await remoteReader(op).readJson(top.manifest.config);
        if (!isRecord(config)) throw invalidManifest(info.name, "its config is not a JSON object");
        return config;
      }),
    tags: (name, given = {}) => call("tags", name, given, listTags),
    referrers: (name, given = {}) =>
      call("referrers", name, given, async (op) =>
        listReferrers(op, op.name.digest ?? (await resolveReference(op, op.name)).digest, given.artifactType),
      ),
    readBlob: (name, blob, given = {}) =>
      call("readBlob", name, given, (op) => readBlob(op, checkBlob(blob), given.maxSize)),
    streamBlob: (name, blob, given = {}) =>
      call("streamBlob", name, given, async (op) =>
        streamOf([await openBlob(op, checkBlob(blob))], given.signal),
      ),
    async pull(name, given = {}) {
      is.assert("pull()", given, methodOptions.pull);
      const { to, format, platform } = given;
      if (typeof to === "object") {
        return pipeTar(to, given.signal, (signal, send) =>
          runner.run(name, { ...given, signal }, async (op) => {
            const image = await readImage(op, platform);
            const { stream } = await pullToStream(op, image, op.signal);
            await abortable(send(stream), op.signal);
            return image.info;
          }),
        );
      }
      return runner.run(name, given, async (op) => {
        const image = await readImage(op, platform);
        await pullTo(op, image, to === undefined ? to : destinationOf(to, format));
        return image.info;
      });
    },
    streamTar: (name, given = {}) =>
      call("streamTar", name, given, async (op) => {
        const image = await readImage(op, given.platform);
        return { ...image.info, ...(await pullToStream(op, image, given.signal)) };
      }),
    copy: (from, to, given = {}) =>
      call("copy", from, given, async (op) => push(await planCopy(op, parseName(to), given))),
    push: (source, name, given = {}) =>
      call("push", name, given, (op) => {
        is.throwIfInvalid("push()", is.nonEmptyString(source, "source"));
        return pushArchive(op, resolve(source), parseName(name), given);
      }),
    close: () => runner.close(),
  };
}
