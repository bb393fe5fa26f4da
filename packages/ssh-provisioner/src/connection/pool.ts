import {
  abortable,
  formatDuration,
  isLongshoreError,
  LongshoreError,
  messageOf,
  revealAll,
} from "@longshore/core";
import { canonicalJson, createEmitter, linkAbort, onAbort, throwIfAborted } from "@longshore/core/internal";
import { type Clock, createDeadline, retry, systemClock } from "@longshore/waiter";
import type { Trust } from "./host-key.js";
import type { Emit, SshPoolOptions } from "./options.js";
import type { Route } from "./route.js";
import { closed, dial, type DialContext, type Transport } from "./transport.js";

/** What a command or a transfer needs to work on a host. Many contexts may share a connection. */
export interface HostContext {
  connection: Connection;
  clock: Clock;
  /** Undefined if nobody listens. */
  emit: Emit | undefined;
}

/** A reference to a pooled connection, which closes when the last one is released. */
export interface PoolHandle {
  connection: Connection;
  release: () => void;
}

/** Gives equal routes one connection, so that many hosts behind a jump host also share the connection to it. */
export interface ConnectionPool {
  /** The context for one user of a connection, whose events go to the listeners. */
  hostContext(connection: Connection, ...listeners: (Emit | undefined)[]): HostContext;
  readonly context: DialContext;
  acquire(route: Route): PoolHandle;
  close(): void;
}

interface Policy {
  trust?: Trust;
  /** Keep the connections to jump hosts until `close`, for hosts that are yet to come. */
  keepJumpHosts?: boolean;
}

export function createConnectionPool(
  options: SshPoolOptions,
  { trust = { keys: new Map(), persist: true }, keepJumpHosts = false }: Policy = {},
): ConnectionPool {
  const { clock = systemClock, onEvent, onPrompt } = options;
  const context: DialContext = { clock, emit: createEmitter(onEvent), onPrompt, trust, keys: new Map() };
  const entries = new Map<string, { connection: Connection; via: PoolHandle | undefined; users: number }>();

  function acquire(route: Route): PoolHandle {
    const key = canonicalJson(revealAll(route));
    const entry = entries.get(key) ?? open(route);
    entries.set(key, entry);
    entry.users++;
    let released = false;
    return {
      connection: entry.connection,
      release() {
        if (released) return;
        released = true;
        if (--entry.users > 0) return;
        if (entries.get(key) === entry) entries.delete(key);
        entry.connection.close();
        if (!keepJumpHosts) entry.via?.release();
      },
    };
  }

  function open(route: Route) {
    const via = route.via && acquire(route.via);
    return { connection: createConnection(route, via?.connection, context), via, users: 0 };
  }

  return {
    context,
    acquire,
    hostContext: (connection, ...listeners) => ({
      connection,
      clock,
      emit: listeners.some(Boolean) ? createEmitter(...listeners) : undefined,
    }),
    close() {
      // A jump host was added before the hosts behind it, and must outlast them.
      for (const { connection } of [...entries.values()].reverse()) connection.close();
      entries.clear();
      context.keys.clear();
    },
  };
}

/** A connection to one host. It has at most one transport, and reconnects on demand when that is lost. */
export interface Connection {
  readonly route: Route;
  /** The transport, waiting for the host if necessary. */
  connected(signal?: AbortSignal): Promise<Transport>;
  /** The transport, after at most one attempt to connect. */
  attempt(signal?: AbortSignal): Promise<Transport>;
  /** A second transport, which the caller closes. */
  openTransport(signal: AbortSignal): Promise<Transport>;
  close(): void;
}

// sshd's PerSourcePenalties charges 5 s for a failed login, and locks out a client that runs up a debt.
const LOGIN_PAUSE = 6000;

export function createConnection(
  route: Route,
  via: Connection | undefined,
  context: DialContext,
): Connection {
  const { subject, timeout } = route;
  const { clock, emit } = context;
  const closing = new AbortController();
  let current: Transport | undefined;

  const openTransport = async (signal: AbortSignal) =>
    dial(route, await via?.attempt(signal), context, signal);

  const attempt = shared(closing.signal, async (signal) => {
    const transport = await openTransport(signal);
    const { fingerprint } = transport.hostKey;
    const stop = onAbort(closing.signal, () => transport.close());
    current = transport;
    emit({ type: "ssh.connected", level: "debug", subject, fingerprint, message: `Connected to ${subject}` });
    onAbort(transport.ended, () => {
      stop();
      current = undefined;
      if (!closing.signal.aborted)
        emit({ type: "ssh.disconnected", subject, message: `The connection to ${subject} ended` });
    });
    return transport;
  });

  const wait = shared(closing.signal, async (signal) => {
    const deadline = createDeadline(timeout || Infinity, { signal, clock });
    let last: unknown;
    try {
      return await retry(async () => current ?? attempt(deadline.signal), {
        attempts: timeout === 0 ? 1 : Infinity,
        backoff: { initial: 250, max: "5s" },
        retryIf: (error) => isLongshoreError(error) && error.retryable,
        retryAfter: (error) => (isLongshoreError(error, "SSH_AUTH_FAILED") ? LOGIN_PAUSE : 0),
        onRetry({ error, attempt, delay }) {
          last = error;
          emit({
            type: "ssh.waiting",
            subject,
            attempt,
            delay,
            message: `Waiting for the host. ${messageOf(error)}`,
          });
        },
        signal: deadline.signal,
        clock,
      });
    } catch (error) {
      if (signal.aborted || error !== deadline.signal.reason) throw error;
      if (isLongshoreError(last, "SSH_AUTH_FAILED")) throw last;
      const why = last === undefined ? `Cannot reach ${subject}: it does not answer` : messageOf(last);
      const message = `${why}. Gave up after ${formatDuration(timeout)}. Check the address, the port and the firewall, or raise the timeout.`;
      throw new LongshoreError("SSH_UNREACHABLE", message, { subject, cause: last, retryable: true });
    } finally {
      deadline.close();
    }
  });

  return {
    route,
    connected: async (signal) => current ?? wait(signal),
    attempt: async (signal) => current ?? attempt(signal),
    openTransport,
    close: () => closing.abort(closed(subject)),
  };
}

/** Lets concurrent callers share one run of `work`, which is cancelled when the last of them has given up. */
function shared<T>(
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): (signal?: AbortSignal) => Promise<T> {
  let run: { result: Promise<T>; cancel: () => void; callers: number } | undefined;
  return async (signal) => {
    throwIfAborted(parent);
    throwIfAborted(signal);
    if (!run) {
      const { signal: own, abort, release } = linkAbort(parent);
      run = { result: work(own).finally(release), cancel: abort, callers: 0 };
    }
    const joined = run;
    joined.callers++;
    try {
      return await abortable(joined.result, signal);
    } finally {
      if (--joined.callers === 0) {
        run = undefined;
        joined.cancel();
      }
    }
  };
}
