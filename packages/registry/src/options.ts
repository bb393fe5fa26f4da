import type { Duration } from "@longshore/core";
import type { NetworkOptions } from "@longshore/net";
import type { CredentialsOption } from "./auth/credentials.js";
import type { RegistryEvent } from "./events.js";
import type { PlatformOption } from "./pull/image.js";
import type { CacheOptions } from "./store/cache.js";

/** How a client reaches registries, and where it keeps what it fetched. */
export interface RegistryClientOptions extends NetworkOptions {
  /** Tried before Docker's and Podman's logins. */
  credentials?: CredentialsOption;
  /** The config file to take logins from, or false for none. Default: those of Docker and Podman. */
  dockerConfig?: string | false;
  cache?: CacheOptions;
  /** How many downloads run at once, over all calls. A large layer takes several. Default: 16. */
  concurrency?: number;
  /** Fetch a layer that the registry lacks from the URLs in its manifest. Default: false. */
  foreignLayers?: boolean;
  /** Hears the events of every call. */
  onEvent?: (event: RegistryEvent) => void;
}

/** What every call of a client takes. */
export interface RegistryCallOptions {
  /** For this call alone, and tried before the client's. */
  credentials?: CredentialsOption;
  /** For the whole call. Default: none, since a connection that stalls times out by itself. */
  timeout?: Duration;
  signal?: AbortSignal;
  onEvent?: (event: RegistryEvent) => void;
}

/** For calls that choose from an index. */
export interface InspectOptions extends RegistryCallOptions {
  platform?: PlatformOption;
}

/** What to pull, and where to. */
export interface PullOptions extends InspectOptions {
  /** A folder for an OCI layout, a file for a tar, or a stream that gets a tar and is then ended, or destroyed if the pull fails. Default: only the cache. */
  to?: string | NodeJS.WritableStream;
  /** What a path becomes. Default: `tar` if it ends in `.tar`, and else `layout`. */
  format?: "layout" | "tar";
}
