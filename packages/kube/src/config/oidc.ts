// kubectl's `oidc` auth-provider. That of `@kubernetes/client-node` 1.x fails on every refresh, and has no
// support for `client-secret` or `idp-certificate-authority`.
import { randomUUID } from "node:crypto";
import { readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { LongshoreError, messageOf } from "@longshore/core";
import { isRecord, throwIfAborted } from "@longshore/core/internal";
import { createConnector, createTlsContext } from "@longshore/net";
import { Client } from "undici";
import { parseKubeconfig } from "./kubeconfig.js";
import { type CredentialContext, dataOrFile, type RestConfig, selectProxy } from "./rest-config.js";

type Settings = Record<string, string | undefined>;

/** As in kubectl, a token counts as expired this long before it does. */
const EXPIRY_MARGIN = 10_000;
const TIMEOUT = 30_000;

/** Returns the function that gives a valid ID token, and the milliseconds for which it stays so. */
export function oidcTokenSource(
  config: RestConfig,
  context: CredentialContext,
): () => Promise<{ token: string; lifetime: number }> {
  const { origin } = config.user;
  let settings: Settings = { ...config.user["auth-provider"]?.config };
  let stored = settings;
  const lifetime = () => expiryOf(settings["id-token"]) - EXPIRY_MARGIN - context.clock.now();

  return async () => {
    // kubectl may have refreshed in the meantime, and some providers accept a refresh token only once.
    const latest = lifetime() > 0 || !origin ? undefined : await readSettings(origin).catch(() => undefined);
    if (latest && TOKENS.some((key) => latest[key] !== stored[key])) settings = stored = latest;
    if (lifetime() <= 0) {
      settings = { ...settings, ...(await refresh(settings, config, context.signal)) };
      try {
        if (origin) await persist(origin.file, stored, settings);
        if (origin) stored = (await readSettings(origin)) ?? stored;
      } catch (error) {
        const message = `The renewed OIDC token could not be saved in ${origin?.file}: ${messageOf(error)}. kubectl may need a new login.`;
        context.warn("oidc", message);
      }
    }
    return { token: settings["id-token"] ?? "", lifetime: lifetime() };
  };
}

const TOKENS = ["id-token", "refresh-token"];

function expiryOf(jwt = ""): number {
  try {
    const claims: unknown = JSON.parse(Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString());
    return isRecord(claims) ? Number(claims.exp) * 1000 || 0 : 0;
  } catch {
    return 0;
  }
}

/** The refresh token grant (RFC 6749, section 6) at the endpoint that the issuer's discovery document names. */
async function refresh(settings: Settings, { env }: RestConfig, signal: AbortSignal): Promise<Settings> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret } = settings;
  const { "refresh-token": refreshToken } = settings;
  if (!issuer || !id || !refreshToken)
    throw failure(
      "gave no credentials: renewing its id-token needs refresh-token, client-id and idp-issuer-url",
    );
  const ca = await dataOrFile(
    settings["idp-certificate-authority-data"],
    settings["idp-certificate-authority"],
  );

  async function send(address: string, form?: Record<string, string>, authorization?: string) {
    const url = new URL(address);
    const tls = { secureContext: createTlsContext({ ca, env }) };
    const connect = createConnector(url, { tls, proxy: selectProxy(url, env), signal });
    const client = new Client(url.origin, {
      connect,
      headersTimeout: TIMEOUT,
      bodyTimeout: TIMEOUT,
      maxResponseSize: 1 << 20,
    });
    try {
      const { statusCode: status, body } = await client.request({
        method: form ? "POST" : "GET",
        path: url.pathname + url.search,
        headers: { authorization, "content-type": form && "application/x-www-form-urlencoded" },
        body: form && new URLSearchParams(form).toString(),
      });
      const json = await body.json().catch(() => undefined);
      const field = (name: string) =>
        isRecord(json) && typeof json[name] === "string" ? json[name] : undefined;
      return { status, field };
    } finally {
      await client.destroy();
    }
  }

  try {
    const discovery = await send(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
    const endpoint = discovery.field("token_endpoint");
    if (!endpoint)
      throw new Error(`its discovery document (HTTP ${discovery.status}) names no token_endpoint`);
    const grant = { grant_type: "refresh_token", refresh_token: refreshToken };
    // Providers take the client's secret either in a header or in the form, and do not all say which.
    const basic = `Basic ${btoa([id, secret ?? ""].map(encodeURIComponent).join(":"))}`;
    let response = secret ? await send(endpoint, grant, basic) : undefined;
    if (response?.status !== 200)
      response = await send(endpoint, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });
    const { status, field } = response;
    // Only the error's code is shown, since its description may quote the token.
    if (status !== 200)
      throw new Error(`HTTP ${status} ${/^\w{1,40}$/.exec(field("error") ?? "")?.[0] ?? ""}`);
    if (!field("id_token")) throw new Error("the response has no id_token");
    return { "id-token": field("id_token"), "refresh-token": field("refresh_token") || refreshToken };
  } catch (error) {
    throwIfAborted(signal);
    throw failure(`failed to renew its token at ${issuer}: ${messageOf(error).trim()}`);
  }
}

async function readSettings({ file, name }: { file: string; name: string }): Promise<Settings | undefined> {
  return (await parseKubeconfig(await readFile(file), file)).users.get(name)?.["auth-provider"]?.config;
}

/** Saves the new tokens, under kubectl's lock file. Replacing them in the text keeps its comments and layout. */
async function persist(file: string, before: Settings, after: Settings): Promise<void> {
  const target = await realpath(file);
  const temporary = `${target}.${randomUUID()}`;
  await writeFile(`${file}.lock`, "", { flag: "wx" });
  try {
    let text = await readFile(target, "utf8");
    for (const key of TOKENS) {
      const [old, renewed = ""] = [before[key], after[key]];
      // Without an id-token in the file, kubectl gets one of its own.
      if (!old || old === renewed) continue;
      const parts = text.split(old);
      if (parts.length !== 2 || !/^[\w.~+/=:!*$-]+$/.test(renewed))
        throw new Error(`cannot replace its ${key}`);
      text = parts.join(renewed);
    }
    await writeFile(temporary, text, { mode: (await stat(target)).mode, flush: true });
    await rename(temporary, target);
  } finally {
    await Promise.all([temporary, `${file}.lock`].map((path) => rm(path, { force: true })));
  }
}

function failure(what: string): LongshoreError {
  const message = `The kubeconfig's auth-provider "oidc" ${what}. Log in to the cluster again.`;
  return new LongshoreError("KUBE_CREDENTIALS", message, { subject: "oidc" });
}
