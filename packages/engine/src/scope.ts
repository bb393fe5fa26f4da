import {
  invalidInput,
  is,
  type NoResources,
  type Plugin,
  type ResourceOptions,
  type StandardSchema,
} from "@longshore/core";

/** What a program declares its resources on: `scope.<plugin>.<kind>(id, input, options)`. */
export type Scope<Plugins extends readonly Plugin[]> = {
  readonly [P in Plugins[number] as P["name"]]: Kinds<
    "resources" extends keyof P ? NonNullable<P["resources"]> : NoResources
  >;
};

/** One plugin's part of a {@link Scope}. */
export type Kinds<Resources> = { readonly [Kind in keyof Resources]: Declare<Resources[Kind]> };

/** The function that declares a resource and resolves to its output. */
export type Declare<R> = "~signature" extends keyof R
  ? NonNullable<R["~signature"]>
  : R extends { check: infer Check; create(...args: never[]): Promise<infer Output> }
    ? (id: string, input: CheckInput<Check>, options?: ResourceOptions) => Promise<Output>
    : never;

/** What a resource's `check` takes. */
export type CheckInput<Check> =
  Check extends StandardSchema<infer Input, unknown>
    ? Input
    : Check extends (input: infer Input) => unknown
      ? Input
      : never;

/** What a program is told about its run. */
export interface ProgramContext {
  readonly stack: string;
  /** Nothing is being changed, so the program should have no side effects of its own. */
  readonly preview: boolean;
  /** Fires when the run is cancelled. */
  readonly signal: AbortSignal;
}

/** Declares a stack's resources. What it returns is stored as the stack's outputs. */
export type Program<Plugins extends readonly Plugin[], Outputs = unknown> = (
  scope: Scope<Plugins>,
  context: ProgramContext,
) => Outputs | Promise<Outputs>;

/** What a child scope sets for every resource in it. A resource's own option comes first. */
export interface ChildScopeOptions extends Pick<ResourceOptions, "protect" | "retainOnDelete"> {
  /** The name that the scope had before a rename. Empty if its resources were declared in the parent scope. */
  formerName?: string;
}

/** What a scope has from its ancestors. */
export interface ScopeSettings extends Pick<ResourceOptions, "protect" | "retainOnDelete"> {
  /** The names of the child scopes, each followed by a slash. */
  prefix: string;
  /** What the prefix may have been before one or more of those scopes were renamed. */
  formerPrefixes: readonly string[];
}

/** One call of a function in a scope. The arguments are as the program gave them. */
export interface Declaration {
  plugin: string;
  kind: string;
  scope: ScopeSettings;
  id: string;
  input: unknown;
  options: ResourceOptions | undefined;
}

// A registered symbol, so that a component may import `childScope` from another installed copy.
const descend = Symbol.for("longshore.scope.child");

export function createScope(
  plugins: readonly Plugin[],
  declare: (declaration: Declaration) => Promise<unknown>,
  scope: ScopeSettings = { prefix: "", formerPrefixes: [] },
): object {
  const kindsOf = ({ name: plugin, resources = {} }: Plugin) =>
    Object.fromEntries(
      Object.keys(resources).map((kind) => [
        kind,
        (id: string, input: unknown, options?: ResourceOptions) =>
          declare({ plugin, kind, scope, id, input, options }),
      ]),
    );
  return {
    ...Object.fromEntries(plugins.map((plugin) => [plugin.name, kindsOf(plugin)])),
    [descend]: (name: string, options: ChildScopeOptions = {}) =>
      createScope(plugins, declare, childSettings(scope, name, options)),
  };
}

function childSettings(parent: ScopeSettings, name: string, options: ChildScopeOptions): ScopeSettings {
  const { protect = parent.protect, retainOnDelete = parent.retainOnDelete, formerName = name } = options;
  const names = [...new Set([name, formerName])].map((part) => part && `${part}/`);
  const [prefix = "", ...formerPrefixes] = [parent.prefix, ...parent.formerPrefixes].flatMap((start) =>
    names.map((part) => start + part),
  );
  return { prefix, formerPrefixes, protect, retainOnDelete };
}

const validOptions = is.object({
  protect: is.boolean,
  retainOnDelete: is.boolean,
  formerName: is.string,
} satisfies is.Validators<ChildScopeOptions>);

/** A scope whose ids all begin with `name/`, so that a component can be used many times in one stack. */
export function childScope<S extends object>(scope: S, name: string, options: ChildScopeOptions = {}): S {
  const child = (scope as { [descend]?: (name: string, options: ChildScopeOptions) => S })[descend];
  if (!child) {
    const message = "expected the whole scope that the program was given";
    throw invalidInput("childScope", [{ path: "scope", message }]);
  }
  is.throwIfInvalid("childScope", [...is.nonEmptyString(name, "name"), ...validOptions(options, "options")]);
  return child(name, options);
}
