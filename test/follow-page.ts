// Follows a page of the manual as a reader would. The page needs no markup beyond what a reader sees:
// - A code block whose first line is a comment with a path, such as `# chart/Chart.yaml`, is that file.
// - A `diff` block that starts with such a comment is an edit of that file.
// - A `console` block has commands, each after `$ ` and followed by its output. A line `…` stands for any lines.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { codeBlocks } from "../scripts/samples.js";

/** Runs a command line, and gives what it prints on both streams. An `export` lasts for the later commands. */
export function openShell(cwd: string, env: NodeJS.ProcessEnv) {
  let exported = "";
  return async (command: string) => {
    const isExport = command.startsWith("export ");
    const script = ["exec 2>&1", exported, command, isExport ? "export -p" : ""].join("\n");
    const child = spawn("sh", ["-c", script], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    const [output, [exitCode]] = await Promise.all([text(child.stdout), once(child, "close")]);
    if (isExport) exported = output;
    return { output: isExport ? "" : output, exitCode };
  };
}

/** Writes the page's files into `cwd`, and yields each command with the output that the page shows for it. */
export async function* followPage(page: string, cwd: string) {
  for (const { language, file, code } of codeBlocks(page)) {
    if (language === "console") {
      for (const step of code.split(/^\$ /m).slice(1)) {
        const [command, ...output] = step.split(/(?<!\\)\n/);
        yield { command, shown: output.join("\n") };
      }
    } else if (file) {
      const path = join(cwd, file);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, language === "diff" ? applyDiff(await readFile(path, "utf8"), code) : code);
    }
  }
}

function applyDiff(content: string, diff: string): string {
  const lines = diff.trimEnd().split("\n").slice(1);
  const side = (sign: string) =>
    lines
      .filter((line) => line.startsWith(sign) || line.startsWith(" "))
      .map((line) => `${line.slice(1)}\n`)
      .join("");
  if (!content.includes(side("-"))) throw new Error(`This edit does not fit its file:\n${diff}`);
  return content.replace(side("-"), () => side("+"));
}

const withoutVariableParts = (output: string) =>
  output
    .replace(/\b(\d+m|(\d+m)?[\d.]+m?s)\)/g, "DURATION)")
    // A Deployment's status may lag behind its pods.
    .replace(/\b\d+( of \d+ replicas updated)/g, "N$1")
    .replace(/\bpod ([\w-]+?)-\w{6,10}-\w{5}\b/g, "pod $1-HASH")
    .replace(/\b\d+\.\d+\.\d+\.\d+\b/g, "IP")
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME");

/** Whether a command printed what the page shows, apart from durations, times, pod names, IPs and a rollout's progress. */
export function matchesShown(output: string, shown: string): boolean {
  const pattern = withoutVariableParts(shown)
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(/^ *…\n/gm, "(?:.*\\n)*");
  return new RegExp(`^${pattern}$`).test(withoutVariableParts(output));
}
