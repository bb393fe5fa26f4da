import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, vi } from "vitest";

const BIN = join(import.meta.dirname, "../dist/bin.js");
export const FILE = join(import.meta.dirname, "stack.js");

interface Options {
  notes?: Record<string, string>;
  env?: Record<string, string>;
  /** Runs it on a pseudo-terminal, through script(1). */
  terminal?: boolean;
}

/** A working directory, and ways to run the built command in it. */
export function workspace({ onTestFinished }: TestContext) {
  const cwd = mkdtempSync(join(tmpdir(), "longshore-cli-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));

  function start(line: string, { notes, env, terminal }: Options = {}) {
    const argv = [process.execPath, BIN, ...line.split(" ").map((word) => word.replace("FILE", FILE))];
    const quoted = `exec ${argv.map((word) => `'${word}'`).join(" ")}`;
    const [program, ...args] = terminal ? ["script", "-qefc", quoted, "/dev/null"] : argv;
    const child = spawn(program!, args, {
      cwd,
      env: { PATH: process.env.PATH, TERM: "xterm", NOTES: JSON.stringify(notes), ...env },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
    return {
      child,
      sees: (text: string) =>
        vi.waitUntil(() => (seen.stdout + seen.stderr).includes(text), { timeout: 50_000, interval: 10 }),
      ended: once(child, "close").then(([code]) => ({ code, ...seen })),
    };
  }

  return { cwd, start, run: (line: string, options?: Options) => start(line, options).ended };
}
