import { quote, quotePath } from "../commands/quote.js";
import { type FileEntries, type FileEntry, toEntry, reachable, under } from "./entry.js";
import { SMALL_FILE } from "./local.js";
import { idIn, remoteFailure, type RemoteFolder } from "./remote-folder.js";
import { forPaths, installThroughShell, type ShellContext } from "./shell-install.js";
import { closeAll, type ScriptResult, type ShellSession } from "./shell-session.js";

/** Prints the programs that a host lacks. Those for a single file are in every BusyBox and coreutils. */
export function missingPrograms(forTree: boolean): string {
  const programs = `sha256sum readlink tail dd${forTree ? " tar find" : ""}`;
  return `for p in ${programs}; do command -v $p >/dev/null || echo $p; done; stat -c %f / >/dev/null 2>&1 || echo stat -c`;
}

/** A directory reached through a shell, which hashes files where they are and works under sudo. */
export function shellFolder(
  shell: ShellSession,
  extraShells: Promise<ShellSession[]>,
  subject: string,
  root: string,
): RemoteFolder {
  const { marker } = shell;
  // Any byte but NUL may be in a name, so records are separated by a random string.
  const separator = `/${marker.slice(-16)}/`;
  const format = `-c '${separator}%f %s %u %g %n'`;
  const enter = `cd ${quotePath(root)} || exit`;
  const failure = (errors: string, path = "") => {
    const lines = errors
      .replaceAll(/\.longshore-\w+\/?/g, "")
      .trim()
      .split("\n");
    return remoteFailure(
      subject,
      under(root, path),
      lines.slice(0, 5).join("; ") || "a program failed, and did not say why",
    );
  };

  async function ask(lines: string[]): Promise<ScriptResult> {
    await shell.start(lines.join("\n"));
    return shell.result();
  }

  async function survey(commands: string[]): Promise<FileEntries> {
    const self = `stat -L -c '${separator}%f %s %u %g .' ${quotePath(root)} && [ -d ${quotePath(root)} ] || exit`;
    const { output, errors } = await ask([self, enter, ...commands]);
    // A path that cannot be looked at must not pass for one that is not there.
    const real = errors
      .split(/\n(?=\w+: )/)
      .filter((line) => !/^$|No such file|Not a directory|Too many levels/.test(line));
    if (real.length > 0) throw failure(real.join("\n"));

    const entries = reachable(output.split(separator).slice(1).map(parseStat));
    const links = [...entries.values()].filter(({ kind }) => kind === "symlink");
    if (links.length > 0) {
      const paths = links.map(({ path }) => path);
      const answer = await ask([
        enter,
        ...forPaths("for link in", paths, `; do readlink "$link"; printf ${separator}; done`),
      ]);
      const targets = answer.output.split(separator);
      for (const [index, link] of links.entries()) link.target = targets[index]?.slice(0, -1) ?? "";
    }
    return entries;
  }

  return {
    stat: (paths) =>
      survey(
        forPaths(
          `stat ${format}`,
          paths.filter((path) => path !== ""),
        ),
      ),
    list: (exclude = []) => survey([`find . ! -name . -exec stat ${format} {} + ${pruning(exclude)}`]),

    async hash(files) {
      if (files.length === 0) return new Map();
      // sha256sum's versions differ in how they print these characters, so such files are named by us.
      const isOdd = (path: string) => /[\\\n\r]/.test(path);
      const paths = files.map(({ path }) => path);
      const odd = paths.filter(isOdd);
      const { output } = await ask([
        enter,
        ...forPaths(
          "sha256sum",
          paths.filter((path) => !isOdd(path)),
        ),
        ...odd.map(
          (path, index) => `sum=$(sha256sum <${quote(`./${path}`)}) && echo "\${sum%% *}  ${index}"`,
        ),
      ]);
      const pathOf = (name: string) => (name.startsWith("./") ? name.slice(2) : (odd[Number(name)] ?? ""));
      return new Map(
        output
          .split("\n")
          .slice(0, -1)
          .map((line) => [pathOf(line.slice(66)), line.slice(0, 64)]),
      );
    },

    read: (files, take) => readThroughShell({ shell, root, failure }, files, take),

    async realPath(path) {
      const { output, status } = await ask([`cd -P ${quotePath(path)} && pwd -P`]);
      return status === 0 ? output.slice(0, -1) : undefined;
    },

    async idOf(database, name) {
      return idIn((await ask([`getent ${database} ${quote(name)} || cat /etc/${database}`])).output, name);
    },

    apply: (changes, sent) => installThroughShell({ shell, root, failure }, extraShells, changes, sent),
    close() {
      void closeAll(extraShells);
      return shell.close();
    },
  };
}

/** Keeps find out of the excluded directories that it can tell as surely as we can. They may be huge, or unreadable. */
function pruning(exclude: readonly string[]): string {
  if (exclude.some((pattern) => pattern.startsWith("!"))) return "";
  const tests = exclude
    .filter((pattern) => !/^#|\s$/.test(pattern))
    .map((pattern) => pattern.replace(/\/$/, ""))
    .flatMap((glob) => {
      if (!/[/?[\\]/.test(glob)) return `-name ${quote(glob)}`;
      return /[*?[\\]/.test(glob) ? [] : `-path ${quote(glob.replace(/^(\.?\/)?/, "./"))}`;
    });
  return tests.length > 0 ? `\\( ${tests.join(" -o ")} \\) -prune` : "";
}

function parseStat(record: string): FileEntry {
  const [, mode = "", size, uid, gid, name = ""] = /^(\w+) (\d+) (\d+) (\d+) (.*)\n$/s.exec(record) ?? [];
  const entry = toEntry(name.slice(2), { mode: Number.parseInt(mode, 16), size: Number(size) });
  return Object.assign(entry, { uid: Number(uid), gid: Number(gid) });
}

type Take = Parameters<RemoteFolder["read"]>[1];

/** Hands over the content of each file. */
export async function readThroughShell(
  context: ShellContext,
  files: readonly FileEntry[],
  take: Take,
): Promise<void> {
  const small = files.filter(({ size }) => size <= SMALL_FILE);
  const taken = small.length > 1 ? await readTogether(context, small, take) : new Set();
  const rest = files.filter((file) => !taken.has(file));
  if (rest.length > 0) await readOneByOne(context, rest, take);
}

/**
 * A process for each small file would cost more than its content, so one `cat` prints many, each followed by a
 * file that contains the marker. That tells no errors apart, so only files that come with their listed size are taken.
 */
async function readTogether(
  { shell, root }: ShellContext,
  files: readonly FileEntry[],
  take: Take,
): Promise<Set<FileEntry>> {
  const { marker } = shell;
  const script = [
    `cd ${quotePath(root)} && gap=$(mktemp) || exit`,
    `trap 'rm -f "$gap"' EXIT; trap 'exit 1' HUP INT PIPE TERM`,
    `printf ${marker} >"$gap" && printf ready${marker} || exit`,
    ...forPaths(
      "cat",
      files.map(({ path }) => path),
      "",
      '"$gap"',
    ),
  ];
  await shell.start(script.join("\n"));
  const taken = new Set<FileEntry>();
  if ((await shell.text()) !== "ready") return shell.text().then(() => taken);

  for (const file of files) {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of shell.chunks()) if ((size += chunk.length) <= file.size) chunks.push(chunk);
    if (size !== file.size) continue;
    await take(file, chunks);
    taken.add(file);
  }
  await shell.result();
  return taken;
}

async function readOneByOne(
  { shell, root, failure }: ShellContext,
  files: readonly FileEntry[],
  take: Take,
): Promise<void> {
  const { marker } = shell;
  const print = `why=$(cd ${quotePath(root)} 2>&1 && exec cat "$file" 2>&1 >&4) || why=\${why:-cat failed}`;
  const each = `; do ${print}; printf '${marker}%s${marker}' "$why"; done 4>&1`;
  await shell.start(
    forPaths(
      "for file in",
      files.map(({ path }) => path),
      each,
    ).join("\n"),
  );

  async function* toChunks({ path }: FileEntry) {
    yield* shell.chunks();
    const why = await shell.text();
    if (why !== "") throw failure(why, path);
  }
  for (const file of files) await take(file, toChunks(file));
  await shell.result();
}
