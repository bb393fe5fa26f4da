import { readFileSync, readlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import { codeOf, sha256 } from "@longshore/core/internal";

/** Stored in a lock, so that nobody waits for the expiry of a lock whose holder is known to be dead. */
export interface ProcessIdentity {
  /** Equal only where process ids mean the same: one machine, one boot, one PID namespace. */
  machine: string;
  pid: number;
  /** When it started, where the system tells. It tells a reused id apart. */
  started?: string;
}

let own: ProcessIdentity | undefined;

/** The identity of this process. */
export function currentProcess(): ProcessIdentity {
  own ??= {
    machine: [
      hostname(),
      attempt(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()) ?? attempt(hardware),
      attempt(() => readlinkSync("/proc/self/ns/pid")),
    ].join(" "),
    pid: process.pid,
    started: inspect(process.pid)?.started,
  };
  return own;
}

/** True only when that is certain: a process of another machine is never known to be dead. */
export function isKnownDead(holder: ProcessIdentity): boolean {
  if (holder.machine !== currentProcess().machine) return false;
  try {
    process.kill(holder.pid, 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return true;
  }
  const seen = inspect(holder.pid);
  return (
    seen !== undefined && (seen.zombie || (holder.started !== undefined && seen.started !== holder.started))
  );
}

/** Without /proc, this tells apart two laptops of one name that share a lock in a cluster. */
function hardware(): string {
  const addresses = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ mac }) => mac));
  return sha256([...new Set(addresses)].sort().join()).slice(0, 32);
}

/** proc_pid_stat(5): the state is field 3 and the start time field 22. Field 2 may hold any character. */
function inspect(pid: number): { zombie: boolean; started: string | undefined } | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields && { zombie: fields[0] === "Z", started: fields[19] };
}

function attempt(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
