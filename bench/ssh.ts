// The SSH provisioner against rsync, scp and ssh, all with their defaults. Every time includes connecting.
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, mkdirSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connect, type SshHost } from "@longshore/ssh-provisioner";
import { startSshServer } from "@longshore/testing";
import { type Contestant, compare, mib, type Row, report, run, speedRow } from "./harness.js";

const MIB = 2 ** 20;
const server = await startSshServer();
const relayScript = fileURLToPath(new URL("ssh/relay.ts", import.meta.url));
const relay = spawn(process.execPath, [...process.execArgv, relayScript, String(server.port), "50"], {
  stdio: ["pipe", "pipe", "inherit"],
});
const at = (name: string) => join(server.directory, name);
const dest = at("dest");

function tree(name: string, files: number): string {
  for (let index = 0; index < files; index++) {
    mkdirSync(at(`${name}/${index % 20}`), { recursive: true });
    writeFileSync(at(`${name}/${index % 20}/${index}.bin`), randomBytes(4096));
  }
  return at(name);
}

async function measure(link: string, port: number): Promise<Row[]> {
  const slow = port !== server.port;
  const config = at("ssh_config");
  const settings = {
    HostName: server.host,
    Port: port,
    User: server.username,
    IdentityFile: server.privateKeyFile,
    UserKnownHostsFile: server.knownHostsFile,
    HostKeyAlias: `[${server.host}]:${server.port}`,
    BatchMode: "yes",
  };
  writeFileSync(
    config,
    Object.entries(settings)
      .map(([keyword, value]) => `${keyword} ${value}\n`)
      .join(""),
  );

  async function ours(work: (host: SshHost) => Promise<unknown>): Promise<void> {
    const host = await connect({ host: "bench", config });
    await work(host).finally(() => host.close());
  }
  const upload = (source: string) => () => ours((host) => host.upload(source, dest));
  const rsync = (flags: string) => () =>
    run("rsync", [flags, "-e", `ssh -F ${config}`, `${many}/`, `bench:${dest}`]);
  const scp =
    (source: string, ...flags: string[]) =>
    () =>
      run("scp", ["-F", config, ...flags, "-r", source, `bench:${dest}`]);
  const fresh = (source: string, copy: () => unknown): Contestant => ({
    async before() {
      rmSync(dest, { recursive: true, force: true });
      await run("sync", ["-f", server.directory]);
    },
    run: copy,
    after: () => run("diff", ["-r", source, dest]),
  });

  const rows: Row[] = [];
  const copied = await compare({ ours: fresh(many, upload(many)), rsync: fresh(many, rsync("-a")) }, 5);
  rows.push(speedRow(`2,000 files of 4 KiB, ${link}`, copied.ours, ["rsync -a", copied.rsync], 0.9));

  const unchanged = () =>
    ours(async (host) => deepStrictEqual((await host.upload(many, dest)).unchanged, 2000));
  const again = await compare({ ours: { run: unchanged }, rsync: { run: rsync("-ac") } }, 5);
  rows.push(speedRow(`The same tree, unchanged, ${link}`, again.ours, ["rsync -ac", again.rsync], 1));

  if (slow) {
    const small = await compare({ ours: fresh(few, upload(few)), scp: fresh(few, scp(few)) }, 1);
    rows.push(speedRow(`100 files of 4 KiB, ${link}`, small.ours, ["scp -r", small.scp], 20));
  }

  const big = await compare(
    { ours: fresh(large, upload(large)), scp: fresh(large, scp(large)) },
    slow ? 1 : 5,
  );
  rows.push(speedRow(`One file of 256 MiB, ${link}`, big.ours, ["scp", big.scp], 0.9));

  async function inTurn(exec: (command: string) => Promise<string>): Promise<void> {
    for (let index = 0; index < 100; index++) deepStrictEqual(await exec(`echo ${index}`), `${index}\n`);
  }
  const shared = ["-F", config, "-S", at("control")];
  const commands = await compare(
    {
      ours: { run: () => ours((host) => inTurn(async (command) => (await host.exec(command)).stdout)) },
      ssh: {
        async run() {
          await once(spawn("ssh", [...shared, "-MNf", "bench"], { stdio: "ignore" }), "exit");
          await inTurn((command) => run("ssh", [...shared, "-n", "bench", command]));
        },
        after: () => run("ssh", [...shared, "-O", "exit", "bench"]),
      },
    },
    slow ? 1 : 3,
  );
  return [
    ...rows,
    speedRow(`100 commands in turn, ${link}`, commands.ours, ["ssh with ControlMaster", commands.ssh], 1),
  ];
}

/** Each session pays for the login shell's start-up, which takes this long with pyenv or nvm. So does scp's. */
async function slowLoginShell(): Promise<Row> {
  const slow = await startSshServer({
    config: [
      'ForceCommand sleep 0.2; eval "$SSH_ORIGINAL_COMMAND"',
      "Subsystem sftp /usr/lib/openssh/sftp-server",
    ],
  });
  const copied = (copy: () => unknown): Contestant => ({
    before: () => rmSync(dest, { force: true, recursive: true }),
    run: copy,
    after: () => run("cmp", [large, dest]),
  });
  const flags = [
    "-F",
    "none",
    "-P",
    String(slow.port),
    "-i",
    slow.privateKeyFile,
    "-o",
    `UserKnownHostsFile=${slow.knownHostsFile}`,
  ];
  const times = await compare({
    ours: copied(async () => {
      const host = await connect(slow.connection);
      await host.upload(large, dest).finally(() => host.close());
    }),
    scp: copied(() => run("scp", [...flags, large, `${slow.username}@${slow.host}:${dest}`])),
  }).finally(() => slow.stop());
  return speedRow("One file of 256 MiB, a login shell of 0.2 s", times.ours, ["scp", times.scp], 1);
}

/** The peak of a whole process that uploads one file, Node included. */
async function memory(name: string, file: string): Promise<Row> {
  const script = `import { connect } from "@longshore/ssh-provisioner";
    const [connection, file, dest] = process.argv.slice(1);
    const host = await connect(JSON.parse(connection));
    await host.upload(file, dest);
    await host.close();
    console.log(process.resourceUsage().maxRSS * 1024);`;
  rmSync(dest, { recursive: true, force: true });
  const connection = JSON.stringify({ ...server.connection, privateKey: server.privateKeyFile });
  const peak = Number(
    await run(process.execPath, ["--input-type=module", "-e", script, connection, file, dest], {
      cwd: new URL(".", import.meta.url),
    }),
  );
  deepStrictEqual(statSync(dest).size, statSync(file).size);
  return {
    case: `Memory for a file of ${name}`,
    ours: mib(peak),
    result: mib(peak),
    target: "< 150 MiB",
    met: peak < 150 * MIB,
  };
}

const [many, few, large, huge] = [tree("many", 2000), tree("few", 100), at("large"), at("huge")];
try {
  const relayPort = Number(String(await once(relay.stdout, "data")));
  for (let part = 0; part < 16; part++) appendFileSync(large, randomBytes(16 * MIB));
  writeFileSync(huge, "");
  truncateSync(huge, 2560 * MIB);
  report("SSH provisioner", [
    ...(await measure("loopback", server.port)),
    await slowLoginShell(),
    ...(await measure("50 ms", relayPort)),
    await memory("256 MiB", large),
    await memory("2.5 GiB", huge),
  ]);
} finally {
  relay.stdin.end();
  await server.stop();
}
