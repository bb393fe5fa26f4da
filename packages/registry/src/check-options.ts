import { is, isLongshoreError, isSecret, reveal } from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import type { HostOptions, NetworkOptions } from "@longshore/net";
import { backoffShape } from "@longshore/waiter/internal";
import type { RegistryClient } from "./api.js";
import { credentialsShape } from "./auth/credentials.js";
import type { ImageInput } from "./image-resource.js";
import { parsePlatform } from "./oci/platform.js";
import type { InspectOptions, PullOptions, RegistryCallOptions, RegistryClientOptions } from "./options.js";
import type { BlobReference } from "./remote/blobs.js";
import { requestName } from "./runner.js";
import type { CacheOptions } from "./store/cache.js";

const bytes = is.rule(
  (value) => value === Infinity || (Number.isSafeInteger(value) && Number(value) >= 0),
  "a number of bytes",
);
const anyText = is.rule((value) => typeof value === "string", "a string");
const orFalse =
  (shape: is.Validator): is.Validator =>
  (value, path) =>
    value === false ? [] : shape(value, path);

const pem = is.rule((given) => {
  const value = isSecret(given) ? reveal(given) : given;
  return (
    (typeof value === "string" || value instanceof Uint8Array) && Buffer.from(value).includes("-----BEGIN ")
  );
}, "PEM itself, as text or bytes, and not the name of its file");

const isHost = (text: string) => !/[/@?#\s]/.test(text) && URL.canParse(`https://${text}`);

const mirror = is.rule((value) => {
  const [, host] =
    /^(?:https?:\/\/)?([^/]+)(?:\/[\w./-]*)?$/.exec(typeof value === "string" ? value : "") ?? [];
  return host !== undefined && isHost(host);
}, "a host such as mirror.example.com, with a scheme and a path if need be, and no login");

const host = is.refined<HostOptions>(
  is.object({
    ca: pem,
    cert: pem,
    key: pem,
    insecureSkipTlsVerify: is.boolean,
    plainHttp: is.boolean,
    mirrors: is.arrayOf(mirror),
    tagsFromMirrors: is.boolean,
  } satisfies is.Validators<HostOptions>),
  ({ cert, key }) => (cert === undefined) !== (key === undefined) && "cert and key must be given together",
);

const hosts: is.Validator = (value, path) => [
  ...Object.keys(isRecord(value) ? value : {})
    .filter((key) => !isHost(key))
    .map((key) => ({
      path: joinPath(path, key),
      message: "expected a host as the key, with no scheme or path",
    })),
  ...is.recordOf(host)(value, path),
];

const networkShapes: is.Validators<NetworkOptions> = {
  hosts,
  ca: pem,
  proxy: orFalse(is.stringOrSecret),
  noProxy: anyText,
  stallTimeout: is.duration,
  retry: is.object({
    attempts: is.positiveInteger,
    backoff: backoffShape,
  }),
  env: is.anyObject,
  clock: is.clock,
};

const source = is.rule(
  (value) => is.hasMethods(value, "get") && isRecord(value) && typeof value.name === "string",
  "a source of credentials, with a name and a get method",
);

const credentials: is.Validator = (value, path) => {
  if (Array.isArray(value)) return is.arrayOf(source)(value, path);
  if (!isRecord(value) || !["username", "password", "token", "refreshToken"].some((key) => key in value)) {
    return is.recordOf(credentialsShape)(value, path);
  }
  // A login for whichever registry a name points at would go to any host that a name can be made to hold.
  return [{ path, message: 'expected credentials by registry, as in { "ghcr.io": { username, password } }' }];
};

export const clientShapes: is.Validators<RegistryClientOptions> = {
  ...networkShapes,
  credentials,
  dockerConfig: orFalse(is.nonEmptyString),
  cache: is.object({ dir: is.nonEmptyString, maxSize: bytes } satisfies is.Validators<CacheOptions>),
  concurrency: is.positiveInteger,
  foreignLayers: is.boolean,
  onEvent: is.func,
};

const onePlatform = is.rule(
  (value) => typeof value === "string" && parsePlatform(value) !== undefined,
  "a platform such as linux/amd64 or linux/arm/v7",
);
const platform: is.Validator = (value, path) =>
  value === "all"
    ? []
    : is.refined<{ length: number }>(is.oneOrMany(onePlatform), ({ length }) => length === 0 && "is empty")(
        value,
        path,
      );
const format = is.oneOf("layout", "tar");

const callShapes: is.Validators<RegistryCallOptions> = {
  credentials,
  timeout: is.duration,
  signal: is.signal,
  onEvent: is.func,
};
const inspectShapes: is.Validators<InspectOptions> = { ...callShapes, platform };
const destination = is.rule(
  (value) => (typeof value === "string" && value !== "") || is.hasMethods(value, "write", "end"),
  "a path or a writable stream",
);

function formatFault({ to, format }: PullOptions): string | false {
  if (to === undefined) return format !== undefined && "format needs to";
  if (typeof to !== "string") return format === "layout" && "a stream can only take a tar";
  const looksCompressed = format === undefined && /\.(tgz|tar\.(gz|xz|zst|bz2))$/i.test(to);
  return looksCompressed && 'the tar is not compressed as a whole, so end its name in ".tar"';
}

export type Method = Exclude<keyof RegistryClient, "close">;

export const methodOptions: Record<Method, is.Validator> = {
  resolve: is.object(callShapes),
  manifest: is.object(callShapes),
  inspect: is.object(inspectShapes),
  config: is.object(inspectShapes),
  tags: is.object(callShapes),
  referrers: is.object({ ...callShapes, artifactType: is.nonEmptyString }),
  readBlob: is.object({ ...callShapes, maxSize: bytes }),
  streamBlob: is.object(callShapes),
  pull: is.refined(
    is.object({ ...inspectShapes, to: destination, format } satisfies is.Validators<PullOptions>),
    formatFault,
  ),
  streamTar: is.object(inspectShapes),
};

/** Other properties are let through, since any descriptor will do. */
export function checkBlob(given: BlobReference | string): BlobReference {
  const blob: Partial<BlobReference> = typeof given === "string" ? { digest: given } : { ...given };
  const { digest, size, urls } = blob;
  is.assert(
    "a blob",
    { digest, size, urls },
    is.object({ digest: is.nonEmptyString, size: bytes, urls: is.arrayOf(anyText) }, "digest"),
  );
  return blob as BlobReference;
}

const imageName: is.Validator = (value, path) => {
  if (typeof value !== "string") return anyText(value, path);
  try {
    requestName(value);
    return [];
  } catch (error) {
    if (!isLongshoreError(error)) throw error;
    return [{ path, message: error.message }];
  }
};

export const imageInput = is.refined(
  is.object(
    { name: imageName, to: is.nonEmptyString, format, platform } satisfies is.Validators<ImageInput>,
    "name",
  ),
  formatFault,
);
