import { chmod, copyFile, mkdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { is, LongshoreError } from "@longshore/core";
import { START_OPTIONS, type StartOptions, strings } from "../options.js";
import { findProgram } from "../programs/find-program.js";
import { run } from "../sandbox/process.js";
import { inSandbox } from "../sandbox/sandbox.js";

/** What a pushed image holds, in its one layer. */
export interface TestImageOptions extends StartOptions {
  /** Contents by path. Default: one small file. */
  files?: Record<string, string | Uint8Array>;
  /** Adds this machine's static busybox and its applets under `/bin`, so that the image can run. */
  busybox?: boolean;
  /** The image's `Cmd`. Default, with busybox: sleep until told to end. */
  command?: readonly string[];
}

/** An image in a test registry. */
export interface TestImage {
  /** `HOST/REPOSITORY:TAG`. */
  name: string;
  digest: string;
  /** `HOST/REPOSITORY@DIGEST`. */
  pinned: string;
}

const OPTIONS = is.object({
  ...START_OPTIONS,
  files: is.recordOf(
    is.rule((value) => typeof value === "string" || value instanceof Uint8Array, "a string or bytes"),
  ),
  busybox: is.boolean,
  command: strings,
} satisfies is.Validators<TestImageOptions>);

const REFERENCE = is.rule(
  (value) => typeof value === "string" && /^[a-z0-9][a-z0-9._/-]+(:\w[\w.-]*)?$/.test(value),
  'a repository of two characters or more and a tag, such as "team/web:1"',
);

// Process 1 gets no signal that it has no handler for, and a bare `sleep` would sit out every grace period.
const IDLE = ["/bin/sh", "-c", "trap 'exit 0' TERM INT; sleep 2147483647 & wait"];

/** Builds an image for Linux on this machine's architecture, and pushes it with crane. */
export async function pushImage(
  { host, env }: { host: string; env?: Record<string, string> },
  reference: string,
  options: TestImageOptions = {},
): Promise<TestImage> {
  is.throwIfInvalid("pushImage", [...REFERENCE(reference, "reference"), ...OPTIONS(options, "")]);
  const { signal, onEvent, busybox = false } = options;
  const { files = { "hello.txt": `${reference}\n` }, command = busybox ? IDLE : undefined } = options;
  const [repository = "", tag = "latest"] = reference.split(":");
  const name = `${host}/${repository}:${tag}`;
  const crane = await findProgram("crane", { signal, onEvent });

  return inSandbox({ name: "image", signal }, async (sandbox) => {
    const root = join(sandbox.directory, "root");
    await mkdir(root);
    if (busybox) await addBusybox(root);
    for (const [path, content] of Object.entries(files)) {
      const file = join(root, posix.resolve("/", path));
      await mkdir(dirname(file), { recursive: true });
      // It may replace an applet, which is a link to busybox.
      await rm(file, { force: true });
      await writeFile(file, content);
    }
    const layer = join(sandbox.directory, "layer.tar");
    await run(["tar", "-cf", layer, "-C", root, "."], { signal });

    const context = { env: { DOCKER_CONFIG: sandbox.directory, ...env }, signal };
    await run([crane, "append", "--oci-empty-base", "--new_layer", layer, "--new_tag", name], context);
    const config = [
      `--set-platform=linux/${process.arch === "x64" ? "amd64" : process.arch}`,
      "--env=PATH=/bin",
      // crane reads the list as a line of CSV.
      ...(command ? [`--cmd=${command.map((word) => `"${word.replaceAll('"', '""')}"`).join(",")}`] : []),
    ];
    const pushed = (await run([crane, "mutate", name, ...config, "--tag", name], context)).trim();
    await sandbox.close();
    const digest = pushed.slice(pushed.indexOf("@") + 1);
    return { name, digest, pinned: `${host}/${repository}@${digest}` };
  });
}

/** A busybox that needs no library, and so runs alone in an image. */
export async function findStaticBusybox(): Promise<string> {
  const busybox = await findProgram("busybox");
  // A dynamic program names its loader right after the ELF headers.
  if (!/\/ld-(linux|musl)/.test((await readFile(busybox)).toString("latin1", 0, 4096))) return busybox;
  const message = `${busybox} is linked dynamically, so it cannot run in an image. Run "apt-get install busybox-static", or set LONGSHORE_BUSYBOX to a static one.`;
  throw new LongshoreError("TESTING_PROGRAM_MISSING", message, { subject: "busybox" });
}

async function addBusybox(root: string): Promise<void> {
  const busybox = await findStaticBusybox();
  await Promise.all(["bin", "tmp"].map((folder) => mkdir(join(root, folder))));
  await chmod(join(root, "tmp"), 0o1777);
  await copyFile(busybox, join(root, "bin/busybox"));
  const applets = (await run([busybox, "--list"])).split("\n").filter((name) => name && name !== "busybox");
  await Promise.all(applets.map((applet) => symlink("busybox", join(root, "bin", applet))));
}
