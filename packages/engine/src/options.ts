import {
  type Change,
  is,
  type Plugin,
  type ResourceOptions,
  type Redactor,
  type StateStore,
} from "@longshore/core";
import { parseFieldPath } from "@longshore/core/internal";
import type { Clock } from "@longshore/waiter";
import type { StackEvent } from "./events.js";
import type { Plan } from "./plan/saved-plan.js";
import type { Cipher } from "./state/cipher.js";

/** What a stack is made of. */
export interface StackOptions<Plugins extends readonly Plugin[] = readonly Plugin[]> {
  /** Its key in the store. */
  name: string;
  plugins: Plugins;
  state: StateStore;
  /** Encrypts the secrets in state. Default: a `keyCipher` with `LONGSHORE_KEY`, or else with the user's key file. */
  cipher?: Cipher;
  /** How many resources are worked on at once. Default: 32. */
  concurrency?: number;
  /** Who holds the lock, as a refused run is told. Default: this process and its host. */
  holder?: string;
  /** Leaves it to the caller to close the plugins. Default: they are closed when the last run that uses them ends. */
  keepPluginsOpen?: boolean;
  /** Gets the events of every run of the stack. */
  onEvent?: (event: StackEvent) => void;
  clock?: Clock;
}

/** What every run takes. */
export interface RunOptions {
  /** Cancels the run. Work in flight is told to stop, and is awaited and recorded. */
  signal?: AbortSignal;
  onEvent?: (event: StackEvent) => void;
  /** Overrides the stack's limit. */
  concurrency?: number;
  /** Asked before each change. False fails that resource with `STACK_REFUSED`. Previews do not ask. */
  approve?: (change: Change) => boolean | Promise<boolean>;
  /** Addresses, in which `*` matches anything. Every other resource is left as it is, and gives its stored output. */
  targets?: readonly string[];
  /** Goes on with all other resources when one fails. The run still fails at the end. */
  keepGoing?: boolean;
  /** For a caller that reports on the run: it learns the secrets of the stack, and the run masks those that it knows. */
  redactor?: Redactor;
}

/** What `up` and `preview` take. */
export interface UpOptions extends RunOptions {
  /** Looks for drift first, and so repairs it. */
  refresh?: boolean;
  /** Refuses every change that this plan lacks or shows otherwise. Its `targets` and `refresh` are the defaults. */
  plan?: Plan;
  /** In `outputs`, wraps in `secret()` each string that contains a secret of the stack, so that they can be printed. */
  concealOutputs?: boolean;
}

/** What `refresh` takes. */
export interface RefreshOptions extends Omit<RunOptions, "approve"> {
  /** Reports drift without recording it. */
  preview?: boolean;
}

const having = (what: string, ...methods: string[]) =>
  is.rule((value) => is.hasMethods(value, ...methods), what);
const concurrency: is.Validator = (value, path) =>
  value === Infinity ? [] : is.positiveInteger(value, path);

export const validCipher = having("a cipher, such as keyCipher(key)", "encrypt", "decrypt");

export const validStackOptions = is.object(
  {
    name: is.nonEmptyString,
    plugins: is.arrayOf(is.anything),
    state: having('a store, such as fileState(".longshore")', "read", "lock"),
    cipher: validCipher,
    concurrency,
    holder: is.nonEmptyString,
    keepPluginsOpen: is.boolean,
    onEvent: is.func,
    clock: is.clock,
  } satisfies is.Validators<StackOptions>,
  "name",
  "plugins",
  "state",
);

const reading = {
  signal: is.signal,
  onEvent: is.func,
  concurrency,
  targets: is.arrayOf(is.nonEmptyString),
  keepGoing: is.boolean,
  redactor: is.rule((value) => is.hasMethods(value, "add", "contains"), "a redactor from createRedactor()"),
};
const run = { ...reading, approve: is.func };

export const validRunOptions = is.object(run satisfies is.Validators<RunOptions>);
export const validUpOptions = is.object({
  ...run,
  refresh: is.boolean,
  plan: is.anyObject,
  concealOutputs: is.boolean,
} satisfies is.Validators<UpOptions>);
export const validRefreshOptions = is.object({
  ...reading,
  preview: is.boolean,
} satisfies is.Validators<RefreshOptions>);

export const validResourceOptions = is.object({
  protect: is.boolean,
  retainOnDelete: is.boolean,
  timeout: is.duration,
  ignoreChanges: is.arrayOf(
    is.rule(
      (path) => typeof path === "string" && Boolean(parseFieldPath(path)?.length),
      'a path such as "spec.ports[0].name"',
    ),
  ),
  formerId: is.nonEmptyString,
  adopt: is.boolean,
} satisfies is.Validators<ResourceOptions>);
