import { abortable, formatDuration, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { linkAbort, onAbort, throwIfAborted } from "@longshore/core/internal";
import { createDeadline, retry } from "@longshore/waiter";
import { closed, type DialContext, dial, type Transport } from "./dial.js";
import type { Route } from "./route.js";

/** The way to one host. It holds at most one connection, and makes another when that is gone. */
export interface Link {
  readonly route: Route;
  /** The connection, waiting for the host if need be. */
  connected(signal?: AbortSignal): Promise<Transport>;
  /** The connection, after one try at most. */
  attempt(signal?: AbortSignal): Promise<Transport>;
  /** Another connection, which the caller closes. */
  spare(signal: AbortSignal): Promise<Transport>;
  close(): void;
}

// sshd's PerSourcePenalties charges 5 s for a failed login, and locks out a client that runs up a debt.
const LOGIN_PAUSE = 6000;

export function createLink(route: Route, via: Link | undefined, context: DialContext): Link {
  const { subject, timeout } = route;
  const { clock, emit } = context;
  const closing = new AbortController();
  let current: Transport | undefined;

  const spare = async (signal: AbortSignal) => dial(route, await via?.attempt(signal), context, signal);

  const attempt = shared(closing.signal, async (signal) => {
    const transport = await spare(signal);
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
    spare,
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
