// What importing each package adds to the time that Node takes to run an empty script.
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compare, ms, report, type Row, run, times } from "./harness.js";

const packages = [
  "core",
  "readiness",
  "waiter",
  "registry",
  "ssh-provisioner",
  "kube",
  "helm",
  "deployer",
  "engine",
  "operator",
  "testing",
  "cli",
];
const LIMIT = 2;
// Reading those certificates would double the time of an empty start, and flatter every ratio.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
const folder = mkdtempSync(join(tmpdir(), "longshore-bench-"));
symlinkSync(join(import.meta.dirname, "node_modules"), join(folder, "node_modules"));

function script(name: string, code: string) {
  const path = join(folder, `${name}.mjs`);
  writeFileSync(path, code);
  return { run: () => run(process.execPath, [path], { env }) };
}

const rows: Row[] = [];
for (const name of packages) {
  const { ours, node } = await compare(
    { ours: script(name, `import "@longshore/${name}";`), node: script("empty", "") },
    41,
  );
  const result = `${times(ours / node)} the time`;
  rows.push({
    case: `\`${name}\``,
    ours: ms(ours),
    peer: `an empty script ${ms(node)}`,
    result,
    target: `≤ ${LIMIT}×`,
    met: ours / node <= LIMIT,
  });
}
rmSync(folder, { recursive: true });
report("Import time", rows);
