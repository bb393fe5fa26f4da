/** What names a resource within its stack. */
export interface ResourceName {
  /** `plugin.kind:id`, as in `ssh.file:edge/upstream`. */
  readonly address: string;
  readonly plugin: string;
  readonly kind: string;
  /** With the names of its child scopes. */
  readonly id: string;
}

/** What the name of a plugin or a kind may be: nothing that would make an address ambiguous. */
export const NAME = /^[^\s.:]+$/;

export function nameOf(plugin: string, kind: string, id: string): ResourceName {
  return { address: `${plugin}.${kind}:${id}`, plugin, kind, id };
}

export function parseAddress(address: string): ResourceName {
  const dot = address.indexOf(".");
  const colon = address.indexOf(":");
  return {
    address,
    plugin: address.slice(0, dot),
    kind: address.slice(dot + 1, colon),
    id: address.slice(colon + 1),
  };
}

/** Tests an address against patterns in which `*` matches anything. */
export function matcherOf(patterns: readonly string[]): (address: string) => boolean {
  const sources = patterns.map((pattern) =>
    pattern.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, ".*"),
  );
  const expression = new RegExp(`^(?:${sources.join("|")})$`, "s");
  return (address) => expression.test(address);
}
