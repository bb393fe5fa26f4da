// What a Lease object says of its holder.
import { isRecord } from "@longshore/core/internal";
import { currentProcess, isKnownDead, type ProcessIdentity } from "@longshore/lock";
import type { Cluster, LiveObject, Manifest, ObjectRef } from "../cluster.js";

const LEASE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
const TOKEN = "longshore.dev/token";
const PROCESS = "longshore.dev/process";

/** One attempt to hold a Lease. The token tells it from others under the same holder's name. */
export interface Candidate {
  ref: ObjectRef;
  holder: string;
  labels: Record<string, string> | undefined;
  duration: number;
  token: string;
}

interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}

// A token with our prefix that is no longer active is on a Lease that we failed to delete. The process id could
// not prove that, since worker threads and other copies of this package share it.
let tokenPrefix: string | undefined;
const activeTokens = new Set<string>();

export function createCandidate(
  options: { name: string; namespace: string } & Omit<Candidate, "ref" | "token">,
): Candidate {
  const { name, namespace, ...rest } = options;
  const token = `${(tokenPrefix ??= crypto.randomUUID())}.${crypto.randomUUID()}`;
  activeTokens.add(token);
  return { ...rest, ref: { ...LEASE, name, namespace }, token };
}

/** Records that the candidate does no more work, so this process may take over a Lease that it left behind. */
export const retire = ({ token }: Candidate): void => void activeTokens.delete(token);

const specOf = (lease: Manifest | undefined) => (lease?.spec ?? {}) as LeaseSpec;

export const isOurs = (lease: LiveObject, { token }: Candidate) =>
  lease.metadata.annotations?.[TOKEN] === token;

export function readHolder(lease: Manifest): { holder: string; duration: number; renewTime?: string } {
  const { holderIdentity, leaseDurationSeconds = 0, renewTime } = specOf(lease);
  return { holder: holderIdentity ?? "nobody", duration: leaseDurationSeconds * 1000, renewTime };
}

/** The Lease to write in order to create, take over or renew. */
export function leaseFor(candidate: Candidate, live?: LiveObject): Manifest {
  // MicroTime requires six digits.
  const now = new Date().toISOString().replace("Z", "000Z");
  const before = specOf(live);
  const renewing = live !== undefined && isOurs(live, candidate);
  return {
    ...LEASE,
    metadata: {
      ...live?.metadata,
      name: candidate.ref.name,
      namespace: candidate.ref.namespace,
      labels: candidate.labels,
      // Annotations from others, such as a request to abort, were meant for the previous holder.
      annotations: renewing
        ? live.metadata.annotations
        : { [TOKEN]: candidate.token, [PROCESS]: JSON.stringify(currentProcess()) },
    },
    spec: {
      holderIdentity: candidate.holder,
      leaseDurationSeconds: Math.ceil(candidate.duration / 1000),
      acquireTime: renewing ? before.acquireTime : now,
      renewTime: now,
      leaseTransitions: (before.leaseTransitions ?? 0) + (live && !renewing ? 1 : 0),
    },
  };
}

/** Whether the Lease has no holder, one that is dead or retired, or has expired. */
export async function isVacant(
  cluster: Cluster,
  lease: LiveObject,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  if (!specOf(lease).holderIdentity) return true;
  const token = lease.metadata.annotations?.[TOKEN] ?? "";
  if (tokenPrefix && token.startsWith(tokenPrefix) && !activeTokens.has(token)) return true;
  const holder = readProcess(lease);
  if (holder && isKnownDead(holder)) return true;

  // Both times are the server's, so the clocks of the holder and of this machine do not matter.
  // They are cut to whole seconds, which the strict comparison allows for.
  const probe = {
    ...LEASE,
    metadata: { generateName: "longshore-time-", namespace: lease.metadata.namespace },
  };
  const now = (await cluster.create(probe, { dryRun: true, signal })).metadata.creationTimestamp;
  return Number(new Date(now ?? Date.now())) > renewedAt(lease) + readHolder(lease).duration;
}

function renewedAt(lease: LiveObject): number {
  const renewer = lease.metadata.managedFields?.find((entry) =>
    JSON.stringify(entry).includes('"f:renewTime"'),
  );
  const stamped = renewer && "time" in renewer ? String(renewer.time) : specOf(lease).renewTime;
  return Date.parse(stamped ?? "") || 0;
}

function readProcess(lease: LiveObject): ProcessIdentity | undefined {
  try {
    const holder: unknown = JSON.parse(lease.metadata.annotations?.[PROCESS] ?? "");
    return isRecord(holder) && Number.isInteger(holder.pid)
      ? (holder as unknown as ProcessIdentity)
      : undefined;
  } catch {
    return undefined;
  }
}
