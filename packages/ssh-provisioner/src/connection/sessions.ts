import { abortable, LongshoreError } from "@longshore/core";
import { createLimiter, linkAbort, throwIfAborted } from "@longshore/core/internal";

interface Closing {
  once(event: "close", listener: () => void): unknown;
}

/** One of ssh2's calls that open a session. */
type Request<Channel> = (opened: (error: Error | undefined, channel: Channel) => void) => void;

export interface OpenOptions {
  /** Ends only the wait for a free slot. */
  signal?: AbortSignal | undefined;
  /** Ask at once, ahead of the queue and even if no slot is free. */
  urgent?: boolean | undefined;
  /** The request does nothing until it is sent input, so it may be repeated if the server closes the session early. */
  repeatable?: boolean | undefined;
}

/** What the sessions need to know of the server and of ssh2. */
export interface SessionPeer {
  /**
   * Dropbear closes each session that has no command yet whenever another one ends, and may then still run the
   * command that was on its way.
   */
  closesEarly: boolean;
  /** After a request: returns the test for whether its channel was closed. */
  watchLastChannel(): () => boolean;
}

/** The sessions of one connection, kept under the server's `MaxSessions`. */
export interface Sessions {
  /** Waits for a free slot, which the channel takes until it closes. */
  open<Channel extends Closing>(request: Request<Channel>, options?: OpenOptions): Promise<Channel>;
  /** Whether a slot is free, as far as is known. */
  hasRoom(): boolean;
  /** See {@link SessionPeer}. Requests to such a server should be repeatable. */
  readonly closesEarly: boolean;
}

const MAX_EARLY_CLOSES = 30;

export function createSessions(
  subject: string,
  most: number,
  ended: AbortSignal,
  peer: SessionPeer,
): Sessions {
  const queue: (() => void)[] = [];
  let limit = most;
  /** Slots taken: sessions that are open, or asked for. */
  let taken = 0;
  let closes = 0;
  // The process of a session that was closed early ends in turn. One at a time, each end can cost only one more.
  const opening = createLimiter(peer.closesEarly ? 1 : Infinity);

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

  /** Resolves to undefined if the server closed the session without answering the request. */
  function askOnce<Channel extends Closing>(request: Request<Channel>): Promise<Channel | undefined> {
    const asking = new Promise<Channel | undefined>((resolve, reject) => {
      throwIfAborted(ended);
      let wasClosed = () => false;
      request((error, channel) => {
        // With a reason, the server has refused to open the channel at all.
        if (error)
          return !("reason" in error) && !("code" in error) && wasClosed()
            ? resolve(undefined)
            : reject(error);
        channel.once("close", () => {
          closes++;
          release();
        });
        resolve(channel);
      });
      wasClosed = peer.watchLastChannel();
    });
    return abortable(asking, ended);
  }

  async function ask<Channel extends Closing>(
    request: Request<Channel>,
    { repeatable }: OpenOptions,
  ): Promise<Channel> {
    return opening(async () => {
      for (let attempt = 1; ; attempt++) {
        const channel = await askOnce(request);
        if (channel) return channel;
        throwIfAborted(ended);
        if (!repeatable || !peer.closesEarly || attempt === MAX_EARLY_CLOSES) {
          const message = `${subject} closed a session before it answered the request. The command may have run, and is not repeated.`;
          throw new LongshoreError("SSH_CONNECTION_LOST", message, { subject, retryable: true });
        }
      }
    });
  }

  return {
    async open(request, options = {}) {
      const { signal, urgent } = options;
      if (urgent) {
        taken++;
        return ask(request, options).catch((error: unknown) => {
          release();
          throw error;
        });
      }
      await slot("push", signal);
      for (let closesBeforeLast: number | undefined; ; ) {
        const closesBefore = closes;
        try {
          throwIfAborted(signal);
          return await ask(request, options);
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
    closesEarly: peer.closesEarly,
  };
}
