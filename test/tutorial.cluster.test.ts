import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readFile, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connectCluster } from "@longshore/kube";
import { expect, test } from "vitest";
import { root, umbrella } from "../scripts/packages.js";
import { codeBlocks } from "../scripts/samples.js";
import { followPage, matchesShown, openShell } from "./follow-page.ts";

const tutorial = await readFile(join(root, "docs/tutorial.md"), "utf8");

/** Stands in for installing the tarball, which takes too long here. install.package.test.ts does that. */
async function linkPackage(cwd: string) {
  await mkdir(join(cwd, "node_modules/.bin"), { recursive: true });
  await symlink(umbrella.dir, join(cwd, "node_modules/longshore"));
  await symlink(
    join(umbrella.dir, umbrella.manifest.bin.longshore),
    join(cwd, "node_modules/.bin/longshore"),
  );
}

test("the tutorial's commands print what it shows", async ({ onTestFinished }) => {
  const cwd = await mkdtemp(join(tmpdir(), "longshore-tutorial-"));
  onTestFinished(() => rm(cwd, { recursive: true }));
  // Until the page sets KUBECONFIG, no command may find the cluster of whoever runs the tests.
  const kubeconfig = join(cwd, "kubeconfig");
  const env = { ...process.env, KUBECONFIG: join(cwd, "none"), NO_COLOR: "1", FORCE_COLOR: undefined };
  const run = openShell(cwd, { ...env, npm_config_update_notifier: "false" });

  /** Gives the first line that the script prints, and stops it with Ctrl-C when the test ends. */
  async function runInSecondTerminal(script: string) {
    const child = spawn(process.execPath, [script], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    const exited = once(child, "exit");
    onTestFinished(async () => {
      child.kill("SIGINT");
      await exited;
    });
    return String(await Promise.race([once(child.stdout, "data"), exited]));
  }

  async function readyReplicas() {
    const cluster = await connectCluster({ kubeconfig });
    const web = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };
    return (await cluster.get(web).finally(() => cluster.close()))?.status.readyReplicas;
  }

  const replicasAfterEachRun = [];
  for await (const { command, shown } of followPage(tutorial, cwd)) {
    if (command === `npm install ./longshore-${umbrella.manifest.version}.tgz`) {
      await linkPackage(cwd);
    } else if (command === "node cluster.js") {
      expect(shown).toBe(`…\n${await runInSecondTerminal("cluster.js")}`);
    } else {
      const { output, exitCode } = await run(command);
      expect(matchesShown(output, shown) ? shown : output, command).toBe(shown);
      expect(exitCode, `${command}\n${output}`).toBe(/^error: /m.test(shown) ? 1 : 0);
      if (command.startsWith("npx longshore")) replicasAfterEachRun.push(await readyReplicas());
    }
  }
  // Preview, deploy, preview, scale up, fail, destroy.
  expect(replicasAfterEachRun).toEqual([undefined, 1, 1, 2, 2, undefined]);
});

test("the README's program and output are the tutorial's", async () => {
  const readme = await readFile(join(root, "README.md"), "utf8");
  const blocks = codeBlocks(readme).filter(({ language, file }) => file || language === "console");
  expect(blocks).toHaveLength(3);
  for (const { code } of blocks) expect(tutorial).toContain(code);
});
