import {
  type CommandResult,
  type InputIssue,
  is,
  LongshoreError,
  type Plugin,
  type ResourceCommand,
  resourceCommands,
} from "@longshore/core";
import { candidatesOf, runCommand } from "./apply/command.js";
import { destroy, preview, refresh, up } from "./apply/operations.js";
import type { AnyProgram } from "./apply/program.js";
import { inSession, warnerOf, withLock } from "./apply/session.js";
import {
  type RefreshOptions,
  type RunOptions,
  type StackOptions,
  type UpOptions,
  validCipher,
  validRefreshOptions,
  validRunOptions,
  validStackOptions,
  validUpOptions,
} from "./options.js";
import {
  checkPlan,
  holdTo,
  type Plan,
  type PlanHook,
  type PlannedChange,
  recordInto,
} from "./plan/saved-plan.js";
import { indexPlugins } from "./plugins.js";
import type { DestroyResult, PreviewResult, RefreshResult, StoredResource, UpResult } from "./results.js";
import { createStackSecrets } from "./run/secrets.js";
import type { Program } from "./scope.js";
import type { Cipher } from "./state/cipher.js";
import { createCodec } from "./state/codec.js";
import { defaultCipher } from "./state/default-cipher.js";
import { type ExportedState, forget, importState, rotateKey } from "./state/maintenance.js";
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
  /** Previews, and also gives the `plan` that a later `up` can be held to. */
  plan<Outputs>(
    program: Program<Plugins, Outputs>,
    options?: UpOptions,
  ): Promise<PreviewResult<Outputs> & { plan: Plan }>;
  /** Records how the live resources differ from state, for the next `up` to repair. */
  refresh(options?: RefreshOptions): Promise<RefreshResult>;
  /** Deletes every resource, dependants first, and then the state. */
  destroy(options?: RunOptions): Promise<DestroyResult>;
  /**
   * What the program returned when it last succeeded, or undefined. It takes no lock and needs no plugins.
   * `Outputs` is taken on trust: an older version of the program may have stored something else.
   */
  outputs<Outputs = unknown>(
    options?: Pick<UpOptions, "signal" | "concealOutputs">,
  ): Promise<Outputs | undefined>;
  /** What state holds. It takes no lock, and needs no plugins or key. */
  resources(options?: { signal?: AbortSignal }): Promise<StoredResource[]>;
  /** Drops resources from state by address, and leaves the external resources as they are. */
  forget(addresses: readonly string[], options?: { signal?: AbortSignal }): Promise<void>;
  /** The state as plain JSON, with its secrets still encrypted. It takes no lock and needs no key. */
  exportState(options?: { signal?: AbortSignal }): Promise<ExportedState>;
  /** Stores what `exportState` gave, from any store or stack. State that is there already is replaced only with `force`. */
  importState(state: ExportedState, options?: { signal?: AbortSignal; force?: boolean }): Promise<void>;
  /** Encrypts the secrets in state with another cipher, which the stack must be given from then on. */
  rotateKey(next: Cipher, options?: { signal?: AbortSignal }): Promise<void>;
  /** The commands that the plugins offer for their resources. */
  readonly commands: readonly ResourceCommand[];
  /** Runs one of `commands` on a resource. */
  command(name: string, options?: CommandOptions<Plugins>): Promise<CommandResult>;
}

/** What `stack.command` takes. */
export interface CommandOptions<Plugins extends readonly Plugin[]>
  extends Pick<RunOptions, "signal" | "onEvent"> {
  /** An address or an id. It can be left out if only one resource has the command. */
  resource?: string;
  args?: readonly string[];
  /** Needed by a command that works on what is declared, such as `render`. It runs as in a preview. */
  program?: Program<Plugins>;
}

/** The type of a program for a stack, as in `ProgramFor<typeof stack>`, where it is written apart from `up`. */
export type ProgramFor<S, Outputs = unknown> =
  S extends Stack<infer Plugins> ? Program<Plugins, Outputs> : never;

/** Makes a stack. It opens nothing until it is run, and holds nothing between runs. */
export function createStack<const Plugins extends readonly Plugin[]>(
  options: StackOptions<Plugins>,
): Stack<Plugins> {
  is.assert("createStack", options, validStackOptions);
  const { name, state } = options;
  const plugins = indexPlugins(name, options.plugins);
  const commands = plugins.extensions(resourceCommands);
  const warn = warnerOf(options);
  const cipher = () => options.cipher ?? defaultCipher(state, warn);

  const check = (operation: string, ...issues: InputIssue[][]) =>
    is.throwIfInvalid(`${operation} of stack "${name}"`, issues.flat());
  const withSignal = (given: object, more: Record<string, is.Validator> = {}) =>
    is.object({ signal: is.signal, ...more })(given, "");

  async function read({ signal }: { signal?: AbortSignal }) {
    const entries = await state.read(name, { signal });
    checkEntries(name, entries);
    return entries;
  }

  /** Checks the options, and adds what a plan among them brings. */
  function withPlan(
    operation: string,
    program: unknown,
    given: UpOptions,
  ): UpOptions & { planHook?: PlanHook } {
    check(operation, is.func(program, "program"), validUpOptions(given, ""));
    const { plan } = given;
    if (!plan) return given;
    checkPlan(name, plan);
    return {
      ...given,
      targets: given.targets ?? plan.targets,
      refresh: given.refresh ?? plan.refresh,
      planHook: holdTo(plan, "preview"),
    };
  }

  const runPreview = (program: AnyProgram, given: UpOptions & { planHook?: PlanHook }) =>
    inSession(options, plugins, { ...given, preview: true, keyOptional: true }, (run) =>
      preview(run, program, given),
    );

  return {
    name,
    commands,

    async up<Outputs>(program: Program<Plugins, Outputs>, given: UpOptions = {}) {
      const settings = withPlan("up", program, given);
      // A plan that is already out of date is refused before the first change, and not halfway through.
      if (settings.plan) {
        const silent = { ...settings, onEvent: undefined, preview: true };
        await inSession({ ...options, onEvent: undefined }, plugins, silent, (run) =>
          preview(run, program, settings),
        );
      }
      const result = await inSession(options, plugins, { ...settings, preview: false }, (run) =>
        up(run, program, { ...settings, planHook: settings.plan && holdTo(settings.plan, "up") }),
      );
      return result as UpResult<Outputs>;
    },

    async preview<Outputs>(program: Program<Plugins, Outputs>, given: UpOptions = {}) {
      return (await runPreview(program, withPlan("preview", program, given))) as PreviewResult<Outputs>;
    },

    async plan<Outputs>(program: Program<Plugins, Outputs>, given: UpOptions = {}) {
      const settings = withPlan("plan", program, given);
      const { targets, refresh } = settings;
      const changes: PlannedChange[] = [];
      const result = (await runPreview(program, {
        ...settings,
        planHook: recordInto(changes),
      })) as PreviewResult<Outputs>;
      return {
        ...result,
        plan: {
          version: 1,
          stack: name,
          ...(targets && { targets }),
          ...(refresh && { refresh }),
          changes,
        } as const,
      };
    },

    async refresh(given = {}) {
      check("refresh", validRefreshOptions(given, ""));
      return inSession(options, plugins, { ...given, preview: given.preview ?? false }, (run) =>
        refresh(run, given),
      );
    },

    async destroy(given = {}) {
      check("destroy", validRunOptions(given, ""));
      return inSession(options, plugins, { ...given, preview: false }, (run) => destroy(run, given));
    },

    async outputs<Outputs>(given: Pick<UpOptions, "signal" | "concealOutputs"> = {}) {
      check("outputs", withSignal(given, { concealOutputs: is.boolean }));
      const stored = (await read(given)).get(OUTPUTS_KEY);
      if (stored === undefined) return undefined;
      const codec = createCodec(name, cipher());
      const [outputs] = await codec.decode([stored]);
      return (given.concealOutputs ? createStackSecrets(codec).conceal(outputs) : outputs) as Outputs;
    },

    async resources(given = {}) {
      check("resources", withSignal(given));
      return listResources(await read(given));
    },

    async forget(addresses, given = {}) {
      check("forget", is.arrayOf(is.nonEmptyString)(addresses, "addresses"), withSignal(given));
      await withLock(options, given.signal, warn, (held) => forget(name, held, addresses));
    },

    async exportState(given = {}) {
      check("exportState", withSignal(given));
      return { version: 1, stack: name, entries: Object.fromEntries(await read(given)) };
    },

    async importState(exported, given = {}) {
      check("importState", is.anyObject(exported, "state"), withSignal(given, { force: is.boolean }));
      await withLock(options, given.signal, warn, (held) =>
        importState(name, held, exported, { cipher: cipher(), force: given.force ?? false }),
      );
    },

    async rotateKey(next, given = {}) {
      check("rotateKey", validCipher(next, "next"), withSignal(given));
      await withLock(options, given.signal, warn, (held) => rotateKey(name, held, cipher(), next));
    },

    async command(command, given = {}) {
      const named = commands.filter(({ name }) => name === command);
      if (named.length === 0) throw unknownCommand(name, command, commands);
      const declared = named.some(({ declared }) => declared);
      const validators = {
        onEvent: is.func,
        resource: is.nonEmptyString,
        args: is.arrayOf(is.string),
        program: is.func,
      };
      check(
        command,
        withSignal(given, validators),
        declared && !given.program ? [{ path: "program", message: "is required" }] : [],
      );
      const request = {
        commands: named,
        resource: given.resource,
        args: given.args ?? [],
        program: declared ? given.program : undefined,
      };
      const session = {
        ...given,
        preview: declared || !named.some(({ mutates }) => mutates),
        isTarget: candidatesOf(request),
      };
      return inSession(options, plugins, session, (run) => runCommand(run, request));
    },
  };
}

function unknownCommand(stack: string, name: string, commands: readonly ResourceCommand[]): LongshoreError {
  const offered = [...new Set(commands.map((command) => command.name))].join(", ") || "none";
  const message = `No plugin of stack "${stack}" has the command "${name}". They offer: ${offered}.`;
  return new LongshoreError("STACK_UNKNOWN_COMMAND", message, { subject: stack });
}
