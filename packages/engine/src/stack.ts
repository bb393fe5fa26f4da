import { type InputIssue, is, type Plugin } from "@longshore/core";
import { createEmitter } from "@longshore/core/internal";
import { indexPlugins } from "./plugins.js";
import type { DestroyResult, PreviewResult, RefreshResult, StoredResource, UpResult } from "./results.js";
import { requirePlugins } from "./run/missing-plugins.js";
import { destroy, preview, up } from "./run/operations.js";
import { refresh } from "./run/refresh.js";
import { warn } from "./run/run.js";
import { inSession, withLock } from "./run/session.js";
import type { Program } from "./scope.js";
import {
  type RefreshOptions,
  refreshShape,
  type RunOptions,
  runShape,
  signalShape,
  type StackOptions,
  stackShape,
  type UpOptions,
  upShape,
} from "./stack-options.js";
import { createCodec } from "./state/codec.js";
import { defaultCipher } from "./state/default-cipher.js";
import { forget } from "./state/forget.js";
import { checkEntries, listResources, OUTPUTS_KEY } from "./state/records.js";

/**
 * A named set of resources and their stored state. A run in which resources or the program fail rejects with
 * `STACK_FAILED`, once all work in flight is recorded.
 */
export interface Stack<Plugins extends readonly Plugin[] = readonly Plugin[]> {
  readonly name: string;
  /** Runs the program, and if all of it succeeds, deletes what it no longer declares. */
  up<Outputs>(program: Program<Plugins, Outputs>, options?: UpOptions): Promise<UpResult<Outputs>>;
  /** Says what `up` would do. It takes no lock and writes nothing. */
  preview<Outputs>(program: Program<Plugins, Outputs>, options?: UpOptions): Promise<PreviewResult<Outputs>>;
  /** Records how the live resources differ from state, for the next `up` to repair. */
  refresh(options?: RefreshOptions): Promise<RefreshResult>;
  /** Deletes every resource, dependants first, and then the state. */
  destroy(options?: RunOptions): Promise<DestroyResult>;
  /** What the program returned when it last succeeded, or undefined. It takes no lock and needs no plugins. */
  outputs(options?: { signal?: AbortSignal }): Promise<unknown>;
  /** What state holds. It takes no lock, and needs no plugins or key. */
  resources(options?: { signal?: AbortSignal }): Promise<StoredResource[]>;
  /** Drops resources from state by address, and leaves the things themselves as they are. */
  forget(addresses: readonly string[], options?: { signal?: AbortSignal }): Promise<void>;
}

/** The type of a program for a stack, as in `ProgramFor<typeof stack>`, where it is written apart from `up`. */
export type ProgramFor<S, Outputs = unknown> =
  S extends Stack<infer Plugins> ? Program<Plugins, Outputs> : never;

/** Makes a stack. It opens nothing until it is run, and holds nothing between runs. */
export function createStack<const Plugins extends readonly Plugin[]>(
  options: StackOptions<Plugins>,
): Stack<Plugins> {
  is.assert("createStack", options, stackShape);
  const { name, state } = options;
  const plugins = indexPlugins(name, options.plugins);
  const tell = (message: string) => warn({ emit: createEmitter(options.onEvent) }, name, message);

  const check = (operation: string, ...issues: InputIssue[][]) =>
    is.throwIfInvalid(`${operation} of stack "${name}"`, issues.flat());

  async function read(operation: string, given: { signal?: AbortSignal }) {
    check(operation, signalShape(given, ""));
    const entries = await state.read(name, given);
    checkEntries(name, entries);
    return entries;
  }

  return {
    name,

    async up<Outputs>(program: Program<Plugins, Outputs>, given: UpOptions = {}) {
      check("up", is.func(program, "program"), upShape(given, ""));
      const result = await inSession(options, plugins, { ...given, preview: false }, (run) =>
        up(run, program, given.refresh ?? false),
      );
      return result as UpResult<Outputs>;
    },

    async preview<Outputs>(program: Program<Plugins, Outputs>, given: UpOptions = {}) {
      check("preview", is.func(program, "program"), upShape(given, ""));
      const result = await inSession(options, plugins, { ...given, preview: true }, (run) =>
        preview(run, program, given.refresh ?? false),
      );
      return result as PreviewResult<Outputs>;
    },

    async refresh(given = {}) {
      check("refresh", refreshShape(given, ""));
      return inSession(options, plugins, { ...given, preview: given.preview ?? false }, async (run) => {
        requirePlugins(run);
        return { drift: await refresh(run) };
      });
    },

    async destroy(given = {}) {
      check("destroy", runShape(given, ""));
      return inSession(options, plugins, { ...given, preview: false }, destroy);
    },

    async outputs(given = {}) {
      const stored = (await read("outputs", given)).get(OUTPUTS_KEY);
      if (stored === undefined) return undefined;
      const [outputs] = await createCodec(name, options.cipher ?? defaultCipher(state, tell)).decode([
        stored,
      ]);
      return outputs;
    },

    resources: async (given = {}) => listResources(await read("resources", given)),

    async forget(addresses, given = {}) {
      check("forget", is.arrayOf(is.nonEmptyString)(addresses, "addresses"), signalShape(given, ""));
      await withLock(options, given.signal, tell, (held) => forget(name, held, addresses));
    },
  };
}
