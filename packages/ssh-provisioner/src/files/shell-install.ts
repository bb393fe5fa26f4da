import { groupBy } from "@longshore/core/internal";
import { quote, quotePath } from "../commands/quote.js";
import { nameOf, parentOf, under } from "./entry.js";
import { readItem, type Item, readLocal } from "./local.js";
import { type Changes, type Put, type Step, stagingFolder } from "./remote-folder.js";
import type { ShellSession } from "./shell-session.js";
import { tar } from "./tar.js";

export interface ShellContext {
  shell: ShellSession;
  root: string;
  /** The error for what a script printed on standard error. */
  failure: (errors: string, path?: string) => Error;
}

/** Makes the changes: runs the install script, and feeds it the content. */
export async function installThroughShell(
  { shell, root, failure }: ShellContext,
  extraShells: Promise<ShellSession[]>,
  changes: Changes,
  sent: (bytes: number) => void,
): Promise<boolean> {
  const { marker } = shell;
  const extras = isOneFile(changes.put) ? await extraShells : [];
  const startOf = (stripe: number) => stripeStart(changes.put[0]?.size ?? 0, stripe, extras.length + 1);
  const { script, staged, seal } = installScript(root, changes, marker, startOf(extras.length));

  async function* stripe(item: Item, start: number, end: number) {
    const chunks = item.file === undefined ? readItem(item) : readLocal(item.file, item.size, start, end);
    for await (const chunk of chunks) {
      yield chunk;
      sent(chunk.length);
    }
  }

  async function* input() {
    const [first] = staged;
    if (!first) return;
    if (!isOneFile(staged)) {
      yield* tar([...staged, { path: seal, kind: "file", mode: 0o600, size: 0 }], sent);
      return;
    }
    const others = Promise.all(
      extras.map((extra, index) => {
        const write = `umask 077; cd ${quotePath(root)} || exit; printf ready${extra.marker}; ${writeFrom(quotePath(first.path), startOf(index))}`;
        return runWithInput(extra, write, stripe(first, startOf(index), startOf(index + 1)));
      }),
    );
    others.catch(() => undefined);
    yield* stripe(first, startOf(extras.length), first.size);
    // The marker says that the file is complete, so it waits until every other stripe is written.
    await others;
    yield Buffer.from(marker);
  }

  /** Runs a script that reads `input` once it has said that it is ready, and returns what it printed then. */
  async function runWithInput(
    into: ShellSession,
    script: string,
    input: AsyncIterable<Buffer>,
  ): Promise<string> {
    await into.start(script, true);
    if ((await into.text()) !== "ready") throw failure((await into.text()).replace(/^\d+ /, ""));
    await into.feed(input);
    const { output, status, errors } = await into.result();
    if (status !== 0) throw failure(errors);
    return output;
  }

  return (await runWithInput(shell, script, input())) !== "same\n";
}

// Well below the ARG_MAX of any system.
const MAX_ARGUMENTS = 60_000;
const MAY_FAIL = "2>/dev/null || :";

/** A command over many paths, in as few lines as fit. `last` ends each line. */
export function forPaths(command: string, paths: readonly string[], last = "", afterEach = ""): string[] {
  const lines: string[] = [];
  let words = "";
  for (const [index, path] of paths.entries()) {
    words += ` ${quote(`./${path}`)} ${afterEach}`;
    if (words.length < MAX_ARGUMENTS && index < paths.length - 1) continue;
    lines.push(`${command}${words} ${last}`);
    words = "";
  }
  return lines;
}

function commandOf(step: Step): string {
  if (step.op === "chmod") return `chmod ${step.mode.toString(8)}`;
  if (step.op !== "chown")
    return { unlink: "rm -f", purge: "rm -rf", rmdir: "rmdir", prune: "rmdir" }[step.op];
  return step.uid === undefined
    ? `chgrp -h ${step.gid ?? ""}`
    : `chown -h ${step.uid}${step.gid === undefined ? "" : `:${step.gid}`}`;
}

/** Steps in their order, with like neighbours in one command. */
function linesOf(steps: readonly Step[], last = ""): string[] {
  const runs: { command: string; paths: string[]; op: Step["op"] }[] = [];
  for (const step of steps) {
    const command = commandOf(step);
    const run = runs.at(-1);
    if (run?.command === command) run.paths.push(step.path);
    else runs.push({ command, paths: [step.path], op: step.op });
  }
  return runs.flatMap(({ command, paths, op }) => forPaths(command, paths, op === "prune" ? MAY_FAIL : last));
}

/**
 * The script that makes the changes. Once it has printed `ready` and `marker`, it reads one file from byte `start`
 * on and then `marker`, or a tar archive of what is `staged` and then the empty file `seal`.
 *
 * Each directory that gains entries gets a private directory inside it, so on the same file system. All content lands
 * there and gets its mode and owner. Only if the input ends that way, and so is whole, is anything renamed
 * into place. A new directory moves with one rename, whatever it contains.
 */
export function installScript(
  root: string,
  changes: Changes,
  marker: string,
  start: number,
): { script: string; staged: Item[]; seal: string } {
  const stageIn = (folder: string) => stagingFolder(folder, changes.stagingId);
  const newFolders = new Map<string, string>();
  const tops: Put[] = [];
  const staged = changes.put.map((item): Put => {
    const inside = newFolders.get(parentOf(item.path));
    if (inside === undefined) tops.push(item);
    const path = under(inside ?? stageIn(parentOf(item.path)), nameOf(item.path));
    if (item.kind === "directory") newFolders.set(item.path, path);
    return { ...item, path };
  });
  const moves = groupBy(tops, ({ path }) => parentOf(path));
  const stages = [...moves.keys()].map(stageIn);
  const seal = under(stages[0] ?? "", marker);

  const inherited = staged.flatMap(({ path, inherit }): Step[] =>
    inherit ? [{ op: "chown", path, ...inherit }] : [],
  );
  const owned = staged.filter(({ uid, gid }) => (uid ?? gid) !== undefined);
  // A change of owner clears the set-id bits, and mkdir does not set them.
  const setId = staged.filter(({ kind, mode }) => kind !== "symlink" && mode & 0o7000);
  const [only] = staged;

  const lines = [
    "set -e",
    ...(changes.create === undefined
      ? []
      : ["umask 022", `mkdir -p -m ${changes.create.toString(8)} ${quotePath(root)}`]),
    `cd ${quotePath(root)}`,
    "umask 077",
    `clean() { :; ${forPaths("rm -rf", stages, "|| :; ").join("")}}`,
    "trap clean EXIT; trap 'exit 1' HUP INT PIPE TERM",
    ...linesOf(changes.unlock),
    ...forPaths("mkdir -m 700", stages),
    `printf ready${marker}`,
    ...receiving(staged, seal, marker, start),
    ...(changes.unlessSame && only
      ? [
          `if cmp -s ${quotePath(only.path)} ${quotePath(nameOf(only.path))} 2>/dev/null; then echo same; exit; fi`,
        ]
      : []),
    // Only root may give a file away, but its group may be one of the user's.
    ...[...groupBy(inherited, commandOf).values()].flatMap((steps) => [
      ...linesOf(
        steps.map((step) => ({ ...step, uid: undefined })),
        MAY_FAIL,
      ),
      ...linesOf(steps, MAY_FAIL),
    ]),
    ...linesOf(owned.map(({ path, uid, gid }) => ({ op: "chown", path, uid, gid }))),
    ...linesOf(setId.map(({ path, mode }) => ({ op: "chmod", path, mode }))),
    ...linesOf(changes.prepare),
    ...[...moves].flatMap(([folder, items]) =>
      forPaths(
        "mv -f",
        items.map(({ path }) => under(stageIn(folder), nameOf(path))),
        quote(`./${folder}`),
      ),
    ),
    "clean; trap - EXIT",
    ...linesOf(changes.finish),
  ];
  return { script: lines.join("\n"), staged, seal };
}

/** One file goes through `cat`, which is faster than tar and needs no size in advance. */
function receiving(items: Item[], seal: string, marker: string, start: number): string[] {
  const cutShort = "{ echo the content was cut short >&2; exit 1; }";
  const [first] = items;
  if (!first) return [];
  if (!isOneFile(items))
    // BusyBox ignores -p unless it is root. The staging directory keeps the files private all the same.
    return ["(umask 0; tar -xpmof -)", `[ -f ${quotePath(seal)} ] || ${cutShort}`];
  return [
    `file=${quotePath(first.path)}`,
    writeFrom('"$file"', start),
    `[ "$(tail -c ${marker.length} "$file")" = ${marker} ] || ${cutShort}`,
    'size=$(stat -c %s "$file")',
    `dd if=/dev/null of="$file" bs=1 seek=$((size - ${marker.length})) 2>/dev/null`,
    `chmod ${first.mode.toString(8)} "$file"`,
  ];
}

export const isOneFile = (items: readonly Item[]): boolean => items.length === 1 && items[0]?.kind === "file";

const MIB = 2 ** 20;
const MIN_STRIPE = 16 * MIB;
const MAX_STRIPES = 4;
/** In milliseconds. Below it one session carries over 500 MB/s, and more would only add their login shells' start-up. */
const MIN_ROUND_TRIP = 4;

/**
 * In how many stripes a file travels, each in a session of its own and all into one staged file. sshd lets a session
 * have 2 MiB in flight, which at a round trip of 50 ms caps it at 40 MB/s whatever the bandwidth.
 */
export const stripeCount = (size: number, roundTrip: number): number =>
  roundTrip < MIN_ROUND_TRIP ? 1 : Math.max(1, Math.min(Math.floor(size / MIN_STRIPE), MAX_STRIPES));

/** Where a stripe starts: at a whole number of MiB. */
export const stripeStart = (size: number, index: number, stripes: number): number =>
  Math.floor((size * index) / stripes / MIB) * MIB;

/** Writes the input into `file` from `start` on. With nothing to copy, dd only moves the offset that cat inherits. */
export const writeFrom = (file: string, start: number): string =>
  start === 0
    ? `cat 1<>${file}`
    : `{ dd bs=${MIB} seek=${start / MIB} count=0 conv=notrunc 2>/dev/null </dev/null && cat; } 1<>${file}`;
