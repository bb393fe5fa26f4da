import { join } from "node:path";
import { createCertificate } from "../certificate.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { startTokenServer, TOKEN_SERVICE } from "./token-server.js";

interface DistributionOptions {
  auth?: "basic" | "token";
  tls: boolean;
  anonymousPull: boolean;
  username: string;
  password: string;
}

/** Prepares what CNCF Distribution needs. `configure` writes its configuration, and returns the path. */
export async function prepareDistribution(
  sandbox: Sandbox,
  options: DistributionOptions,
): Promise<{ ca?: string; caFile?: string; configure: (host: string) => Promise<string> }> {
  const { username, password } = options;
  const pki = options.tls || options.auth === "token" ? await issue(sandbox) : undefined;
  const tls = options.tls ? pki : undefined;

  let auth: object | undefined;
  if (options.auth === "basic") {
    const { hashSync } = await import("bcryptjs");
    // Distribution checks the hash on every request, so it has bcrypt's lowest cost.
    const path = await sandbox.write("htpasswd", `${username}:${hashSync(password, 4)}\n`);
    auth = { htpasswd: { realm: TOKEN_SERVICE, path } };
  } else if (options.auth === "token" && pki) {
    const realm = await startTokenServer(sandbox, { ...options, certificate: pki.certificate });
    auth = { token: { realm, service: TOKEN_SERVICE, issuer: TOKEN_SERVICE, rootcertbundle: pki.caFile } };
  }

  const configure = (addr: string) => {
    const config = {
      version: "0.1",
      log: { level: "error" },
      storage: {
        filesystem: { rootdirectory: join(sandbox.directory, "storage") },
        delete: { enabled: true },
      },
      // Lets tests push manifests with foreign layers.
      validation: { disabled: true },
      http: { addr, tls: tls?.files },
      auth,
    };
    // It reads YAML, of which JSON is a subset.
    return sandbox.write("config.json", JSON.stringify(config));
  };
  return { ca: tls?.ca, caFile: tls?.caFile, configure };
}

async function issue(sandbox: Sandbox) {
  const issuer = await createCertificate({ name: "Longshore test registry CA", hosts: [] });
  const certificate = await createCertificate({ issuer });
  return {
    certificate,
    ca: issuer.cert,
    // Alone in its directory, which is the form that skopeo's --cert-dir takes.
    caFile: await sandbox.write("ca/ca.crt", issuer.cert),
    files: {
      certificate: await sandbox.write("server.crt", certificate.cert),
      key: await sandbox.write("server.key", certificate.key),
    },
  };
}
