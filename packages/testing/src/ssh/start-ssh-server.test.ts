import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { failure, test } from "../../test/scratch.js";
import { findProgram, startSshServer, type TestSshServer } from "../index.js";
import { run } from "../sandbox/process.js";

async function ssh(server: TestSshServer, args: string[], key = server.privateKeyFile) {
  const options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "StrictHostKeyChecking=yes"];
  const flags = [...options, `UserKnownHostsFile=${server.knownHostsFile}`].map((option) => `-o${option}`);
  const target = ["-p", String(server.port), `${server.username}@${server.host}`];
  return run([await findProgram("ssh"), "-F", "none", "-i", key, ...flags, ...target, ...args]);
}

describe.concurrent("startSshServer", () => {
  test("lets OpenSSH's client in with its key alone, in a home of its own", async ({ own }) => {
    const stranger = await own(startSshServer());
    const friend = readFileSync(`${stranger.privateKeyFile}.pub`, "utf8");
    const server = await own(startSshServer({ authorizedKeys: [`command="echo guest" ${friend}`] }));

    await ssh(server, ["echo hello >~/note"]);
    expect(readFileSync(join(server.directory, "note"), "utf8")).toBe("hello\n");
    expect(server.log()).toContain(`Accepted publickey for ${server.username}`);
    expect(await ssh(server, ["true"], stranger.privateKeyFile)).toBe("guest\n");
    expect((await failure(ssh(stranger, ["true"], server.privateKeyFile))).message).toContain("denied");
  });

  test("gives the fingerprints that ssh-keygen does", async ({ own }) => {
    const server = await own(startSshServer({ hostKeyTypes: ["ecdsa", "ed25519"] }));
    const flags = ["-T", "100", "-p", String(server.port)];
    const scan = await run([await findProgram("ssh-keyscan"), ...flags, server.host]);
    const listed = await run([await findProgram("ssh-keygen"), "-lf", "-"], { input: scan });
    expect(listed.match(/SHA256:\S+/g)?.sort()).toEqual(server.hostKeys.map((key) => key.fingerprint).sort());
    expect(listed).toMatch(new RegExp(`${server.connection.hostKey.replaceAll("+", "\\+")} .*ECDSA`));
  });

  test("takes lines of configuration, with a Match block, and offers SFTP unless told", async ({ own }) => {
    const config = ["SetEnv COLOUR=blue", "Match Address 127.0.0.1", "ForceCommand echo $COLOUR"];
    const [plain, forced, bare] = await Promise.all(
      [{}, { config }, { sftp: false }].map((options) => own(startSshServer(options))),
    );
    expect(await ssh(forced, ["true"])).toBe("blue\n");
    await ssh(plain, ["-s", "sftp"]);
    expect((await failure(ssh(bare, ["-s", "sftp"]))).message).toContain("subsystem request failed");
  });

  test("fails with sshd's words for a bad line", async () => {
    expect(await failure(startSshServer({ config: ["MaxSesions 2"] }))).toMatchObject({
      code: "TESTING_START_FAILED",
      message: expect.stringContaining("Bad configuration option: MaxSesions"),
    });
  });
});
