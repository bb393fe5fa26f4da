import { LongshoreError, messageOf } from "@longshore/core";
import type { ServerHostKeyAlgorithm } from "ssh2";
import { type KnownKey, parsePin, type PublicKey } from "./keys.js";
import { addKnownHost, findKnownHosts, readRevokedKeys } from "./known-hosts.js";
import type { Emit } from "./options.js";
import type { Route } from "./route.js";

/** The keys that `accept-new` has trusted. */
export interface Trust {
  /** Public keys, by {@link trustName}. */
  keys: Map<string, string>;
  /** Whether they are also added to known_hosts. */
  persist: boolean;
}

/** What one host must prove. */
export interface HostKeyPolicy {
  /** Those of the known keys come first, since a server shows only one of its keys. */
  algorithms: ServerHostKeyAlgorithm[];
  /** Whether a key of a type that was not shown could still match. */
  anyType: boolean;
  /** Throws unless the key is to be trusted. `address` is the host's, and is unknown behind a proxy or a jump host. */
  verify(key: PublicKey, address: string | undefined): Promise<void>;
}

// ssh-rsa, which signs with SHA-1, is left out as OpenSSH leaves it out.
const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
];

export const keyTypeOf = (algorithm: string): string =>
  algorithm.startsWith("rsa-") ? "ssh-rsa" : algorithm;

const isLoopback = (address = "") => address.startsWith("127.") || address === "::1";

/** One private address can be many hosts, each behind its own jump host. */
export const trustName = ({ keyName, via }: Route): string =>
  via ? `${keyName} via ${trustName(via)}` : keyName;

export async function hostKeyPolicy(route: Route, trust: Trust, emit: Emit): Promise<HostKeyPolicy> {
  const { hostKey, keyName, subject } = route;
  if (hostKey === "any") return { algorithms: ALGORITHMS, anyType: false, verify: () => Promise.resolve() };

  const files = [...route.knownHosts, ...route.systemKnownHosts];
  const named = await findKnownHosts(files, keyName);
  const listed = named.filter(({ marker }) => marker === undefined);
  // As in OpenSSH, an entry without the port can vouch for a key, but another key there is no mismatch.
  const portless =
    listed.length === 0 && route.fallbackKeyName !== undefined && !Array.isArray(hostKey)
      ? await findKnownHosts(files, route.fallbackKeyName)
      : [];
  const fallback = portless.filter(({ marker }) => marker === undefined).map(({ key }) => key);
  const revokedThere = portless.filter(({ marker }) => marker === "@revoked");
  const lines = [...named, ...revokedThere, ...(await readRevokedKeys(route.revokedKeys))];
  const pinned = Array.isArray(hostKey);
  const expected = (): { keys: KnownKey[]; source: string; remedy: string } => {
    const [first] = listed;
    const remembered = trust.keys.get(trustName(route));
    if (pinned)
      return {
        keys: hostKey.flatMap((pin) => parsePin(pin) ?? []),
        source: "hostKey",
        remedy: "update hostKey",
      };
    if (!first && remembered && hostKey === "accept-new") return firstSeen(remembered);
    return {
      keys: listed.map(({ key }) => key),
      source: first ? `${first.file}:${first.line}` : "",
      remedy: `run: ssh-keygen -R '${keyName}' -f '${first?.file ?? ""}'`,
    };
  };

  async function verify(key: PublicKey, address: string | undefined): Promise<void> {
    const { fingerprint } = key;
    const details = { actual: fingerprint };
    const revoked = lines.find((line) => line.marker === "@revoked" && line.key.fingerprint === fingerprint);
    if (revoked) {
      const message = `The host key of ${subject}, ${fingerprint}, is revoked in ${revoked.file}:${revoked.line}. Give the host a new key.`;
      throw new LongshoreError("SSH_HOST_KEY_REVOKED", message, { subject, details });
    }
    const known = expected();
    if (known.keys.some((other) => other.fingerprint === fingerprint)) return;
    if (known.keys.length > 0) throw hostKeyChanged(subject, fingerprint, known);
    if (fallback.some((other) => other.fingerprint === fingerprint)) return;

    if (lines.some(({ marker }) => marker === "@cert-authority")) {
      const message = `known_hosts vouches for ${subject} only through a certificate authority, and host certificates are not supported. Check its key, and pass hostKey: "${fingerprint}".`;
      throw new LongshoreError("SSH_UNSUPPORTED", message, { subject, details });
    }
    // OpenSSH skips known_hosts altogether for such a host. Here what is recorded about it still counts.
    const isExempt = route.trustsLoopback && isLoopback(address);
    if (hostKey === "known") {
      if (isExempt) return;
      const message = `${subject} is not a known host. Its ${key.type} key is ${fingerprint}. If that is right, pass hostKey: "${fingerprint}" or add the key to ${route.knownHosts[0] ?? "known_hosts"}. To trust a host on first use, pass hostKey: "accept-new".`;
      throw new LongshoreError("SSH_HOST_KEY_UNKNOWN", message, { subject, details });
    }
    if (trust.persist && !isExempt) await record(key);
    trust.keys.set(trustName(route), key.text);
    emit({
      type: "ssh.trusted",
      subject,
      fingerprint,
      message: `Trusting the new host ${keyName}, whose key is ${fingerprint}`,
    });
  }

  /** As in OpenSSH, a file that cannot be written does not stop the connection. */
  async function record(key: PublicKey): Promise<void> {
    const [file] = route.knownHosts;
    if (file === undefined) return;
    await addKnownHost(file, keyName, key, route.hashKnownHosts).catch((error: unknown) => {
      const message = `Cannot add the key of ${keyName} to ${file}: ${messageOf(error)}. The next run will trust any key again. Set knownHosts to a file that can be written, or pass hostKey: "${key.fingerprint}".`;
      emit({ type: "ssh.warning", level: "warning", subject, message });
    });
  }

  const { keys } = expected();
  const types = (keys.length > 0 ? keys : fallback).map(({ type }) => type);
  const rank = (algorithm: string) => (types.includes(keyTypeOf(algorithm)) ? 0 : 1);
  return {
    algorithms: ALGORITHMS.toSorted((a, b) => rank(a) - rank(b)),
    anyType: types.includes(undefined),
    verify,
  };
}

/** What is expected of a host whose key `accept-new` has remembered. */
export const firstSeen = (key: string) => ({
  keys: [parsePin(key) ?? { fingerprint: key }],
  source: "the first connection",
  remedy: "pass its new fingerprint as hostKey",
});

export function hostKeyChanged(
  subject: string,
  actual: string,
  { keys, source, remedy }: { keys: KnownKey[]; source: string; remedy: string },
): LongshoreError {
  const expected = keys.map(({ fingerprint }) => fingerprint);
  return new LongshoreError(
    "SSH_HOST_KEY_CHANGED",
    `The host key of ${subject} is ${actual}, but ${source} has ${expected.join(" and ")}. Someone may be posing as the host. If you know that its key was changed, ${remedy}.`,
    { subject, details: { expected, actual } },
  );
}
