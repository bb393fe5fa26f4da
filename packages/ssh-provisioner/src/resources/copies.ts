// The lifecycle that `ssh.file` and `ssh.directory` share: each is a copy of local content in a remote directory.
import { posix } from "node:path";
import { abortable, type ResourceContext } from "@longshore/core";
import type { Payload } from "../files/upload.js";
import { checkpointIn, type CopyCall } from "./copy-destination.js";
import { removeCopy } from "./copy-removal.js";
import { writeCopy, type Written } from "./copy-write.js";
import { type Hosts, sshUrl } from "./hosts.js";
import {
  absolute,
  type CopyInput,
  type CopyRecord,
  isAmong,
  layout,
  type Neighbour,
  neighbours,
  resourceKey,
} from "./ownership.js";
import type { CopyOutput } from "./types.js";

/**
 * It includes the id, since two resources with one destination are not one external resource: they may own different
 * paths, or the same behind a symlink that has moved. `remove` itself spares each path that another resource declares.
 */
export function copyIdentity({ connection, dest }: CopyInput, { id }: ResourceContext): string {
  const path = dest.startsWith("/") ? dest : `/~/${dest.replace(/^~(\/|$)/, "")}`;
  return `${sshUrl(connection, posix.normalize(path))}#${id}`;
}

/** The declared paths at which one of the others declares different content. */
function conflicts(input: CopyInput, folder: string, others: readonly Neighbour[]): string[] {
  if (others.length === 0) return [];
  return Object.entries(layout(input).contents).flatMap(([path, content]) => {
    const real = absolute(folder, path);
    return others.every((other) => isAmong(other.declares(real) ?? content, [content])) ? [] : [path];
  });
}

/** Writes and removes the copies of one plugin. */
export interface Copies {
  /**
   * For `diff`: records that the program declares a stored copy. Resolves to its paths that another resource may have
   * overwritten, as after a rename that failed and was undone.
   */
  declare(input: CopyInput, output: CopyOutput, context: ResourceContext): Promise<string[]>;
  /** Ends a run. */
  close(): void;
  write(
    input: CopyInput,
    payload: Payload,
    prior: CopyRecord | undefined,
    context: ResourceContext,
  ): Promise<Written>;
  /** For `delete`, and without an output for `discard`. */
  remove(stored: Omit<CopyRecord, "checkpoint">, context: ResourceContext): Promise<void>;
}

export function createCopies(hosts: Hosts): Copies {
  const running = new Set<{ hostKey: string; writes: boolean; removes: boolean; done: Promise<unknown> }>();

  /** The copies that this run has declared so far. One that overwrites these is meant to, and is not undone. */
  const declared = new Set<string>();

  /** On one host, writes and removals take turns. A write would otherwise count on a file that is about to go. */
  async function inTurn<T>(
    { host: { hostKey }, context }: CopyCall,
    { writes, removes }: { writes: boolean; removes: boolean },
    work: () => Promise<T>,
  ): Promise<T> {
    const ahead = [...running]
      .filter(
        (other) => other.hostKey === hostKey && ((writes && other.removes) || (removes && other.writes)),
      )
      .map(({ done }) => done);
    const done = abortable(Promise.allSettled(ahead), context.signal).then(work);
    const turn = { hostKey, writes, removes, done };
    running.add(turn);
    return done.finally(() => running.delete(turn));
  }

  return {
    async declare(input, output, context) {
      const key = resourceKey(input, context.id);
      declared.add(`${context.stack} ${key}`);
      await hosts.declare(input.connection, output);
      const others = neighbours(input, output.location.hostKey, context);
      return conflicts(
        input,
        output.location.folder,
        others.filter((other) => other.sameLogin && other.displaced(key)),
      );
    },
    close: () => declared.clear(),
    async write(input, payload, prior, context) {
      declared.add(`${context.stack} ${resourceKey(input, context.id)}`);
      await hosts.declare(input.connection);
      const stored = prior?.output ?? checkpointIn(context);
      const call = { host: await hosts.connect(input.connection, stored, context), input, context };
      const removes = "files" in input && Boolean(input.delete || stored);
      const written = await inTurn(call, { writes: true, removes }, () => writeCopy(call, payload, prior));
      const { hostKey, folder } = written.location;
      const displaced = neighbours(input, hostKey, context)
        .filter((other) => other.sameLogin && !declared.has(`${context.stack} ${other.key}`))
        .filter((other) => conflicts(input, folder, [other]).length > 0)
        .map(({ key }) => key);
      return { ...written, ...(displaced.length > 0 && { displaced }) };
    },
    async remove({ input, output }, context) {
      const checkpoint = checkpointIn(context);
      // Nothing is written before the first checkpoint.
      if (!output && !checkpoint) return;
      const host = await hosts.reconnect(input, output ?? checkpoint, context);
      if (!host) return;
      const call = { host, input, context };
      await inTurn(call, { writes: false, removes: true }, () =>
        removeCopy(call, { input, output, checkpoint }),
      );
    },
  };
}
