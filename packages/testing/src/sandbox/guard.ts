import { randomInt } from "node:crypto";
import type { Command } from "./process.js";

/**
 * A marker is a limit on resident memory, in KiB: unique, vast, and ignored by Linux anyway. It finds a process
 * that has lost its parent, as a command does when its SSH connection ends, since it passes to every child
 * and anyone can read it.
 */
export const createMarker = (): number => randomInt(2 ** 40, 2 ** 48);

/** The command, made to carry a marker. */
export const withMarker = (marker: number, command: Command): Command => [
  "/bin/sh",
  "-c",
  `ulimit -S -m ${marker} 2>/dev/null; exec "$@"`,
  "sh",
  ...command,
];

/**
 * The shell script that cleans up after a sandbox. It runs in a session of its own, out of Ctrl-C's reach,
 * and acts when its input ends, which the kernel sees to however the owner dies.
 *
 * Its arguments are the directory, the name that it shares with a cgroup, and a marker. Each line of input replaces
 * the list of processes to end, and the line `keep` spares the directory.
 */
export const guardScript = `
trap '' HUP INT TERM
folder=$1 name=$2 marker=$3 pids= ended=
while read -r line; do
  if [ "$line" = keep ]; then folder=; else pids=$line; fi
done

# A process group is not enough: sshd gives each connection a session of its own.
end() {
  kill -STOP "$1" || return
  ended="$ended $1"
  for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do end "$child"; done
  kill -KILL "-$1" "$1"
}
running() {
  for pid in $ended; do grep -qs '^State:.[^Z]' /proc/"$pid"/task/*/status && return; done
  false
}
remove() {
  for group in /sys/fs/cgroup/"$name" /sys/fs/cgroup/*/"$name"; do
    [ ! -d "$group" ] || find "$group" -depth -type d -exec rmdir {} + || return
  done
  [ -n "$folder" ] || return 0
  # rm would go on into whatever a command has mounted there.
  ! grep -qsF -e "/$name/" -e "/$name " /proc/self/mounts || exit 1
  rm -rf "$folder" || { chmod -R u+rwx "$folder"; false; }
}

for pid in $pids; do end "$pid"; done
for file in $(grep -ls "^Max resident set  *$((marker * 1024)) " /proc/[0-9]*/limits); do
  pid=\${file#/proc/}
  end "\${pid%/limits}"
done
tries=0
while running || ! remove; do
  [ $((tries += 1)) -lt 1500 ] || exit 1
  sleep 0.02
done
`;
