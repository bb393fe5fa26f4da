import { isRecord } from "@longshore/core/internal";
import { parseJson } from "@longshore/net";
import { type ImageManifest, isRunnable, platformOf } from "../oci/manifest.js";
import type { Platform } from "../oci/platform.js";
import { readBlob } from "../remote/blobs.js";
import type { Job } from "../remote/job.js";

/** A manifest's config, if that is a JSON object. It is too small to report progress for. */
export async function readConfig(
  job: Job,
  { config }: ImageManifest,
): Promise<Record<string, unknown> | undefined> {
  const emit: Job["emit"] = (event) => (event.type === "registry.layer" ? undefined : job.emit(event));
  const json = parseJson(await readBlob({ ...job, emit }, config));
  return isRecord(json) ? json : undefined;
}

/** The platform in an image's config. Another artifact has none. */
export async function readPlatform(job: Job, manifest: ImageManifest): Promise<Platform | undefined> {
  return isRunnable(manifest) ? platformOf(await readConfig(job, manifest)) : undefined;
}
