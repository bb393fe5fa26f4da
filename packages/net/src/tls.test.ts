import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "@longshore/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createHttpClient } from "./client.js";
import { createConnector } from "./connector.js";
import type { NetworkOptions } from "./options.js";
import { createTlsContext } from "./tls.js";

const dir = mkdtempSync(join(tmpdir(), "longshore-tls-test-"));
const read = (...names: string[]) => names.map((name) => readFileSync(join(dir, name), "utf8")).join("");
afterAll(() => rmSync(dir, { recursive: true }));

function issue(name: string, issuer?: string, address?: string): void {
  const args = [
    `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name} -subj /CN=${name}`,
    issuer && `-CA ${issuer} -CAkey ${issuer}.key`,
    address && `-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:${address}`,
  ];
  execFileSync("openssl", args.filter(Boolean).join(" ").split(" "), { cwd: dir, stdio: "ignore" });
}

beforeAll(() => {
  issue("root");
  issue("other");
  issue("intermediate", "root");
  issue("leaf", "intermediate", "127.0.0.1");
  issue("misnamed", "intermediate", "127.0.0.2");
  mkdirSync(join(dir, "store"));
  writeFileSync(join(dir, "store", "any name"), read("root"));
  const broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
  writeFileSync(join(dir, "bundle"), `# A comment\n${broken}${read("other", "root")}`);
});

async function serve(...chain: string[]): Promise<URL> {
  const server = createServer({ cert: read(...chain), key: read(`${chain[0]}.key`) }, (_, response) =>
    response.end("{}"),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return new URL(`https://127.0.0.1:${(server.address() as AddressInfo).port}`);
}

async function get(url: URL, options: NetworkOptions): Promise<string> {
  const http = createHttpClient(options);
  onTestFinished(() => http.close());
  return http.get(url).then(
    () => "trusted",
    ({ code }) => code,
  );
}

test.each([
  ["the root", ["leaf", "intermediate"], { file: "root" }, true],
  ["the root, and a server that omits its intermediate", ["leaf"], { file: "root" }, false],
  ["an intermediate", ["leaf"], { file: "intermediate" }, true],
  ["the server's own certificate", ["leaf"], { file: "leaf" }, true],
  ["the server's own certificate for another address", ["misnamed"], { file: "misnamed" }, false],
  ["another root", ["leaf", "intermediate", "root"], { file: "other" }, false],
  ["a bundle with a broken entry", ["leaf", "intermediate"], { file: "bundle" }, true],
  ["a missing file and a directory", ["leaf", "intermediate"], { file: "missing", directory: "store" }, true],
])("with %s in the system's store, trust is the same as Go's", async (_, chain, store, trusted) => {
  const { file, directory = "missing" } = store as { file: string; directory?: string };
  const env = {
    SSL_CERT_FILE: join(dir, file),
    SSL_CERT_DIR: `${join(dir, "none")}:${join(dir, directory)}`,
  };
  const url = await serve(...chain);
  const oras = await findProgram("oras");
  const args = ["repo", "tags", "--plain-http=false", `${url.host}/app`];
  const error = await new Promise((resolve) => execFile(oras, args, { env: { ...env, HOME: dir } }, resolve));
  expect(String(error)).toMatch(trusted ? /^null$/ : /x509/);
  expect(await get(url, { env })).toBe(trusted ? "trusted" : "REGISTRY_TLS_FAILED");
});

test("a client's `ca` adds to the system's store, and may be an intermediate", async () => {
  const url = await serve("leaf", "intermediate");
  expect(await get(url, { ca: read("intermediate"), env: {} })).toBe("trusted");
  expect(await get(url, { ca: read("other"), env: { SSL_CERT_FILE: join(dir, "root") } })).toBe("trusted");
});

test.each(["other", "other.key"])("a context's `ca` of %s replaces the system's store", async (ca) => {
  const url = await serve("leaf", "intermediate");
  const secureContext = createTlsContext({ ca: read(ca), env: { SSL_CERT_FILE: join(dir, "root") } });
  const connect = createConnector(url, { tls: { secureContext }, signal: new AbortController().signal });
  const error = await new Promise((resolve) => connect(undefined, resolve));
  expect(error).toMatchObject({ code: "UNABLE_TO_GET_ISSUER_CERT_LOCALLY" });
});
