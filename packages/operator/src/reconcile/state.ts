import { isLongshoreError, LongshoreError, type Plugin } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { type Cipher, createStack, keyCipher, type Stack } from "@longshore/engine";
import { type Cluster, type Lease, namespacedName, secretState } from "@longshore/kube";
import type { ObjectKey } from "../config/kind.js";
import type { Environment } from "../config/options.js";

/** Where an operator keeps its stacks. */
export interface StateConfig {
  /** The operator's name. */
  name: string;
  namespace: string;
  cipher: Cipher;
}

/**
 * An object's stack. It goes by name and not by UID, so that an object restored from a backup finds its state.
 * The state has no owner reference, so that garbage collection cannot delete it before the destroy has run.
 */
export function openStack(
  { cluster, clock }: Environment,
  { name, namespace, cipher }: StateConfig,
  key: ObjectKey,
  run?: { plugins: readonly Plugin[]; lease: Lease; holder: string; keepPluginsOpen: boolean },
): Stack {
  const { lease, plugins = [], ...options } = run ?? {};
  const state = secretState({ cluster, namespace, labels: { "longshore.dev/operator": name }, lease, clock });
  return createStack({ name: `${name}/${namespacedName(key)}`, plugins, state, cipher, clock, ...options });
}

/** A cipher whose key is in a Secret of its own. The key is made when the first secret is stored. */
export function secretKeyCipher(cluster: Cluster, metadata: { name: string; namespace: string }): Cipher {
  const kind = { apiVersion: "v1", kind: "Secret" };
  const subject = `Secret ${metadata.namespace}/${metadata.name}`;
  let cipher: Cipher | undefined;

  async function create(): Promise<void> {
    const key = Buffer.from(crypto.getRandomValues(new Uint8Array(32))).toString("base64url");
    try {
      await cluster.create({
        ...kind,
        metadata,
        type: "longshore.dev/key",
        immutable: true,
        stringData: { key },
      });
    } catch (error) {
      if (!isLongshoreError(error, "KUBE_ALREADY_EXISTS")) throw error;
    }
  }

  async function load(): Promise<Cipher> {
    const data = (await cluster.get({ ...kind, ...metadata }))?.data;
    if (isRecord(data) && typeof data.key === "string")
      return (cipher ??= keyCipher(Buffer.from(data.key, "base64")));
    const message = `The key to the operator's stored secrets is not in ${subject}. The state is untouched: restore that Secret, or give the cipher that wrote it.`;
    throw new LongshoreError("STATE_WRONG_KEY", message, { subject });
  }

  return {
    async encrypt(plaintext, context) {
      if (!cipher) await create();
      return (cipher ?? (await load())).encrypt(plaintext, context);
    },
    decrypt: async (ciphertext, context) => (cipher ?? (await load())).decrypt(ciphertext, context),
  };
}
