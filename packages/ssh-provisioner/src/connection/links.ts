import { revealAll } from "@longshore/core";
import { canonicalJson, createEmitter } from "@longshore/core/internal";
import { systemClock } from "@longshore/waiter";
import type { DialContext } from "./dial.js";
import type { Trust } from "./host-key.js";
import { createLink, type Link } from "./link.js";
import type { SshPoolOptions } from "./options.js";
import type { Route } from "./route.js";

/** A share in a link, which closes when its last share is released. */
export interface Hold {
  link: Link;
  release: () => void;
}

/** Gives equal routes one link, so that many hosts behind a jump host also share the connection to it. */
export interface Links {
  readonly context: DialContext;
  hold(route: Route): Hold;
  close(): void;
}

interface Policy {
  trust?: Trust;
  /** Keep the links to jump hosts until `close`, for hosts that are yet to come. */
  keepJumpHosts?: boolean;
}

export function createLinks(
  options: SshPoolOptions,
  { trust = { keys: new Map(), persist: true }, keepJumpHosts = false }: Policy = {},
): Links {
  const { clock = systemClock, onEvent, onPrompt } = options;
  const context: DialContext = { clock, emit: createEmitter(onEvent), onPrompt, trust, keys: new Map() };
  const entries = new Map<string, { link: Link; via: Hold | undefined; holders: number }>();

  function hold(route: Route): Hold {
    const key = canonicalJson(revealAll(route));
    const entry = entries.get(key) ?? open(route);
    entries.set(key, entry);
    entry.holders++;
    let held = true;
    return {
      link: entry.link,
      release() {
        if (!held) return;
        held = false;
        if (--entry.holders > 0) return;
        if (entries.get(key) === entry) entries.delete(key);
        entry.link.close();
        if (!keepJumpHosts) entry.via?.release();
      },
    };
  }

  function open(route: Route) {
    const via = route.via && hold(route.via);
    return { link: createLink(route, via?.link, context), via, holders: 0 };
  }

  return {
    context,
    hold,
    close() {
      // A jump host was added before the hosts behind it, and must outlast them.
      for (const { link } of [...entries.values()].reverse()) link.close();
      entries.clear();
      context.keys.clear();
    },
  };
}
