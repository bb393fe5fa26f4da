import { randomUUID, sign, X509Certificate } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Certificate } from "../certificate.js";
import type { Sandbox } from "../sandbox/sandbox.js";

/** The name of both the issuer and the service in tokens. */
export const TOKEN_SERVICE = "longshore-testing";

const LIFETIME_SECONDS = 300;

interface TokenServerOptions {
  username: string;
  password: string;
  anonymousPull: boolean;
  /** Signs the tokens, and serves TLS if `tls` is set. */
  certificate: Certificate;
  tls: boolean;
}

/**
 * Serves Distribution's token protocol, for which it has no server of its own: GET with basic authentication,
 * and OAuth 2's POST, in which the password also counts as a refresh token. Returns the realm.
 */
export async function startTokenServer(sandbox: Sandbox, options: TokenServerOptions): Promise<string> {
  const listener = (request: IncomingMessage, response: ServerResponse) => {
    answer(request, options).then(
      ({ status, body }) =>
        response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body)),
      () => response.destroy(),
    );
  };
  const server = options.tls
    ? (await import("node:https")).createServer(options.certificate, listener)
    : (await import("node:http")).createServer(listener);
  // After a pause of this process, the timeout would close a connection on which a request is waiting.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  sandbox.defer(() => server.close().closeAllConnections());
  return `${options.tls ? "https" : "http"}://localhost:${(server.address() as AddressInfo).port}/token`;
}

async function answer(request: IncomingMessage, options: TokenServerOptions) {
  const { username, password } = options;
  const query = request.method === "POST" ? await text(request) : request.url?.split("?")[1];
  const form = new URLSearchParams(query);
  const { authorization } = request.headers;
  const known =
    authorization === `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` ||
    (form.get("username") === username && form.get("password") === password) ||
    form.get("refresh_token") === password;
  if (!known && (authorization !== undefined || form.has("grant_type"))) {
    const errors = [{ code: "UNAUTHORIZED", message: "incorrect username or password" }];
    return { status: 401, body: { errors } };
  }

  // As on public registries, an anonymous client gets a token too, which may grant nothing.
  const may = (action: string) => known || (options.anonymousPull && action === "pull");
  const scopes = form.getAll("scope").flatMap((scope) => scope.split(" "));
  const access = scopes.map((scope) => {
    const [type, ...rest] = scope.split(":");
    const actions = rest.pop()?.split(",").filter(may);
    return { type, name: rest.join(":"), actions };
  });
  const token = signToken({ sub: known ? username : "", access }, options.certificate);
  return { status: 200, body: { token, access_token: token, expires_in: LIFETIME_SECONDS } };
}

function signToken(claims: object, { cert, key }: Certificate): string {
  const now = Math.floor(Date.now() / 1000);
  const header = { typ: "JWT", alg: "ES256", x5c: [new X509Certificate(cert).raw.toString("base64")] };
  const times = { iat: now, nbf: now, exp: now + LIFETIME_SECONDS };
  const payload = { ...claims, ...times, iss: TOKEN_SERVICE, aud: TOKEN_SERVICE, jti: randomUUID() };
  const signed = [header, payload]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${sign("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" }).toString("base64url")}`;
}
