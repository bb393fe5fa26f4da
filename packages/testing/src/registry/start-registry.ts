import { randomBytes } from "node:crypto";
import { dirname } from "node:path";
import { invalidInput, is } from "@longshore/core";
import { send } from "../http.js";
import { START_OPTIONS, type StartOptions } from "../options.js";
import { findProgram } from "../programs/find-program.js";
import { findInstalled } from "../programs/installed.js";
import type { Command } from "../sandbox/process.js";
import { onFreePort } from "../sandbox/ports.js";
import { inSandbox, type Sandbox } from "../sandbox/sandbox.js";
import { prepareDistribution } from "./distribution.js";
import { pushImage, type TestImage, type TestImageOptions } from "./push-image.js";

/** Which registry {@link startRegistry} runs, and how it is guarded. */
export interface RegistryOptions extends StartOptions {
  /** Default: CNCF Distribution if it is installed or `auth` or `tls` needs it, else `crane registry serve`. */
  kind?: "distribution" | "crane";
  /** Default: anyone may pull and push. */
  auth?: "basic" | "token";
  /** With `auth: "token"`, lets anyone pull, as public registries do. */
  anonymousPull?: boolean;
  /** Serves HTTPS, with a certificate from a throwaway CA. */
  tls?: boolean;
}

/** A running OCI registry. */
export interface TestRegistry {
  readonly kind: "distribution" | "crane";
  /** `127.0.0.1:PORT`, as it starts an image's name. */
  readonly host: string;
  readonly port: number;
  readonly url: string;
  /** Set with `auth`. */
  readonly credentials: { username: string; password: string } | undefined;
  /** The CA certificate as PEM, and its file. Set with `tls`. */
  readonly ca: string | undefined;
  readonly caFile: string | undefined;
  /** Variables that give crane, skopeo, oras and helm the credentials and the CA. */
  readonly env: Record<string, string>;
  /** Builds a small image and pushes it as `REPOSITORY:TAG`. */
  pushImage(reference: string, options?: TestImageOptions): Promise<TestImage>;
  /** What the registry has logged, which includes a line for each request. */
  log(): string;
  /** Ends the registry and removes what it stored. */
  stop(): Promise<void>;
}

/** Starts a real registry on a free loopback port. */
export async function startRegistry(options: RegistryOptions = {}): Promise<TestRegistry> {
  check(options);
  return inSandbox({ name: "registry", signal: options.signal }, (sandbox) =>
    serveRegistry(sandbox, options),
  );
}

/** Starts a registry in a sandbox that may hold more. */
export async function serveRegistry(sandbox: Sandbox, options: RegistryOptions): Promise<TestRegistry> {
  const { auth, tls = false, anonymousPull = false, signal, onEvent } = options;
  const kind =
    options.kind ?? (auth || tls || (await findInstalled("docker-registry")) ? "distribution" : "crane");
  const program = await findProgram(kind === "crane" ? "crane" : "docker-registry", { signal, onEvent });
  const login = { username: "tester", password: randomBytes(16).toString("hex") };

  const settings = { ...login, auth, tls, anonymousPull };
  const distribution = kind === "distribution" ? await prepareDistribution(sandbox, settings) : undefined;
  const { ca, caFile } = distribution ?? {};

  return onFreePort(sandbox, async (port) => {
    const host = `127.0.0.1:${port}`;
    const url = `${tls ? "https" : "http"}://${host}`;
    const command: Command = distribution
      ? [program, "serve", await distribution.configure(host)]
      : [program, "registry", "serve", "--address", host];
    const daemon = sandbox.start("registry", command);
    await daemon.ready(async (expiry) => (await send(`${url}/v2/`, { ca, signal: expiry })).resume(), signal);

    const auths = auth ? { [host]: { auth: btoa(`${login.username}:${login.password}`) } } : {};
    const authFile = await sandbox.write("docker/config.json", JSON.stringify({ auths }));
    const env = {
      DOCKER_CONFIG: dirname(authFile),
      REGISTRY_AUTH_FILE: authFile,
      HELM_REGISTRY_CONFIG: authFile,
      ...(caFile && { SSL_CERT_FILE: caFile }),
    };
    return {
      kind,
      host,
      port,
      url,
      credentials: auth && login,
      ca,
      caFile,
      env,
      pushImage: (reference, image) => pushImage({ host, env }, reference, { onEvent, ...image }),
      log: () => daemon.log(),
      stop: () => sandbox.close(),
    };
  });
}

function check(options: RegistryOptions): void {
  const validators = {
    ...START_OPTIONS,
    kind: is.oneOf("distribution", "crane"),
    auth: is.oneOf("basic", "token"),
    anonymousPull: is.boolean,
    tls: is.boolean,
  } satisfies is.Validators<RegistryOptions>;
  is.assert("startRegistry", options, is.object(validators));
  const refuse = (path: string, message: string) => invalidInput("startRegistry", [{ path, message }]);
  if (options.kind === "crane" && (options.auth || options.tls)) {
    throw refuse("kind", `crane's registry has neither authentication nor TLS; use "distribution"`);
  }
  if (options.anonymousPull && options.auth !== "token") throw refuse("anonymousPull", 'needs auth: "token"');
}
