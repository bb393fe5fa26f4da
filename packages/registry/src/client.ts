import { abortable, type ImageName, invalidInput, is } from "@longshore/core";
import type { RegistryClient } from "./api.js";
import { checkBlob, clientShapes, type Method, methodOptions } from "./check-options.js";
import { invalidManifest } from "./oci/manifest.js";
import type { RegistryCallOptions, RegistryClientOptions } from "./options.js";
import { readConfig } from "./pull/config.js";
import { readImage, resolved } from "./pull/image.js";
import { pipeTar } from "./pull/pipe-tar.js";
import { destinationOf, pullTo, pullToStream, streamOf } from "./pull/pull.js";
import { openBlob, readBlob } from "./remote/blobs.js";
import type { Job } from "./remote/job.js";
import { listReferrers, listTags } from "./remote/listing.js";
import { locate, readManifest } from "./remote/manifests.js";
import { createRunner } from "./runner.js";

/** Makes a client. It opens nothing until it is used. */
export function createRegistryClient(options: RegistryClientOptions = {}): RegistryClient {
  is.assert("createRegistryClient()", options, is.object(clientShapes));
  const runner = createRunner(options);

  async function call<T>(
    method: Method,
    name: string | ImageName,
    given: RegistryCallOptions,
    work: (job: Job) => Promise<T>,
  ): Promise<T> {
    is.assert(`${method}()`, given, methodOptions[method]);
    return runner.run(name, given, work);
  }

  return {
    resolve: (name, given = {}) =>
      call("resolve", name, given, async (job) => resolved(job.name, (await locate(job, job.name)).digest)),
    manifest: (name, given = {}) => call("manifest", name, given, (job) => readManifest(job, job.name)),
    inspect: (name, given = {}) =>
      call("inspect", name, given, async (job) => (await readImage(job, given.platform)).info),
    config: (name, given = {}) =>
      call("config", name, given, async (job) => {
        const { top, info } = await readImage(job, given.platform);
        if (top.manifest.kind === "index")
          throw invalidInput("config()", [
            { path: "platform", message: "each platform has its own config, so name one" },
          ]);
        const config = await readConfig(job, top.manifest);
        if (!config) throw invalidManifest(info.name, "its config is not a JSON object");
        return config;
      }),
    tags: (name, given = {}) => call("tags", name, given, listTags),
    referrers: (name, given = {}) =>
      call("referrers", name, given, (job) => listReferrers(job, given.artifactType)),
    readBlob: (name, blob, given = {}) =>
      call("readBlob", name, given, (job) => readBlob(job, checkBlob(blob), given.maxSize)),
    streamBlob: (name, blob, given = {}) =>
      call("streamBlob", name, given, async (job) =>
        streamOf([await openBlob(job, checkBlob(blob))], given.signal),
      ),
    async pull(name, given = {}) {
      is.assert("pull()", given, methodOptions.pull);
      const { to, format, platform } = given;
      if (typeof to === "object") {
        return pipeTar(to, given.signal, (signal, send) =>
          runner.run(name, { ...given, signal }, async (job) => {
            const image = await readImage(job, platform);
            const { stream } = await pullToStream(job, image, job.signal);
            await abortable(send(stream), job.signal);
            return image.info;
          }),
        );
      }
      return runner.run(name, given, async (job) => {
        const image = await readImage(job, platform);
        await pullTo(job, image, to === undefined ? to : destinationOf(to, format));
        return image.info;
      });
    },
    streamTar: (name, given = {}) =>
      call("streamTar", name, given, async (job) => {
        const image = await readImage(job, given.platform);
        return { ...image.info, ...(await pullToStream(job, image, given.signal)) };
      }),
    close: () => runner.close(),
  };
}
