import { formatImageName, type ImageName, invalidInput, parseImageName, withImageTag } from "@longshore/core";
import { type CredentialSource, createRegistryClient, dockerConfigCredentials } from "@longshore/registry";
import { invalidChart, MAX_CHART_BYTES, tooLarge } from "../chart/limits.js";
import { parseStrictVersion } from "../functions/semver.js";
import { helmRegistryConfig } from "./helm-config.js";
import type { FetchOptions, RemoteChart } from "./source.js";
import { isExactVersion, pickVersion } from "./versions.js";

/** The second is what Helm pushed before 3.7. */
const CHART_LAYERS = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

// A tag cannot hold the "+" of a version's build metadata, so Helm writes "_".
const toTag = (version: string) => version.replaceAll("+", "_");
const toVersion = (tag: string) => tag.replaceAll("_", "+");

/** The archive of a chart in a registry. A tag is resolved anew each time, and only the archive is cached. */
export async function pullChart(
  { url, version, credentials }: RemoteChart,
  options: FetchOptions,
): Promise<Uint8Array> {
  const given = parseImageName(toTag(url.slice("oci://".length)));
  const subject = `oci://${formatImageName(given)}`;
  if (version !== undefined && given.tag !== undefined && given.tag !== toTag(version)) {
    throw invalidInput(`the chart ${subject}`, [
      { path: "version", message: "differs from the version in the URL; give only one of the two" },
    ]);
  }

  const helmLogins = dockerConfigCredentials(helmRegistryConfig());
  const client = options.registry ?? createRegistryClient({ credentials: [helmLogins] });
  const { signal, onEvent, registryCredentials = [] } = options;
  // A client of the caller's knows nothing of Helm, so its logins go with the call too.
  const sources =
    options.registry && Array.isArray(registryCredentials)
      ? [...(registryCredentials as CredentialSource[]), helmLogins]
      : registryCredentials;
  const call = {
    signal,
    onEvent,
    credentials: credentials ? { [given.registry]: credentials } : sources,
  };

  async function resolveName(): Promise<ImageName> {
    if (given.digest ?? given.tag) return given;
    if (version !== undefined && isExactVersion(version)) return withImageTag(given, toTag(version));
    // Unlike an index, a registry has tags that are no versions, such as a build number or a signature.
    const tags = (await client.tags(given, call)).map(toVersion);
    const versions = tags.filter((tag) => tag === version || parseStrictVersion(tag));
    return withImageTag(given, toTag(pickVersion(versions, version, subject)));
  }

  try {
    const name = await resolveName();
    const manifest = await client.manifest(name, call);
    const layer =
      manifest.kind === "manifest" &&
      manifest.layers.find(({ mediaType }) => CHART_LAYERS.includes(mediaType));
    if (!layer)
      throw invalidChart(subject, "it is an image or another artifact, and not what `helm push` makes.");
    if (layer.size > MAX_CHART_BYTES) throw tooLarge(subject);
    return await client.readBlob(name, layer, call);
  } finally {
    if (!options.registry) await client.close();
  }
}
