import {
  type ExtensionPoint,
  type InputIssue,
  invalidInput,
  is,
  LongshoreError,
  messageOf,
  type Plugin,
  type Resource,
} from "@longshore/core";
import { isRecord, joinPath } from "@longshore/core/internal";
import { NAME, type ResourceName } from "./address.js";

export type AnyResource = Resource<unknown, unknown, unknown>;

/** A stack's plugins, checked and indexed. */
export interface PluginSet {
  readonly all: readonly Plugin[];
  readonly resource: (name: Pick<ResourceName, "plugin" | "kind">) => AnyResource | undefined;
  readonly extensions: <T>(point: ExtensionPoint<T>) => readonly T[];
}

export function indexPlugins(stack: string, all: readonly Plugin[]): PluginSet {
  const issues = all.flatMap((plugin, index) => pluginIssues(plugin, `plugins[${index}]`));
  if (issues.length > 0) throw invalidInput(`stack "${stack}"`, issues);

  const kinds = new Map<string, Map<string, unknown>>();
  for (const { name, resources = {} } of all) {
    if (kinds.has(name)) {
      throw new LongshoreError(
        "STACK_DUPLICATE_PLUGIN",
        `Stack "${stack}" has two plugins named "${name}". Give one of them another name through its "name" option.`,
        { subject: name },
      );
    }
    kinds.set(name, new Map(Object.entries(resources)));
  }
  const contributed = all.flatMap((plugin) => plugin.contributes ?? []);
  return {
    all,
    resource: ({ plugin, kind }) => kinds.get(plugin)?.get(kind) as AnyResource | undefined,
    extensions: <T>({ name }: ExtensionPoint<T>) =>
      contributed.filter(({ point }) => point === name).map(({ value }) => value as T),
  };
}

const contributions = is.arrayOf(
  is.rule(
    (value) => isRecord(value) && typeof value.point === "string",
    "what an extension point's contribute() returns",
  ),
);

const OPTIONAL_METHODS = [
  "identity",
  "find",
  "takesOver",
  "diff",
  "update",
  "delete",
  "discard",
  "read",
  "dryRun",
  "dryRunDelete",
  "owns",
  "plan",
];

const methodIssues = (owner: Record<string, unknown>, path: string, names: string[]) =>
  names.flatMap((name) => (owner[name] === undefined ? [] : is.func(owner[name], `${path}.${name}`)));

function pluginIssues(plugin: unknown, path: string): InputIssue[] {
  if (typeof plugin === "function") return [{ path, message: "is a factory: call it to get the plugin" }];
  if (!isRecord(plugin)) return [{ path, message: "expected a plugin" }];
  const issues: InputIssue[] = [];
  const message = "expected a name without spaces, dots or colons";
  if (typeof plugin.name !== "string" || !NAME.test(plugin.name))
    issues.push({ path: `${path}.name`, message });
  if (plugin.contributes !== undefined)
    issues.push(...contributions(plugin.contributes, `${path}.contributes`));
  issues.push(...methodIssues(plugin, path, ["around", "close"]));
  if (plugin.resources !== undefined) issues.push(...is.anyObject(plugin.resources, `${path}.resources`));
  for (const [kind, resource] of Object.entries(isRecord(plugin.resources) ? plugin.resources : {})) {
    const at = joinPath(`${path}.resources`, kind);
    if (!NAME.test(kind)) issues.push({ path: at, message });
    if (!isRecord(resource) || !resource.check || typeof resource.create !== "function") {
      issues.push({ path: at, message: "expected a resource with check and create" });
    } else {
      issues.push(...methodIssues(resource, at, OPTIONAL_METHODS));
      if (
        typeof resource.check !== "function" &&
        !(isRecord(resource.check) && "~standard" in resource.check)
      )
        issues.push({ path: `${at}.check`, message: "expected a function or a Standard Schema" });
    }
  }
  return issues;
}

const runsUsing = new WeakMap<Plugin, number>();

/** Marks plugins as in use. Unless they are to be kept open, the function returned closes those that no other run is using, last first. */
export function usePlugins(
  plugins: readonly Plugin[],
  keepOpen = false,
): (warn: (message: string) => void) => Promise<void> {
  const count = (plugin: Plugin, step: number) => runsUsing.set(plugin, (runsUsing.get(plugin) ?? 0) + step);
  for (const plugin of plugins) count(plugin, 1);
  return async (warn) => {
    for (const plugin of plugins.toReversed()) {
      count(plugin, -1);
      try {
        if (!keepOpen && runsUsing.get(plugin) === 0) await plugin.close?.();
      } catch (error) {
        warn(`Plugin "${plugin.name}" failed to close: ${messageOf(error)}`);
      }
    }
  };
}
