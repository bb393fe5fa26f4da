import { LongshoreError, messageOf } from "@longshore/core";
import type { KubeConfigLike } from "../connect-options.js";
import type { Profile } from "./profile.js";

/** What a `KubeConfig` adds to a request. */
export interface Authentication {
  /** With names in lower case. */
  headers: Record<string, string>;
  /** `user:password` */
  auth?: string;
  cert?: Buffer | string;
  key?: Buffer | string;
}

/** Only the `auth-provider`s (OIDC, GCP, Azure) are worth the second that the client takes to load. */
export async function clientFor({ server, user }: Profile): Promise<KubeConfigLike> {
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
export async function authenticate(client: KubeConfigLike, { user }: Profile): Promise<Authentication> {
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
  // The client passes over a provider that it does not know, which would leave us anonymous.
  if (provider && entries.length === 0 && !filled.cert && !filled.auth) throw failure("gave no credentials");
  return { ...filled, headers: Object.fromEntries(entries) };
}
