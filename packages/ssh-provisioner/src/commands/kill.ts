import { abortable } from "@longshore/core";
import { onAbort } from "@longshore/core/internal";
import type { Connection } from "../connection/pool.js";
import { sendSignal } from "../connection/ssh2.js";
import type { Transport } from "../connection/transport.js";
import type { Sudo } from "./options.js";
import { type RemoteProcess, startProcess } from "./process.js";

/**
 * sshd makes each command the leader of a session and a process group. Where there is a /proc, this also finds
 * children that have left the group or the session. All get TERM, and those that last two seconds get KILL.
 * The group is signalled in one step, or a shell whose child has died first would go on to its next command.
 * A scan of all processes is slow on a busy host, so it is repeated only once the known ones have gone.
 */
const killScript = (leader: number) => `
found=" ${leader} "
scan() {
  live= outside= grown=
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" || continue
    set -- "\${line%% *}" \${line##*) }
    case $found in
      *" $1 "*) ;;
      *" $3 "* | *" $5 "*) found="$found$1 " grown=1 ;;
      *) continue ;;
    esac
    [ "$2" != Z ] || continue
    live="$live $1"
    [ "$4" = ${leader} ] || outside="$outside $1"
  done
  [ -z "$grown" ] || scan
  [ -r /proc/self/stat ] || { kill -0 -${leader} && live=-${leader}; }
  [ -n "$live" ]
}
running() {
  for pid in $live; do
    read -r line <"/proc/$pid/stat" && set -- \${line##*) } && [ "$1" != Z ] && return
  done
  return 1
}
await() {
  for step in 0.02 0.03 0.05 0.1 0.2 0.2 0.4 0.5 0.5; do running || scan || exit 0; sleep $step || sleep 1; done
}
exec 2>/dev/null
scan && kill -TERM -${leader} $outside
await
scan && kill -KILL -${leader} $outside
await
exit 1`;

/** Ends a process and its children, and says whether they are known to be gone. */
export async function kill(
  connection: Connection,
  transport: Transport,
  process: RemoteProcess,
  sudo: Sudo | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  const leader = await abortable(process.pid, signal);
  if (leader === undefined) {
    sendSignal(transport.client, process.channel, "KILL");
    await abortable(process.exited, signal);
    return true;
  }

  const run = async (on: Transport) => {
    const discard = { stdout: () => undefined, stderr: () => undefined };
    const killer = await startProcess(on, connection.route, { script: killScript(leader), sudo }, discard, {
      urgent: true,
    });
    return (await killer.exited).code === 0;
  };
  try {
    return await abortable(run(transport), signal);
  } catch {
    // Every session may be taken, and sshd frees none before its command has ended.
    const second = await connection.openTransport(signal);
    const stop = onAbort(signal, () => second.close());
    return await run(second).finally(() => {
      stop();
      second.close();
    });
  }
}
