import { LongshoreError, messageOf } from "@longshore/core";
import type { KubeConfigLike } from "../cluster.js";
import { runExecPlugin } from "./exec-plugin.js";
import { oidcTokenSource } from "./oidc.js";
import { type CredentialContext, type Credentials, dataOrFile, type RestConfig } from "./rest-config.js";

/** Keeps credentials until they expire, and fetches them once however many requests are waiting. */
export interface CredentialCache {
  get(): Credentials | Promise<Credentials>;
  /** Drops credentials that the server refused. */
  reject(credentials: Credentials): void;
}

// The kubelet replaces a token at 80% of its life of at least ten minutes.
const REREAD_INTERVAL = 60_000;

/** The credentials of the kubeconfig's user. */
export function cacheCredentials(config: RestConfig, context: CredentialContext): CredentialCache {
  const { clock } = context;
  const load = credentialSource(config, context);
  let held: { credentials: Credentials; until: number } | undefined;
  let loading: Promise<Credentials> | undefined;

  async function renew(): Promise<Credentials> {
    const credentials = await load();
    held = { credentials, until: clock.now() + credentials.lifetime };
    return credentials;
  }

  return {
    get() {
      if (held && clock.now() < held.until) return held.credentials;
      return (loading ??= renew().finally(() => (loading = undefined)));
    },
    reject(credentials) {
      if (held?.credentials === credentials) held = undefined;
    },
  };
}

function credentialSource(config: RestConfig, context: CredentialContext): () => Promise<Credentials> {
  const { user, cluster, server } = config;
  if (server.protocol === "http:" && cluster["insecure-skip-tls-verify"] !== true) {
    return () => Promise.resolve({ lifetime: Infinity });
  }
  const { exec, "auth-provider": provider } = user;
  // The second is how `KubeConfig.loadFromCluster` writes a token file.
  const tokenFile = [user.tokenFile, provider?.config?.tokenFile].find(Boolean);
  if (tokenFile || user.token) return fromTokenFile(config, tokenFile);
  // kubectl runs no plugin for a user who has other credentials. The client library does.
  const hasOwn = [user.username, user["client-certificate-data"], user["client-certificate"]].some(Boolean);
  if (exec && (config.client || !hasOwn))
    return async () => ({ ...(await fromEntry(config)), ...(await runExecPlugin(exec, config, context)) });
  if (provider?.name === "oidc") {
    const next = oidcTokenSource(config, context);
    return async () => {
      const { token, lifetime } = await next();
      return { ...(await fromEntry(config, token)), lifetime };
    };
  }
  if (!provider && !config.client) return () => fromEntry(config);

  let client = config.client;
  return async () => fromClient(await authenticate((client ??= await clientFor(config)), config));
}

/** As in kubectl, the last token stays in use while the file is missing or empty, as it may be during a rotation. */
function fromTokenFile(config: RestConfig, file: string | undefined): () => Promise<Credentials> {
  let { token } = config.user;
  return async () => {
    const content = await dataOrFile(undefined, file).catch((error: unknown) => {
      if (!token) throw error;
    });
    token = [content?.toString().trim(), token].find(Boolean);
    return fromEntry(config, token);
  };
}

async function fromEntry({ user }: RestConfig, token?: string): Promise<Credentials> {
  const cert = await dataOrFile(user["client-certificate-data"], user["client-certificate"]);
  const key = await dataOrFile(user["client-key-data"], user["client-key"]);
  const login = user.username && `${user.username}:${user.password ?? ""}`;
  const authorization = token ? `Bearer ${token.trim()}` : basic(login);
  return { authorization, cert: cert?.toString(), key: key?.toString(), lifetime: REREAD_INTERVAL };
}

function fromClient({
  headers: { authorization, ...headers },
  auth,
  cert,
  key,
}: Authentication): Credentials {
  return {
    authorization: authorization ?? basic(auth),
    headers,
    cert: cert?.toString(),
    key: key?.toString(),
    lifetime: REREAD_INTERVAL,
  };
}

const basic = (login: string | undefined) =>
  login ? `Basic ${Buffer.from(login).toString("base64")}` : undefined;

/** What a `KubeConfig` adds to a request. */
interface Authentication {
  /** With names in lower case. */
  headers: Record<string, string>;
  /** `user:password` */
  auth?: string;
  cert?: Buffer | string;
  key?: Buffer | string;
}

/** Only the `auth-provider`s for GCP and Azure are worth the second that the client takes to load. */
async function clientFor({ server, user }: RestConfig): Promise<KubeConfigLike> {
  const { KubeConfig } = await import("@kubernetes/client-node");
  const client = new KubeConfig();
  client.loadFromClusterAndUser(
    { name: "cluster", server: server.href, skipTLSVerify: true },
    {
      name: "user",
      authProvider: user["auth-provider"],
      certData: user["client-certificate-data"],
      certFile: user["client-certificate"],
      keyData: user["client-key-data"],
      keyFile: user["client-key"],
    },
  );
  return client;
}

/** Asks the client's authenticators, which may be the caller's own. */
async function authenticate(client: KubeConfigLike, { user }: RestConfig): Promise<Authentication> {
  const provider = user["auth-provider"]?.name;
  function failure(what: string, cause?: unknown): LongshoreError {
    const who = provider ? `auth-provider "${provider}"` : "authenticator";
    const message = `The kubeconfig's ${who} ${what}. Log in to the cluster again, or run kubectl once to renew the token.`;
    return new LongshoreError("KUBE_CREDENTIALS", message, { subject: provider, cause });
  }

  const filled: Partial<Authentication> = {};
  try {
    await client.applyToHTTPSOptions(filled);
  } catch (error) {
    throw failure(`failed: ${messageOf(error)}`, error);
  }
  const entries = Object.entries(filled.headers ?? {})
    .map(([name, value]) => [name.toLowerCase(), value] as const)
    .filter(([name]) => name !== "impersonate-user");
  // The client skips a provider that it does not know, which would leave us anonymous.
  if (provider && entries.length === 0 && !filled.cert && !filled.auth) throw failure("gave no credentials");
  return { ...filled, headers: Object.fromEntries(entries) };
}
