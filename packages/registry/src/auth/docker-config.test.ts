import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { secret } from "@longshore/core";
import { describe, expect, test } from "vitest";
import { image } from "../../test/content.js";
import { basic, demand, demandTokens, fakeRegistry } from "../../test/fake-registry.js";
import { failure, scratch, setUp } from "../../test/setup.js";
import { dockerConfigCredentials, pullSecretCredentials } from "./docker-config.js";

const entry = (login: string) => ({ auth: btoa(login) });
const login = { username: "me", password: "a:b" };

function write(path: string, content: unknown): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode: 0o755 });
  return path;
}

/** An environment with `docker-credential-test`, which has the server in `$server`. */
function withHelper(script: string): { PATH: string } {
  return {
    PATH: dirname(write(join(scratch(), "docker-credential-test"), `#!/bin/sh\nread -r server\n${script}`)),
  };
}

async function lookUp(config: unknown, name: string, env = {}) {
  const [registry = "", ...path] = name.split("/");
  return dockerConfigCredentials(write(join(scratch(), "config.json"), config), env).get({
    registry,
    repository: path.join("/"),
  });
}

describe("keys", () => {
  test.each([
    ["https://index.docker.io/v1/", "docker.io/library/nginx"],
    ["docker.io", "docker.io/library/nginx"],
    ["registry-1.docker.io", "docker.io/library/nginx"],
    ["https://Example.com:5000/", "example.com:5000/app"],
    ["example.com:443", "example.com/app"],
    ["example.com/team", "example.com/team/app"],
    ["example.com/v2/any/path", "example.com/app"],
    ["https://example.com/artifactory/api/docker/", "example.com/app"],
    ["oci://me@example.com:5000?x", "example.com:5000/app"],
    ["http://[::1]:5000/v1/", "[::1]:5000/app"],
    ["*.example.com", "eu.example.com/app"],
    ["*-docker.example.com", "eu-docker.example.com/app"],
  ])("%s covers %s", async (key, name) => {
    expect(await lookUp({ auths: { [key]: entry("me:a:b") } }, name)).toEqual(login);
  });

  test.each([
    ["example.com", "example.com:5000/app"],
    ["example.com:5000", "example.com:500/app"],
    ["example.com", "myexample.com/app"],
    ["example.com", "example.com.other.test/app"],
    ["*.example.com", "a.b.example.com/app"],
    ["*-docker.example.com", "eu-npm.example.com/app"],
    ["example.*", "example.com/app"],
    ["https://index.docker.io/v1/access-token", "docker.io/library/nginx"],
    ["https://index.docker.io/v1/refresh-token", "docker.io/library/nginx"],
  ])("%s does not cover %s", async (key, name) => {
    expect(await lookUp({ auths: { [key]: entry("me:a:b") } }, name)).toBeUndefined();
  });

  test("in Podman's file and in a pull secret, a key's path limits its login", async () => {
    const config = { auths: { "q.test/team": entry("me:a:b") } };
    const podman = dockerConfigCredentials(write(join(scratch(), "auth.json"), config), {});
    for (const source of [podman, pullSecretCredentials(config)])
      expect(await source.get({ registry: "q.test", repository: "team2/app" })).toBeUndefined();
  });

  test("field names are read in any case, and a password loses its NUL padding, as in Docker", async () => {
    expect(await lookUp({ Auths: { "q.test": { Auth: btoa("me:a:b\0") } } }, "q.test/app")).toEqual(login);
  });

  test("the longest path wins", async () => {
    const auths = { "q.test": entry("host:1"), "q.test/a/b": entry("me:a:b"), "q.test/a": entry("team:1") };
    expect(await lookUp({ auths }, "q.test/a/b/c")).toEqual(login);
  });

  test("an identity token beats the blank login that `az acr login` leaves beside it", async () => {
    const auths = { "q.test": { ...entry("00000000-0000-0000-0000-000000000000:"), identitytoken: "id" } };
    expect(await lookUp({ auths }, "q.test/app")).toEqual({ refreshToken: "id" });
  });

  test("a file with a byte order mark is read", async () => {
    expect(await lookUp(`\ufeff${JSON.stringify({ auths: { "q.test": login } })}\r\n`, "q.test/app")).toEqual(
      login,
    );
  });
});

describe("helpers", () => {
  const echoServer = `echo "{\\"Username\\":\\"me\\",\\"Secret\\":\\"$1 $server\\"}"`;

  test("an empty entry means that the store has the login, under that very key", async () => {
    const config = { auths: { "https://q.test/": {} }, credsStore: "test" };
    expect(await lookUp(config, "q.test/app", withHelper(echoServer))).toEqual({
      username: "me",
      password: "get https://q.test/",
    });
  });

  test("Docker Hub is asked for as Docker saves it", async () => {
    const found = await lookUp({ credsStore: "test" }, "docker.io/library/nginx", withHelper(echoServer));
    expect(found).toMatchObject({ password: "get https://index.docker.io/v1/" });
  });

  test("a host's own helper beats the store, and the user <token> means a refresh token", async () => {
    const env = withHelper(`echo '{"Username":"<token>","Secret":"id"}'`);
    expect(
      await lookUp({ credsStore: "absent", credHelpers: { "q.test": "test" } }, "q.test/app", env),
    ).toEqual({ refreshToken: "id" });
  });

  test.each([
    ["test", "echo locked >&2; exit 1", "docker-credential-test failed: locked"],
    ["test", `echo '{"Secret":"hunter2"}'; exit 1`, /^docker-credential-test failed$/],
    ["test", "echo hunter2", /did not answer in JSON$/],
    ["absent", "", "docker-credential-absent is not on PATH"],
    ["../test", "", "not the name of a credential helper"],
  ])("the helper %s that runs `%s` is reported", async (credsStore, script, message) => {
    await expect(lookUp({ credsStore }, "q.test/app", withHelper(script))).rejects.toThrow(message);
  });

  test("a helper that has no entry leaves a public image to anonymous access", async () => {
    const env = withHelper("echo 'credentials not found in native keychain'; exit 1");
    expect(await lookUp({ credsStore: "test" }, "q.test/app", env)).toBeUndefined();
    const registry = await fakeRegistry();
    demandTokens(registry);
    const { client } = setUp({
      env,
      dockerConfig: write(join(scratch(), "config.json"), { credsStore: "test" }),
    });
    await expect(client.resolve(registry.put(image([])))).resolves.toBeDefined();
  });
});

describe("files", () => {
  test("DOCKER_AUTH_CONFIG has logins too, unless a file is named", async () => {
    const registry = await fakeRegistry();
    const name = registry.put(image([]));
    registry.quirk(demand(basic("me", "a:b")));
    const env = { DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { [registry.host]: entry("me:a:b") } }) };
    expect(await setUp({ env }).client.resolve(name)).toMatchObject({ name });
    expect((await failure(setUp({ env, dockerConfig: false }).client.resolve(name))).code).toBe(
      "REGISTRY_UNAUTHORIZED",
    );
  });

  test.runIf(process.platform === "linux")("with no logins at all, the system's store is asked", async () => {
    const env = { PATH: scratch() };
    const script = `#!/bin/sh\necho '{"Username":"me","Secret":"a:b"}'`;
    writeFileSync(join(env.PATH, "docker-credential-secretservice"), script, { mode: 0o755 });
    expect(await lookUp({}, "q.test/app", env)).toEqual(login);
    expect(await lookUp({ auths: { "other.test": {} } }, "q.test/app", env)).toBeUndefined();
  });

  test.each([
    ["HOME", "", ".docker/config.json"],
    ["HOME", "", ".config/containers/auth.json"],
    ["DOCKER_CONFIG", "", "config.json"],
    ["REGISTRY_AUTH_FILE", "logins", "logins"],
    ["XDG_RUNTIME_DIR", "", "containers/auth.json"],
    ["XDG_CONFIG_HOME", "", "containers/auth.json"],
  ])("%s%s leads to %s", async (variable, value, file) => {
    const registry = await fakeRegistry();
    registry.quirk(demand(basic("me", "a:b")));
    const dir = scratch();
    write(join(dir, file), { auths: { [registry.host]: entry("me:a:b") } });
    const { client } = setUp({ env: { [variable]: join(dir, value) } });
    await expect(client.resolve(registry.put(image([])))).resolves.toBeDefined();
  });

  test("a broken file is named in the refusal, and not quoted", async () => {
    const registry = await fakeRegistry();
    registry.quirk(demand(basic("me", "a:b")));
    const dockerConfig = write(join(scratch(), "config.json"), '{"auths": hunter2');
    const { message } = await failure(setUp({ dockerConfig }).client.resolve(registry.put(image([]))));
    expect(message).toContain(`${dockerConfig}: failed: it is not a JSON object`);
    expect(message).not.toContain("hunter2");
  });
});

describe("a pull secret", () => {
  const auths = { "q.test": entry("me:a:b") };
  const text = JSON.stringify({ auths });
  const request = { registry: "q.test", repository: "app" };

  test.each([
    ["text", text],
    ["a secret()", secret(text)],
    ["bytes", Buffer.from(text)],
    ["base64", btoa(text)],
    ["an object", { auths }],
    ["the Secret", { kind: "Secret", data: { ".dockerconfigjson": btoa(text) } }],
    ["a Secret of the old type", { stringData: { ".dockercfg": JSON.stringify(auths) } }],
  ])("is read from %s", (_, content) => {
    expect(pullSecretCredentials(content).get(request)).toEqual(login);
  });

  test.each(["hunter2", { data: { password: "hunter2" } }])(
    "that is something else is refused unquoted",
    (content) => {
      expect(() => pullSecretCredentials(content)).toThrow(/^Invalid input for a pull secret(?!.*hunter2)/);
    },
  );
});
