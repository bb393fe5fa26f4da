import {
  holdsPlaceholder,
  is,
  isLongshoreError,
  type MaybeSecret,
  type ResourceContext,
  secret,
} from "@longshore/core";
import type { Sudo } from "../commands/options.js";
import { firstSeen, hostKeyChanged, trustName } from "../connection/host-key.js";
import { looksLikePath, parsePublicKey } from "../connection/keys.js";
import {
  asConnection,
  type SshConnection,
  type SshPoolOptions,
  splitDestination,
} from "../connection/options.js";
import { type HostContext, createConnectionPool } from "../connection/pool.js";
import { resolveRoute, type Route } from "../connection/route.js";
import type { HostInput, HostOutput } from "./types.js";

/** A host that a resource is logged in to. */
export interface ResourceHost extends HostContext, HostOutput {
  /** The fingerprint of its key, which is the same under all of its names. */
  hostKey: string;
}

/** The plugin's connections, which its resources share until it is closed. */
export interface Hosts {
  /** `stored` has the keys that `accept-new` trusted in earlier runs. */
  connect(
    connection: SshConnection,
    stored: HostOutput | undefined,
    context: ResourceContext,
  ): Promise<ResourceHost>;
  /**
   * Connects for a stored input, with the credentials that the program now declares for that login, since the stored
   * ones may be revoked. Resolves to undefined if the host is unreachable and `unreachableIsDeleted` is set.
   */
  reconnect(
    input: HostInput & { connection: SshConnection },
    stored: HostOutput | undefined,
    context: ResourceContext,
  ): Promise<ResourceHost | undefined>;
  /** Like `reconnect`, but a preview resolves to the reason if the host is not known or not up yet. */
  tryReconnect(...args: Parameters<Hosts["reconnect"]>): Promise<ResourceHost | string | undefined>;
  /** Like `connect`, but a preview resolves to the reason if the host is not known or not up yet. */
  tryConnect(
    input: HostInput & { connection: SshConnection },
    stored: HostOutput | undefined,
    context: ResourceContext,
  ): Promise<ResourceHost | string>;
  /**
   * Records a declared connection without connecting, and makes `accept-new` expect the stored keys. Rejects if a
   * new resource, which had no stored key to check, has already trusted a different one.
   */
  declare(connection: SshConnection, stored?: HostOutput): Promise<void>;
  close(): void;
}

export function createHosts(options: SshPoolOptions): Hosts {
  const trusted = new Map<string, string>();
  const declared = new Map<string, SshConnection>();
  /** For previews: why a login has failed, so that each of its resources does not wait for the same timeout. */
  const notUp = new Map<string, string>();
  const listeners = new Set<ResourceContext>();
  const onEvent: SshPoolOptions["onEvent"] = (event) => {
    options.onEvent?.(event);
    [...listeners].find((context) => !context.signal.aborted)?.emit(event);
  };
  const pool = createConnectionPool({ ...options, onEvent }, { trust: { keys: trusted, persist: false } });

  /** The keys that `accept-new` trusts along a route, once those that were stored are among them. */
  function trustedKeys(route: Route, prior: HostOutput | undefined): Record<string, string> {
    const hostKeys: Record<string, string> = {};
    for (let hop: Route | undefined = route; hop; hop = hop.via) {
      const name = trustName(hop);
      const before = prior?.hostKeys[name];
      const now = trusted.get(name) ?? before;
      if (hop.hostKey !== "accept-new" || now === undefined) continue;
      if (before !== undefined && before !== now)
        throw hostKeyChanged(hop.subject, parsePublicKey(now)?.fingerprint ?? now, firstSeen(before));
      trusted.set(name, now);
      hostKeys[name] = now;
    }
    return hostKeys;
  }

  const connect: Hosts["connect"] = async (target, stored, context) => {
    listeners.add(context);
    try {
      const route = await resolveRoute(context.preview ? { ...target, timeout: 0 } : target, context.signal);
      trustedKeys(route, stored);
      const { connection } = pool.acquire(route);
      const { hostKey } = await connection.connected(context.signal);
      return {
        ...pool.hostContext(connection, options.onEvent, context.emit),
        hostKey: hostKey.fingerprint,
        hostKeys: trustedKeys(route, stored),
      };
    } finally {
      listeners.delete(context);
    }
  };

  const hosts: Hosts = {
    connect,
    tryReconnect(input, stored, context) {
      if (!context.preview) return hosts.reconnect(input, stored, context);
      const connection = declared.get(sshUrl(input.connection)) ?? input.connection;
      return hosts.tryConnect({ ...input, connection }, stored, context);
    },
    async tryConnect({ connection, ...input }, stored, context) {
      const place = [connection, "dest" in input && input.dest, "sudo" in input && input.sudo];
      if (holdsPlaceholder(place)) return "Its host or destination is known only after apply.";
      const login = sshUrl(connection);
      try {
        return (context.preview && notUp.get(login)) || (await connect(connection, stored, context));
      } catch (error) {
        if (!context.preview || !isLongshoreError(error) || !error.retryable) throw error;
        notUp.set(login, error.message);
        return error.message;
      }
    },
    async reconnect({ connection, unreachableIsDeleted }, stored, context) {
      try {
        return await connect(declared.get(sshUrl(connection)) ?? connection, stored, context);
      } catch (error) {
        if (!unreachableIsDeleted || !isLongshoreError(error, "SSH_UNREACHABLE")) throw error;
        const message = `Counting ${context.id} as deleted. ${error.message}`;
        context.emit({
          type: "ssh.warning",
          level: "warning",
          subject: error.subject ?? context.id,
          message,
        });
        return undefined;
      }
    },
    async declare(connection, stored) {
      declared.set(sshUrl(connection), connection);
      if (!stored || Object.keys(stored.hostKeys).length === 0) return;
      // A preview need not connect, so an error such as a missing agent is left for `connect` to report.
      const route = await resolveRoute(connection).catch(() => undefined);
      if (route) trustedKeys(route, stored);
    },
    close() {
      pool.close();
      trusted.clear();
      declared.clear();
      notUp.clear();
    },
  };
  return hosts;
}

function address(connection: SshConnection) {
  const { host, port = 22, username } = splitDestination(connection);
  return { host: host.toLowerCase(), port, username };
}

/** Names a path under a login. The jump hosts are part of it, since one private address can be many hosts. */
export function sshUrl(connection: SshConnection, path = ""): string {
  const authority = (hop: SshConnection | string) => {
    const { host, port, username } = address(asConnection(hop));
    return `${username === undefined ? "" : `${username}@`}${host.includes(":") ? `[${host}]` : host}:${port}`;
  };
  const jumps = [connection.jump ?? []].flat().map(authority).join();
  const escaped = path.replace(/[%?#]/g, encodeURIComponent);
  return `ssh://${authority(connection)}${escaped}${jumps && `?jump=${jumps}`}`;
}

/** The parts of a connection that make it another host, where they differ. Credentials and routes do not. */
export function movedPaths(before: SshConnection, after: SshConnection): string[] {
  const [was, now] = [address(before), address(after)];
  return (["host", "port", "username"] as const)
    .filter((key) => was[key] !== now[key])
    .map((key) => `connection.${key}`);
}

/** Throws `INVALID_INPUT`, but not for a property that contains a preview's placeholder, whose real value may be fine. */
export function checkInput(kind: string, input: unknown, validator: is.Validator): void {
  const isUnknown = (path: string) =>
    holdsPlaceholder(Reflect.get(Object(input), /^\w*/.exec(path)?.[0] ?? ""));
  is.throwIfInvalid(
    kind,
    validator(input, "").filter(({ path }) => !isUnknown(path)),
  );
}

const sealed = (value: MaybeSecret | undefined) => (value === undefined ? undefined : secret(value));

/** A connection whose credentials are secrets, which state encrypts and no diff shows. */
export function sealConnection(given: SshConnection | string): SshConnection {
  const connection = asConnection(given);
  const { password, privateKey, passphrase, jump } = connection;
  return {
    ...connection,
    password: sealed(password),
    privateKey: typeof privateKey === "string" && looksLikePath(privateKey) ? privateKey : sealed(privateKey),
    passphrase: sealed(passphrase),
    jump: jump === undefined ? undefined : [jump].flat().map(sealConnection),
  };
}

export const sealSudo = (sudo: Sudo | undefined): Sudo | undefined =>
  typeof sudo === "object" ? { ...sudo, password: sealed(sudo.password) } : sudo;
