// kubectl is the oracle: given one kubeconfig, both must send the same request. The server only records it.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, writeFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { inspect, promisify } from "node:util";
import { createCertificate, findProgram } from "@longshore/testing";
import { manualClock } from "@longshore/waiter";
import { describe, expect, type TestContext, test } from "vitest";
import { base64, folderWith, kubeconfigText } from "../../test/kubeconfigs.js";
import { connectCluster } from "../index.js";

const kubectl = await findProgram("kubectl");
const { key, cert } = await createCertificate({ hosts: ["127.0.0.1"] });
const VERSION = { major: "1", minor: "34", gitVersion: "v1.34.0" };
const EXEC = "client.authentication.k8s.io/v1beta1";

type Answer = (
  request: IncomingMessage,
) => Promise<[number, object] | undefined> | [number, object] | undefined;

async function serve({ onTestFinished }: TestContext, answer?: Answer) {
  const seen: Record<string, unknown>[] = [];
  const server = createServer({ key, cert, keepAliveTimeout: 0 }, async (request, response) => {
    const headers = Object.entries(request.headersDistinct).filter(([name]) =>
      /^(authorization|impersonate)/.test(name),
    );
    const path = request.url?.split("?")[0];
    const [status, body] = (await answer?.(request)) ?? [200, VERSION];
    if (body === VERSION || request.method === "PATCH") seen.push({ path, ...Object.fromEntries(headers) });
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, url: `https://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

async function clients(context: TestContext, config: string | Buffer, more: Record<string, string> = {}) {
  const HOME = await folderWith(context, {
    "ca.crt": cert,
    "certs/ca.crt": cert,
    "bin/yaml": `#!/bin/sh\nprintf 'apiVersion: ${EXEC}\\nkind: ExecCredential\\nstatus: {token: "t%s%s"}\\n' "$A" "$1"\n`,
  });
  const KUBECONFIG = join(HOME, "config");
  await writeFile(KUBECONFIG, config);
  const paths = Object.entries(more).map(([name, path]) => [name, join(HOME, path)]);
  const env = { HOME, KUBECONFIG, PATH: `${HOME}/bin:/bin`, A: "inherited", ...Object.fromEntries(paths) };
  return {
    HOME,
    KUBECONFIG,
    kubectl: (...args: string[]) => promisify(execFile)(kubectl, args, { env }),
    async connect(options = {}) {
      const cluster = await connectCluster({ env, ...options });
      context.onTestFinished(() => cluster.close());
      return cluster;
    },
  };
}

const yaml = (user = "token: t", cluster = "certificate-authority: ca.crt") => `current-context: контекст
contexts: [{name: контекст, context: {cluster: c, user: 李}}]
clusters: [{name: c, cluster: {server: "URL", ${cluster}}}]
users: [{name: 李, user: {${user}}}]
`;
const exec = (more = "") => yaml(`exec: {apiVersion: ${EXEC}, command: yaml, ${more}}`);

test.concurrent.for<[string, string, { encoding?: BufferEncoding; env?: Record<string, string> }?]>([
  ["separators around it", `# mine\n---\n${yaml()}---\n`],
  ["a second document that is not valid", `${yaml()}---\n[`],
  ["UTF-16", `\ufeff${yaml()}`, { encoding: "utf16le" }],
  ["a byte order mark and CRLF", `\ufeff${yaml().replaceAll("\n", "\r\n")}`],
  ["yes for true", yaml(undefined, "insecure-skip-tls-verify: yes")],
  ["a merge key", `login: &login {token: merged}\n${yaml("<<: *login")}`],
  ["a repeated key", yaml("token: first, token: last")],
  [
    "null and empty fields",
    yaml('token: t, as: "", as-groups: null, exec: null, client-certificate-data: null'),
  ],
  ["a path on the server", yaml().replace("URL", "URL/k8s/clusters/a/")],
  ["a password that is not ASCII", yaml("username: zoë, password: 密:码")],
  [
    "impersonation that is not ASCII",
    yaml('token: t, as: 李, as-groups: [é, b], as-user-extra: {"a.io/é(1)": [ü]}'),
  ],
  ["a plugin that prints YAML", exec("args: [x]")],
  [
    "a plugin with its own PATH and variables",
    exec("env: [{name: PATH, value: /usr/bin}, {name: A, value: own}]"),
  ],
  ["a plugin's variable without a value", exec("env: [{name: A}]")],
  ["SSL_CERT_FILE", yaml(undefined, ""), { env: { SSL_CERT_FILE: "ca.crt" } }],
  ["SSL_CERT_DIR", yaml(undefined, ""), { env: { SSL_CERT_DIR: "certs" } }],
])(
  "a kubeconfig with %s means what it does to kubectl",
  async ([, config, { encoding, env } = {}], context) => {
    const { url, seen } = await serve(context);
    const { kubectl, connect } = await clients(
      context,
      Buffer.from(config.replace("URL", url), encoding),
      env,
    );
    await kubectl("version");
    await (await connect()).version();
    expect(seen).toEqual([seen[0], seen[0]]);
  },
);

test.concurrent.for([
  ["templates", "processedtemplates"],
  ["processedtemplates", "templates"],
])("of the resources %s and %s of one kind, the one that kubectl uses is used", async (names, context) => {
  const version = { groupVersion: "example.com/v1", version: "v1" };
  const object = { apiVersion: "example.com/v1", kind: "Template", metadata: { name: "a" } };
  const resources = names.map((name) => ({
    name,
    kind: "Template",
    namespaced: true,
    verbs: ["get", "patch"],
  }));
  const answers: Record<string, object> = {
    "/api": { kind: "APIVersions", versions: [] },
    "/apis": {
      kind: "APIGroupList",
      groups: [{ name: "example.com", versions: [version], preferredVersion: version }],
    },
    "/apis/example.com/v1": { kind: "APIResourceList", ...version, resources },
  };
  const { url, seen } = await serve(context, ({ url = "" }) => [
    200,
    answers[url.replace(/\?.*/, "")] ?? object,
  ]);
  const { HOME, kubectl, connect } = await clients(context, yaml().replace("URL", url));
  await writeFile(join(HOME, "a.json"), JSON.stringify(object));
  await kubectl("apply", "--server-side", "--validate=false", "-f", join(HOME, "a.json"));
  const cluster = await connect();
  await cluster.apply(object);
  expect(seen.at(-1)).toEqual(seen[0]);
  expect(await cluster.resources()).toEqual([await cluster.discover(object)]);
});

describe.concurrent("an expired OIDC token", () => {
  const jwt = (exp: number) =>
    ["{}", JSON.stringify({ exp }), "signed"]
      .map((part) => Buffer.from(part).toString("base64url"))
      .join(".");
  const HOUR = 3600;

  /** An issuer that accepts each refresh token once, and the client's secret in one place only. */
  async function login(context: TestContext, secretIn?: "header" | "form", more = {}) {
    let issued = 0;
    const start = Math.floor(Date.now() / 1000);
    const tokenOf = (count: number) => jwt(start + count * HOUR);
    const { url, seen } = await serve(context, async (request): Promise<[number, object] | undefined> => {
      if (request.url === "/idp/.well-known/openid-configuration")
        return [200, { token_endpoint: `${url}/token` }];
      if (request.url !== "/token") return undefined;
      const form = new URLSearchParams(await text(request));
      const known = {
        header: request.headers.authorization === `Basic ${base64("app:hunter2")}`,
        form: form.get("client_secret") === "hunter2",
        none: form.get("client_id") === "app",
      }[secretIn ?? "none"];
      if (!known || form.get("refresh_token") !== `refresh-${issued}`)
        return [400, { error: "invalid_grant", error_description: form.toString() }];
      return [200, { access_token: "a", id_token: tokenOf(++issued), refresh_token: `refresh-${issued}` }];
    });
    const config = {
      "idp-issuer-url": `${url}/idp`,
      "idp-certificate-authority-data": base64(cert),
      "client-id": "app",
      "client-secret": secretIn && "hunter2",
      "id-token": jwt(1),
      "refresh-token": "refresh-0",
      ...more,
    };
    const kubeconfig = kubeconfigText(
      { server: url, "certificate-authority": "ca.crt" },
      { "auth-provider": { name: "oidc", config } },
    );
    const used = () => seen.map(({ authorization }) => String(authorization).replace("Bearer ", ""));
    return { ...(await clients(context, `# mine\n${kubeconfig}`)), tokenOf, used };
  }

  test.for([undefined, "header", "form"] as const)(
    "is renewed, and saved for kubectl (client secret: %s)",
    async (secretIn, context) => {
      const { HOME, KUBECONFIG, connect, kubectl, tokenOf, used } = await login(context, secretIn);
      const clock = manualClock();
      const cluster = await connect({ clock: { ...clock, now: () => Date.now() + clock.now() } });
      await cluster.version();
      await clock.advance("1h");
      await cluster.version();
      expect(await readFile(KUBECONFIG, "utf8")).toMatch(/^# mine\n.*"refresh-2"/);
      expect((await readdir(HOME)).filter((name) => name.startsWith("config."))).toEqual([]);
      await kubectl("version");
      expect(used()).toEqual([1, 2, 2].map(tokenOf));
    },
  );

  test("that kubectl has renewed since is read again", async (context) => {
    const { connect, kubectl, tokenOf, used } = await login(context, "header");
    const cluster = await connect();
    await kubectl("version");
    await cluster.version();
    expect(used()).toEqual([1, 1].map(tokenOf));
  });

  test("that cannot be saved is used, with a warning", async (context) => {
    const { KUBECONFIG, connect, tokenOf, used } = await login(context);
    await writeFile(`${KUBECONFIG}.lock`, "");
    const events: unknown[] = [];
    await (await connect({ onEvent: (event: unknown) => events.push(event) })).version();
    expect(used()).toEqual([tokenOf(1)]);
    expect(events).toMatchObject([
      { type: "kube.warning", message: expect.stringContaining("could not be saved") },
    ]);
  });

  test("that the issuer does not renew says to log in, and shows no secret", async (context) => {
    const { connect } = await login(context, "form", { "refresh-token": "revoked-hunter2" });
    const error = await (await connect()).version().catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({
      code: "KUBE_CREDENTIALS",
      message: expect.stringContaining("invalid_grant. Log in"),
    });
    expect(inspect(error)).not.toContain("hunter2");
  });
});
