import { describe, expect, vi } from "vitest";
import { noDistribution } from "../../../../test/distribution.js";
import { failure, script, test } from "../../test/scratch.js";
import { findProgram, type RegistryOptions, startRegistry } from "../index.js";
import { run } from "../sandbox/process.js";

const crane = async (env: Record<string, string>, ...args: string[]) =>
  (await run([await findProgram("crane"), ...args], { env: { HOME: "/nonexistent", ...env } })).trim();

describe.concurrent("startRegistry", () => {
  test.for<RegistryOptions>([
    { kind: "crane" },
    { kind: "distribution" },
    { auth: "basic" },
    { auth: "basic", tls: true },
    { auth: "token" },
    { auth: "token", tls: true },
  ])("with %o serves what is pushed, to those whom it should", async (options, { own, skip }) => {
    skip(noDistribution && options.kind !== "crane");
    const registry = await own(startRegistry(options));
    const image = await registry.pushImage("team/web:1");
    expect(await crane(registry.env, "digest", image.name)).toBe(image.digest);
    expect(await crane(registry.env, "validate", "--remote", image.pinned)).toContain("PASS");
    expect(registry.log()).toContain("/v2/team/web/manifests/1");

    const stranger = await crane({ SSL_CERT_FILE: registry.caFile ?? "" }, "digest", image.name).catch(
      String,
    );
    expect(stranger).toContain(options.auth ? "UNAUTHORIZED" : image.digest);
    const wary = await crane({ ...registry.env, SSL_CERT_FILE: "" }, "digest", image.name).catch(String);
    expect(wary).toContain(options.tls ? "unknown authority" : image.digest);
  });

  test.skipIf(noDistribution)("with anonymousPull lets a stranger pull but not push", async ({ own }) => {
    const registry = await own(startRegistry({ auth: "token", anonymousPull: true }));
    const { name, digest } = await registry.pushImage("web");
    expect(await crane({}, "digest", name)).toBe(digest);
    await failure(crane({}, "tag", name, "2"));
    await crane(registry.env, "tag", name, "3");
    expect((await crane({}, "ls", `${registry.host}/web`)).split("\n").sort()).toEqual(["3", "latest"]);
  });

  test.skipIf(noDistribution)(
    "issues tokens for the password, by GET or by OAuth 2's POST, and for no other",
    async ({ own }) => {
      const { url, credentials } = await own(startRegistry({ auth: "token" }));
      const { username = "", password: right = "" } = credentials ?? {};
      const realm = (await fetch(`${url}/v2/`)).headers.get("www-authenticate")?.split('"')[1] ?? "";
      const post = (form: Record<string, string>) => ({ method: "POST", body: new URLSearchParams(form) });
      const statuses = (password: string) =>
        Promise.all(
          [
            { headers: { authorization: `Basic ${btoa(`${username}:${password}`)}` } },
            post({ grant_type: "password", username, password }),
            post({ grant_type: "refresh_token", refresh_token: password }),
          ].map(async (request) => (await fetch(realm, request)).status),
        );
      expect(await statuses(right)).toEqual([200, 200, 200]);
      expect(await statuses("wrong")).toEqual([401, 401, 401]);
    },
  );

  test("pushes an image with the files and the command that it is given", async ({ own, folder }) => {
    const registry = await own(startRegistry({ kind: "crane" }));
    const command = ["echo", 'a, "b"', ""];
    const { name } = await registry.pushImage("web:1", { files: { "../etc/motd": "Hello" }, command });
    expect(JSON.parse(await crane({}, "config", name))).toMatchObject({
      os: "linux",
      config: { Cmd: command },
    });
    await crane({}, "export", name, `${folder}/image.tar`);
    expect(await run(["tar", "-xOf", `${folder}/image.tar`, "etc/motd"])).toBe("Hello");
    expect(await failure(registry.pushImage(`${registry.host}/web:1`))).toMatchObject({
      code: "INVALID_INPUT",
    });
  });
});

test("without Distribution the default is crane's, and authentication says what to install", async ({
  own,
  folder,
  onTestFinished,
}) => {
  script(folder, "crane", `exec "${await findProgram("crane")}" "$@"`);
  vi.stubEnv("PATH", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await own(startRegistry())).kind).toBe("crane");
  expect((await failure(startRegistry({ auth: "basic" }))).message).toContain(
    "apt-get install docker-registry",
  );
});
