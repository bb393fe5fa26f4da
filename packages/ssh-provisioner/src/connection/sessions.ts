import { abortable, LongshoreError } from "@longshore/core";
import { linkAbort, throwIfAborted } from "@longshore/core/internal";

interface Closing {
  once(event: "close", listener: () => void): unknown;
}

/** One of ssh2's calls that open a session. */
type Request<Channel> = (opened: (error: Error | undefined, channel: Channel) => void) => void;

/** The sessions of one connection, kept under the server's `MaxSessions`. */
export interface Sessions {
  /** Waits for a free slot, which the channel holds until it closes. `signal` ends only that wait. */
  open<Channel extends Closing>(request: Request<Channel>, signal?: AbortSignal): Promise<Channel>;
  /** Whether a slot is free, as far as is known. */
  hasRoom(): boolean;
  /** Asks at once, whatever waits. */
  openNow<Channel extends Closing>(request: Request<Channel>): Promise<Channel>;
}

export function createSessions(subject: string, most: number, ended: AbortSignal): Sessions {
  const queue: (() => void)[] = [];
  let limit = most;
  /** Slots taken: sessions that are open, or asked for. */
  let taken = 0;
  let closes = 0;

  function advance(): void {
    while (taken < limit && queue.length > 0) {
      taken++;
      queue.shift()?.();
    }
  }

  function release(): void {
    taken--;
    advance();
  }

  async function slot(place: "push" | "unshift", signal: AbortSignal | undefined): Promise<void> {
    const turn = new Promise<void>((resolve) => queue[place](resolve));
    const waiting = linkAbort(signal, ended);
    advance();
    try {
      await abortable(turn, waiting.signal);
    } catch (error) {
      void turn.then(release);
      throw error;
    } finally {
      waiting.release();
    }
  }

  function ask<Channel extends Closing>(request: Request<Channel>): Promise<Channel> {
    const asking = new Promise<Channel>((resolve, reject) => {
      throwIfAborted(ended);
      request((error, channel) => {
        if (error) return reject(error);
        channel.once("close", () => {
          closes++;
          release();
        });
        resolve(channel);
      });
    });
    return abortable(asking, ended);
  }

  return {
    async open(request, signal) {
      await slot("push", signal);
      for (let closesBeforeLast: number | undefined; ; ) {
        const closesBefore = closes;
        try {
          throwIfAborted(signal);
          return await ask(request);
        } catch (cause) {
          // A channel that did not open has run nothing, so asking again repeats nothing.
          const full = cause instanceof Error && "reason" in cause && !ended.aborted;
          // sshd frees a session a moment after it is closed, so only two refusals with no close around them show the limit.
          if (full && closes !== closesBeforeLast) {
            closesBeforeLast = closesBefore;
            continue;
          }
          if (!full || taken === 1) {
            release();
            throwIfAborted(ended);
            if (cause instanceof LongshoreError) throw cause;
            const message = `${subject} refused a session (${(cause as Error).message}). Check MaxSessions and Subsystem in its sshd_config.`;
            throw new LongshoreError("SSH_SESSION_REFUSED", message, { subject, cause });
          }
          limit = Math.min(limit, --taken);
          await slot("unshift", signal);
          closesBeforeLast = undefined;
        }
      }
    },
    hasRoom: () => taken < limit,
    openNow(request) {
      taken++;
      return ask(request).catch((error: unknown) => {
        release();
        throw error;
      });
    },
  };
}
