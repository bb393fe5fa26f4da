// One file and one command on 50 hosts, against OpenSSH's clients under xargs -P. Every time includes connecting.
import { deepStrictEqual } from "node:assert";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fanOut } from "@longshore/ssh-provisioner";
import { startSshServer, type TestSshServer } from "@longshore/testing";
import { type Contestant, compare, report, run, speedRow } from "./harness.js";

const HOSTS = Number(process.env.LONGSHORE_BENCH_HOSTS ?? 50);
const AT_ONCE = 10;
const CONTENT = "listen 80;\n".repeat(100);

const servers: TestSshServer[] = [];
try {
  while (servers.length < HOSTS) servers.push(await startSshServer());
  const at = (name: string) => join(servers[0]?.directory ?? "", name);
  const [config, source, list] = [at("ssh_config"), at("source"), at("hosts")];
  const aliases = servers.map((_, index) => `host${index}`);
  const blocks = servers.map(
    (server, index) => `Host host${index}
  HostName ${server.host}
  Port ${server.port}
  User ${server.username}
  IdentityFile ${server.privateKeyFile}
  UserKnownHostsFile ${server.knownHostsFile}
  BatchMode yes
`,
  );
  writeFileSync(config, blocks.join(""));
  writeFileSync(source, CONTENT);
  writeFileSync(list, servers.map(({ directory }, index) => `host${index} ${directory}\n`).join(""));

  const command = "cp ~/app.conf ~/loaded";
  const checked = (work: () => unknown): Contestant => ({
    run: work,
    after() {
      for (const { directory } of servers) {
        deepStrictEqual(readFileSync(join(directory, "loaded"), "utf8"), CONTENT);
        for (const name of ["app.conf", "loaded"]) rmSync(join(directory, name));
      }
    },
  });
  /** The script gets the host as $0 and its home as $1. */
  const xargs = (script: string) =>
    checked(() => run("xargs", ["-a", list, "-L", "1", "-P", String(AT_ONCE), "sh", "-c", script]));

  const times = await compare({
    ours: checked(() =>
      fanOut(
        aliases.map((host) => ({ host, config })),
        async (host) => {
          await host.upload(source, "~/app.conf");
          await host.exec(command);
        },
        { concurrency: AT_ONCE },
      ),
    ),
    scp: xargs(`scp -F ${config} ${source} "$0:$1/app.conf" && ssh -F ${config} -n "$0" '${command}'`),
    ssh: xargs(`ssh -F ${config} "$0" 'cat >~/app.conf && ${command}' <${source}`),
  });
  const name = `One file and one command on ${HOSTS} hosts`;
  report("SSH fleet", [
    speedRow(name, times.ours, ["scp and ssh under xargs -P", times.scp], 2),
    speedRow(`${name}, the peer in one login`, times.ours, ["ssh under xargs -P", times.ssh], 2),
  ]);
} finally {
  await Promise.all(servers.map((server) => server.stop()));
}
