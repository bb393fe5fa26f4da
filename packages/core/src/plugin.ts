import type { Contribution } from "./extension-point.js";

/** One side effect that the engine is about to have. */
export interface Change {
  readonly stack: string;
  /** `plugin.kind:id`, which names the resource in state, events and errors. */
  readonly address: string;
  readonly plugin: string;
  readonly kind: string;
  readonly id: string;
  readonly action: "create" | "update" | "replace" | "delete";
  /** The checked input; for a deletion, the stored one. */
  readonly input: unknown;
  /** What differs, for an update or a replacement. */
  readonly paths: readonly string[];
  /**
   * Why, where the program alone does not explain it. `replaced` marks the old half of a replacement. `adopted` and
   * `exists` mark a new resource whose external resource is there already, and is taken over or only written to.
   */
  readonly reason?: "interrupted" | "drift" | "replaced" | "adopted" | "exists";
}

/** The least that a plugin's resources are, whatever their inputs and outputs. */
export type ResourceMap = Record<string, { check: unknown; create: (...args: never[]) => Promise<unknown> }>;

/** The resources of a plugin that has only `around` or `contributes`. */
export type NoResources = { [Kind in never]: never };

/** What a plugin's factory returns. */
export interface Plugin<Name extends string = string, Resources extends ResourceMap = ResourceMap> {
  /** Its key in a program's scope and in state. */
  readonly name: Name;
  /** Each becomes `scope.<name>.<kind>(id, input)`. */
  readonly resources?: Resources;
  /** Values for other packages' extension points. */
  readonly contributes?: readonly Contribution[];
  /** Wraps every change of the stack, for policy, audit or tracing. Throwing in place of `next()` refuses it. Previews do not call it. */
  around?<T>(change: Change, next: () => Promise<T>): Promise<T>;
  /** Closes what the plugin opened. The plugin may be used again afterwards, and then reopens what it needs. */
  close?(): Promise<void>;
}

/** Defines a plugin, keeping its name and resources in its type. */
export function definePlugin<const Name extends string, Resources extends ResourceMap = NoResources>(
  plugin: Plugin<Name, Resources>,
): Plugin<Name, Resources extends infer Given extends ResourceMap ? Given : never>;
// The conditional keeps a call inside `plugins: [...]` from inferring, from its place there, that it has every kind.
export function definePlugin(plugin: Plugin): Plugin {
  return plugin;
}
