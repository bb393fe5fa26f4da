import type { Duration, MaybeSecret } from "@longshore/core";
import type { Backoff, Clock } from "@longshore/waiter";

/** Environment variables, like `process.env`. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** How to reach one host. */
export interface HostOptions {
  /** Certificate authorities to trust for this host too, in PEM. */
  ca?: string | Uint8Array;
  /** A client certificate in PEM, shown to this host alone. */
  cert?: string | Uint8Array;
  /** The client certificate's private key, in PEM. */
  key?: MaybeSecret<string | Uint8Array>;
  /** Accept any certificate. Whoever is on the path can then read credentials and move tags. */
  insecureSkipTlsVerify?: boolean;
  /** Use HTTP in place of HTTPS. Default: only for a loopback host that turns out not to speak TLS. */
  plainHttp?: boolean;
  /** Registries to ask first, in order: `mirror.example.com`, or with a scheme and a project, `https://harbor.example.com/hub`. */
  mirrors?: readonly string[];
  /** Whether mirrors may say what a tag points at. If false they serve digests only, so a lagging one does no harm. Default: true. */
  tagsFromMirrors?: boolean;
}

/** How to reach servers, and how long to keep trying. */
export interface NetworkOptions {
  /** Settings for single hosts, each keyed as in an image name: `docker.io`, `registry.example.com:5000`. */
  hosts?: Readonly<Record<string, HostOptions>>;
  /** Certificate authorities to trust in addition to the system's, in PEM. */
  ca?: string | Uint8Array;
  /** The URL of an HTTP, HTTPS or SOCKS5 proxy for every request, or false for none. Default: `HTTPS_PROXY` and `HTTP_PROXY`, but not for loopback. */
  proxy?: MaybeSecret | false;
  /** Hosts to reach without the proxy, separated by commas. Default: `NO_PROXY`. */
  noProxy?: string;
  /** How long a connection may stay silent. Default: 30 s. */
  stallTimeout?: Duration;
  /** How often a request is tried while it makes no progress, and the pauses between. Default: 6 attempts. */
  retry?: { attempts?: number; backoff?: Backoff };
  /** Where variables such as `HTTPS_PROXY`, `SSL_CERT_FILE` and `DOCKER_CONFIG` are read. Default: `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
  clock?: Clock;
}
