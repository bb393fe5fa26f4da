import { join } from "node:path";
import { NODE_NAME, SERVICE_RANGE } from "../node-driver.js";
import { findProgram } from "../programs/find-program.js";
import type { Command, Daemon } from "../sandbox/process.js";
import type { Sandbox } from "../sandbox/sandbox.js";

/** The node's address, which exists only inside its network namespace. */
export const NODE_ADDRESS = "10.243.0.2";

/**
 * Process 1 of the node. When it dies the kernel ends every container, and the mounts and network go with
 * the last of them. There is no default route, so nothing that the cluster dials can leave it.
 */
const init = `
set -e
ip=$1
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/log
# The kubelet and containerd write to fixed places under /var/lib.
mkdir /run/upper /run/work
mount -t overlay overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/work /var/lib
mount --make-rshared /

# The kubelet would change these for the whole machine, so it is shown what it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \\
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  real=/proc/sys/\${setting%=*} mask=$(mktemp -p /run)
  echo "\${setting#*=}" >"$mask"
  [ ! -e "$real" ] || mount --bind "$mask" "$real"
done

echo ${NODE_NAME} >/proc/sys/kernel/hostname
"$ip" -batch - <<END
link set lo up
link add node0 type veth peer name node1
address add ${NODE_ADDRESS}/24 dev node0
link set node0 up
link set node1 up
route add ${SERVICE_RANGE} dev node0
END

echo "node is up"
while :; do sleep 86400 & wait; done
`;

/** Makes the namespaces that the node lives in. Returns the prefix that runs a command inside them. */
export async function createNamespaces(sandbox: Sandbox, signal?: AbortSignal): Promise<Command> {
  const kinds = ["--net", "--mount", "--uts", "--ipc"];
  const holder = sandbox.start("node", [
    await findProgram("unshare"),
    ...[...kinds, "--pid", "--fork", "--kill-child", "--mount-proc"],
    ...["/bin/sh", "-c", init, "longshore-node", await findProgram("ip")],
  ]);
  await holder.ready(() => holder.log().includes("node is up"), signal);
  const pid = String(holder.pid);
  // unshare itself stays in the host's PID namespace.
  return [
    await findProgram("nsenter"),
    "--target",
    pid,
    ...kinds,
    `--pid=/proc/${pid}/ns/pid_for_children`,
    "--wd",
  ];
}

/**
 * Relays connections to a loopback port of one network to that port in another, through a socket file, which
 * both can see. `from` and `to` are the prefixes that run a command in each: none for the host's.
 * Returns the process that listens on the port.
 */
export async function startRelay(
  sandbox: Sandbox,
  { port, from, to }: { port: number; from?: Command; to?: Command },
): Promise<Daemon> {
  const socat = await findProgram("socat");
  const name = `relay-${port}`;
  const socket = join(sandbox.directory, `${name}.sock`);
  function start(side: string, enter: Command | undefined, ...addresses: string[]): Daemon {
    const command: Command = [socat, "-d", "-d", ...addresses];
    return sandbox.start(`${name}-${side}`, enter ? [...enter, ...command] : command);
  }

  const far = start("far", to, `UNIX-LISTEN:${socket},fork,backlog=1024`, `TCP:127.0.0.1:${port},nodelay`);
  const listen = `TCP-LISTEN:${port},bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=1024`;
  const near = start("near", from, listen, `UNIX:${socket}`);
  for (const side of [far, near]) await side.ready(() => side.log().includes("listening on"));
  return near;
}
