import { createHash } from "node:crypto";
import { LongshoreError } from "@longshore/core";

/** Whether `value` is a digest that can be verified. Such a digest is also safe in a path and in a URL. */
export function isDigest(value: unknown): value is string {
  return (
    typeof value === "string" && /^(sha256:[a-f\d]{64}|sha384:[a-f\d]{96}|sha512:[a-f\d]{128})$/.test(value)
  );
}

export function checkDigest(digest: string): string {
  const subject = JSON.stringify(digest.slice(0, 140));
  if (isDigest(digest)) return digest;
  const message = `${subject} is not a digest that can be verified. Use sha256, sha384 or sha512, in lower-case hex.`;
  throw new LongshoreError("REGISTRY_UNSUPPORTED", message, { subject });
}

/** Where a blob lies in a layout, a tar or the cache. This is the only way from a digest to a path. */
export function blobPath(digest: string): string {
  return `blobs/${checkDigest(digest).replace(":", "/")}`;
}

export interface Digester {
  update(bytes: Uint8Array): void;
  digest(): string;
}

/** Computes a digest by the algorithm of `like`. */
export function createDigester(like = "sha256:"): Digester {
  const algorithm = like.slice(0, like.indexOf(":"));
  const hash = createHash(algorithm);
  return { update: (bytes) => void hash.update(bytes), digest: () => `${algorithm}:${hash.digest("hex")}` };
}

export function digestOf(bytes: Uint8Array, like?: string): string {
  const digester = createDigester(like);
  digester.update(bytes);
  return digester.digest();
}

/** The first digits, by which Docker shows a layer. */
export function shortDigest(digest: string): string {
  return digest.slice(digest.indexOf(":") + 1).slice(0, 12);
}

/** The error for content that is not what its digest or size says. */
export function contentMismatch(subject: string, problem: string): LongshoreError {
  const message = `${subject} is corrupt: ${problem}. Nothing of it was kept. Check its storage and any proxy, or push it again.`;
  return new LongshoreError("REGISTRY_DIGEST_MISMATCH", message, { subject, retryable: true });
}
