import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { failure, script, test } from "../../test/scratch.js";
import { findProgram } from "../index.js";
import { run } from "../sandbox/process.js";

const canUnshare = await run(["unshare", "--mount", "true"]).then(
  () => true,
  () => false,
);

/** Starts a server and logs in, from a process to which this machine has no account named sshd. */
async function logInWithoutAccount(folder: string, path = process.env.PATH) {
  const passwd = join(folder, "passwd");
  writeFileSync(passwd, readFileSync("/etc/passwd", "utf8").replace(/^sshd:.*\n/m, ""));
  const source = `
    import { execFileSync } from "node:child_process";
    import { startSshServer } from "${new URL("../../dist/index.js", import.meta.url).href}";
    const { host, port, privateKeyFile, knownHostsFile, stop } = await startSshServer().catch((error) => {
      console.error(error.code, error.message);
      process.exit(1);
    });
    const flags = ["-F", "none", "-i", privateKeyFile, "-oUserKnownHostsFile=" + knownHostsFile, "-p", port];
    execFileSync(process.argv[1], [...flags, host, "grep -c ^sshd: /etc/passwd"], { stdio: "inherit" });
    await stop();
    execFileSync("sh", ["-c", "grep -c ^sshd: /etc/passwd || true"], { stdio: "inherit" });`;
  const node = [process.execPath, "--input-type=module", "--eval", source, await findProgram("ssh")];
  const hide = 'mount --bind "$0" /etc/passwd && exec env "$@"';
  return run(["unshare", "--mount", "sh", "-c", hide, passwd, `PATH=${path}`, ...node]);
}

describe("as root, on a machine with no account for sshd", () => {
  test.beforeEach(({ skip }) => skip(!canUnshare && !process.env.CI, "It needs root and mount namespaces."));

  test("the server has the account, and the machine does not get it", async ({ folder }) => {
    expect(await logInWithoutAccount(folder)).toBe("1\n0\n");
  });

  test("where no namespace can be made, the error says how to add the account", async ({ folder }) => {
    script(join(folder, "bin"), "unshare", "echo 'unshare failed: Operation not permitted' >&2; exit 1");
    const error = await failure(logInWithoutAccount(folder, `${folder}/bin:${process.env.PATH}`));
    expect(error.message).toMatch(/TESTING_START_FAILED .* Run "useradd --system sshd"/);
  });
});
