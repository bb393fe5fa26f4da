import { defineExtensionPoint } from "./extension-point.js";
import type { ResourceContext } from "./resource.js";

/** Something that a user can do with one resource of a stack, as in `longshore history kubernetes.release:web`. */
export interface ResourceCommand {
  /** The word after `longshore`. Several kinds may each have a command of one name. */
  readonly name: string;
  /** One line for the help, with the arguments if it takes any. */
  readonly description: string;
  /** The plugin and the kind whose resources it works on. */
  readonly plugin: string;
  readonly kind: string;
  /** It works on the input that the program declares now, and not on the stored one. The resource need not exist yet. */
  readonly declared?: boolean;
  /** It has side effects, so it holds the stack's lock, and the command line asks first. */
  readonly mutates?: boolean;
  run(
    resource: { readonly input: unknown; readonly output?: unknown },
    args: readonly string[],
    context: ResourceContext,
  ): Promise<CommandResult>;
}

/** What a {@link ResourceCommand} gives. The stack's secrets are masked in it. */
export interface CommandResult {
  /** For people. */
  readonly text: string;
  /** For `--json` and for programs. */
  readonly data?: unknown;
}

/** Plugins contribute their resources' commands here. */
export const resourceCommands = /* @__PURE__ */ defineExtensionPoint<ResourceCommand>(
  "longshore.resourceCommands",
);
