import { join } from "node:path";
import { is, LongshoreError } from "@longshore/core";
import { createEmitter } from "@longshore/core/internal";
import { printEvent, type ReportProgress, START_OPTIONS, type StartOptions } from "../options.js";
import { cacheFolder, fillCache } from "./cache.js";
import { catalog, type Source } from "./catalog.js";
import { findConda, installWithConda } from "./conda.js";
import { installRelease } from "./download.js";
import { findInstalled, isExecutable, matchesVersion, overrideVariable } from "./installed.js";

/** Which program {@link findProgram} accepts, and where it looks. */
export interface FindProgramOptions extends StartOptions {
  /** A version or the start of one, such as `"3"` for Helm 3. Default: any that is installed, else the pinned one. */
  version?: string;
  /** Where `PATH` and the `LONGSHORE_*` variables are read. Default: `process.env`. */
  env?: NodeJS.ProcessEnv;
}

const ARCHITECTURES: Partial<Record<string, "amd64" | "arm64">> = { x64: "amd64", arm64: "arm64" };

/**
 * The absolute path of a program. It looks at the override (`LONGSHORE_HELM`), in the directory `LONGSHORE_BIN`,
 * on `PATH`, and then in a cache, which it fills from conda-forge or, with no conda client, from the upstream
 * releases. Failing that it throws `TESTING_PROGRAM_MISSING`, which says what to install.
 */
export async function findProgram(name: string, options: FindProgramOptions = {}): Promise<string> {
  const source = catalog.get(name) ?? {};
  check(name, source, options);
  const { env = process.env, onEvent = printEvent, signal } = options;
  const installed = await findInstalled(name, { env, version: options.version });
  if (installed) return installed;
  if (!source.conda) throw missing(name, source);

  const { versions } = source.conda;
  const wanted = options.version ?? versions[0];
  const version = versions.find((pinned) => matchesVersion(pinned, wanted)) ?? wanted;
  const cache = cacheFolder(env);
  const pathIn = (entry: string) => join(cache, entry, "bin", name);
  const entries = { conda: `${source.conda.name}-${version}`, release: `${name}-${version}-release` };
  for (const entry of Object.values(entries)) if (await isExecutable(pathIn(entry))) return pathIn(entry);

  const spec = `${source.conda.name}=${version}`;
  const emit = createEmitter(onEvent);
  const report: ReportProgress = (type, message, transfer) =>
    emit({ type, subject: spec, message, transfer });
  const client = await findConda(env);
  const arch = process.platform === "linux" ? ARCHITECTURES[process.arch] : undefined;
  const release = arch && source.release?.({ program: name, version, arch });
  const entry = client ? entries.conda : entries.release;
  if (!client && !release) throw missing(name, source, spec);

  await fillCache({ cache, name: entry, signal, report }, async (prefix, sandbox) => {
    if (client) await installWithConda({ client, spec, prefix }, { sandbox, env, signal, report });
    else if (release) {
      const context = { scratch: sandbox.directory, mirror: env.LONGSHORE_DOWNLOAD_MIRROR, signal, report };
      await installRelease(release, join(prefix, "bin", name), context);
    }
    report("testing.installed", `Installed ${spec} in ${join(cache, entry)}`);
  });
  if (await isExecutable(pathIn(entry))) return pathIn(entry);
  throw new LongshoreError(
    "TESTING_INSTALL_FAILED",
    `${join(cache, entry)} holds no ${name}. Remove it and try again, or put ${name} on PATH.`,
    { subject: name },
  );
}

function check(name: string, { versionArgs }: Source, options: FindProgramOptions): void {
  const matching = (pattern: RegExp, expected: string) =>
    is.rule((value) => typeof value === "string" && pattern.test(value), expected);
  const validators = {
    ...START_OPTIONS,
    version: versionArgs
      ? matching(/^\d+(\.\d+){0,2}$/, 'a version such as "3" or "3.19.0"')
      : is.rule(() => false, `none, since the version of ${name} cannot be chosen`),
    env: is.anyObject,
  } satisfies is.Validators<FindProgramOptions>;
  is.throwIfInvalid("findProgram", [
    ...matching(/^\w[\w.+-]*$/, "a program's name")(name, "name"),
    ...is.object(validators)(options, ""),
  ]);
}

function missing(name: string, { debian }: Source, spec?: string): LongshoreError {
  const ways = [
    debian ? `run "apt-get install ${debian}"` : `put ${name} on PATH`,
    ...(spec ? [`install micromamba, with which Longshore fetches ${spec} from conda-forge`] : []),
    `set ${overrideVariable(name)} to its path`,
  ];
  return new LongshoreError(
    "TESTING_PROGRAM_MISSING",
    `${name} was not found. Either ${ways.join(", or ")}.`,
    {
      subject: name,
    },
  );
}
