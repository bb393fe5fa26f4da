// Runs the named benchmarks, or all, each in a process of its own.
import { spawnSync } from "node:child_process";
import { availableParallelism, cpus, totalmem } from "node:os";
import { join } from "node:path";

const all = [
  "registry",
  "copy",
  "ssh",
  "fleet",
  "kube",
  "helm",
  "deployer",
  "preview",
  "engine",
  "operator",
  "startup",
];
const wanted = process.argv.length > 2 ? process.argv.slice(2) : all;
const unknown = wanted.filter((name) => !all.includes(name));
if (unknown.length > 0)
  throw new Error(`No benchmark is called ${unknown.join(", ")}. Choose from: ${all.join(", ")}.`);

console.log(
  `${availableParallelism()} cores (${cpus()[0]?.model ?? "unknown"}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
for (const name of wanted) {
  const { status } = spawnSync(
    process.execPath,
    ["--import", "tsx", join(import.meta.dirname, `${name}.ts`)],
    { stdio: "inherit" },
  );
  if (status !== 0) process.exitCode = 1;
}
