import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { abortable, formatDuration, isLongshoreError, LongshoreError, messageOf } from "@longshore/core";
import { abortError, onAbort, throwIfAborted } from "@longshore/core/internal";
import type { Clock } from "@longshore/waiter";
import type { Client, ServerHostKeyAlgorithm } from "ssh2";
import { type KeyCache, loadIdentities, loginHandler, refused } from "./auth.js";
import { hostKeyPolicy, keyTypeOf, type Trust } from "./host-key.js";
import { type PublicKey, decodePublicKey } from "./keys.js";
import type { Emit, SshPoolOptions } from "./options.js";
import type { Route } from "./route.js";
import { createSessions, type Sessions } from "./sessions.js";
import { openSocket, watchSilence } from "./socket.js";
import { loadSsh2, serverSoftware, watchLastChannel } from "./ssh2.js";

/** What all connections of a pool work with. */
export interface DialContext {
  clock: Clock;
  emit: Emit;
  onPrompt: SshPoolOptions["onPrompt"];
  trust: Trust;
  keys: KeyCache;
}

/** One connection that is logged in. */
export interface Transport {
  client: Client;
  hostKey: PublicKey;
  sessions: Sessions;
  /** The time of one request and its answer, in milliseconds. */
  roundTrip: number;
  /** Fires when the connection ends. ssh2 leaves many calls hanging then, so each is raced against this. */
  ended: AbortSignal;
  close(): void;
}

type Ssh2Error = Error & { level?: string; code?: unknown };

const TOO_MANY_ATTEMPTS = /authentication failures/i;

const HANDSHAKE_TIMEOUT = 20_000;
// A person may have to fetch a code. This is OpenSSH's LoginGraceTime.
const PROMPTED_TIMEOUT = 120_000;

/** Connects and logs in, once. */
export async function dial(
  route: Route,
  via: Transport | undefined,
  context: DialContext,
  signal: AbortSignal,
): Promise<Transport> {
  const { subject } = route;
  const ssh2 = await loadSsh2();
  const [identities, policy] = await Promise.all([
    loadIdentities(ssh2, route, context.keys),
    hostKeyPolicy(route, context.trust, context.emit),
  ]);
  let shown: PublicKey | undefined;

  async function handshake(serverHostKey: ServerHostKeyAlgorithm[]): Promise<Transport> {
    throwIfAborted(signal);
    const socket = via ? await tunnel(via, route, signal) : openSocket(route);
    const client = new ssh2.Client();
    const ending = new AbortController();
    const ended = ending.signal;
    let ready = false;
    const end = (reason: unknown) => ending.abort(reason);
    const broke = (cause: Ssh2Error) => end(ready ? lost(subject, cause) : failure(route, cause));

    // A reset raises two errors, and one may come after the end, so this listener stays for good.
    client.on("error", (error: Ssh2Error) => {
      if (error.level === "agent")
        identities.notes.push(`The agent at ${route.agent ?? ""} failed: ${error.message}.`);
      else broke(error);
    });
    for (const event of ["end", "close"])
      socket.on(event, () => broke(new Error("the host closed the connection")));
    client.on("change password", () =>
      end(refused(route, "the password has expired. Change it on the host.")),
    );
    // Between the key exchange and the first call of the handler lies one request, which costs the server nothing.
    let keysExchanged = 0;
    let roundTrip: number | undefined;
    client.once("handshake", () => (keysExchanged = performance.now()));
    const login = loginHandler(route, identities, context.onPrompt, end);
    const loggedIn = new Promise<void>((resolve) => client.once("ready", resolve));

    client.connect({
      sock: socket,
      username: route.username,
      algorithms: { serverHostKey },
      readyTimeout: context.onPrompt ? PROMPTED_TIMEOUT : HANDSHAKE_TIMEOUT,
      keepaliveInterval: route.keepalive,
      keepaliveCountMax: Infinity,
      authHandler: (...args: Parameters<typeof login>) => {
        roundTrip ??= performance.now() - keysExchanged;
        login(...args);
      },
      // ssh2 takes any returned value but `false` for consent, a promise included. So this returns nothing.
      hostVerifier: (blob: Buffer, accept: (valid: boolean) => void): void => {
        const key = decodePublicKey(blob);
        // A later key exchange is answered at once, since ssh2 would send in the meantime with the wrong keys.
        if (ready) return accept(key.text === shown?.text);
        shown = key;
        policy
          .verify(key, socket instanceof Socket ? socket.remoteAddress : undefined)
          .then(() => accept(true))
          .catch(end);
      },
    });
    const stopFollowing = onAbort(via?.ended, () =>
      broke(new Error("the connection to its jump host ended")),
    );
    onAbort(ended, () => {
      stopFollowing();
      // A socket that is only ended waits for its peer, which may be gone.
      setImmediate(() => (via ? socket.destroy().emit("close") : socket.destroy()));
    });
    const stopListening = onAbort(signal, () => end(abortError(signal)));
    await abortable(loggedIn, ended)
      .catch(() => Promise.reject(ended.reason as Error))
      .finally(stopListening);

    ready = true;
    if (route.keepalive > 0) {
      const dead = (silence: number) => broke(new Error(`nothing arrived for ${formatDuration(silence)}`));
      onAbort(ended, watchSilence(socket, route.keepalive, dead));
    }
    return {
      client,
      hostKey: shown as PublicKey,
      sessions: createSessions(subject, route.maxSessions, ended, {
        closesEarly: serverSoftware(client).startsWith("dropbear"),
        watchLastChannel: () => watchLastChannel(client),
      }),
      roundTrip: roundTrip ?? 0,
      ended,
      close() {
        if (!ended.aborted) client.end();
        end(closed(subject));
      },
    };
  }

  // A fingerprint does not tell its key's type, so each type that the host has is asked for in turn.
  let mismatch: LongshoreError | undefined;
  for (let { algorithms } = policy; ; ) {
    try {
      return await handshake(algorithms);
    } catch (error) {
      if (mismatch && isLongshoreError(error, "SSH_UNSUPPORTED")) throw mismatch;
      // An agent with many keys can use up the server's MaxAuthTries before a key file has had its turn.
      const isCutOff = isLongshoreError(error, "SSH_AUTH_FAILED") && TOO_MANY_ATTEMPTS.test(error.message);
      if (isCutOff && identities.agent && identities.keys.length > 0 && route.privateKey === undefined) {
        identities.agent = undefined;
        identities.inAgent.clear();
        identities.notes.push("Before that, the agent's keys used up the attempts that the server allows.");
        continue;
      }
      if (!policy.anyType || !isLongshoreError(error, "SSH_HOST_KEY_CHANGED")) throw error;
      mismatch ??= error;
      algorithms = algorithms.filter((algorithm) => keyTypeOf(algorithm) !== shown?.type);
      if (algorithms.length === 0) throw mismatch;
    }
  }
}

function tunnel(via: Transport, { host, port, subject }: Route, signal: AbortSignal): Promise<Duplex> {
  const opening = new Promise<Duplex>((resolve, reject) => {
    via.client.forwardOut(
      "127.0.0.1",
      0,
      host,
      port,
      (cause: (Error & { reason?: unknown }) | undefined, channel) => {
        if (!cause) return resolve(signal.aborted ? channel.destroy() : channel);
        // Reason 1 is SSH_OPEN_ADMINISTRATIVELY_PROHIBITED (RFC 4254, 5.1).
        if (cause.reason !== 1)
          return reject(
            unreachable(subject, cause, `from its jump host: ${cause.message.replace(/^.*failure: /, "")}`),
          );
        const message = `The jump host will not forward to ${subject}. Allow it with AllowTcpForwarding and PermitOpen in its sshd_config.`;
        reject(new LongshoreError("SSH_SESSION_REFUSED", message, { subject, cause }));
      },
    );
  });
  return abortable(abortable(opening, via.ended), signal);
}

function failure(route: Route, cause: Ssh2Error): LongshoreError {
  const { subject } = route;
  if (cause instanceof LongshoreError) return cause;
  if (/no matching/i.test(cause.message)) {
    const message = `${subject} has no algorithm in common with this client (${cause.message}). Enable one that docs/ssh-provisioner.md lists in its sshd_config.`;
    return new LongshoreError("SSH_UNSUPPORTED", message, { subject, cause });
  }
  if (cause.level === "client-authentication" || TOO_MANY_ATTEMPTS.test(cause.message))
    return refused(route, `${cause.message}. Set privateKey to the key that the host accepts.`);
  return unreachable(subject, cause, messageOf(cause));
}

const unreachable = (subject: string, cause: Error, why: string) =>
  new LongshoreError("SSH_UNREACHABLE", `Cannot reach ${subject}: ${why}`, {
    subject,
    cause,
    retryable: true,
  });

export const lost = (subject: string, cause: Error): LongshoreError =>
  new LongshoreError(
    "SSH_CONNECTION_LOST",
    `Lost the connection to ${subject}: ${cause.message}. Operations in progress may or may not have finished, and are not retried. The next call reconnects.`,
    { subject, cause, retryable: true },
  );

export const closed = (subject: string): LongshoreError =>
  new LongshoreError(
    "SSH_CLOSED",
    `The connection to ${subject} was closed. Await every call before close().`,
    { subject },
  );
