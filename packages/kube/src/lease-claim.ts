import { isRecord } from "@longshore/core/internal";
import { isKnownDead, type ProcessIdentity, currentProcess } from "@longshore/lock";
import type { Cluster, LiveObject, Manifest, ObjectRef } from "./cluster.js";

const LEASE = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };
const TOKEN = "longshore.dev/token";
const PROCESS = "longshore.dev/process";

/** One attempt to hold a Lease. The token tells it from others under the same holder's name. */
export interface Claim {
  name: string;
  namespace: string;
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

const specOf = (lease: LiveObject | undefined) => (lease?.spec ?? {}) as LeaseSpec;

export const leaseRef = ({ name, namespace }: Claim): ObjectRef => ({ ...LEASE, name, namespace });

export const isOurs = (lease: LiveObject, claim: Claim) =>
  lease.metadata.annotations?.[TOKEN] === claim.token;

export function readHolder(lease: LiveObject): { holder: string; duration: number } {
  const { holderIdentity, leaseDurationSeconds = 0 } = specOf(lease);
  return { holder: holderIdentity ?? "nobody", duration: leaseDurationSeconds * 1000 };
}

/** The Lease to write in order to create, take over or renew. */
export function claimOn(claim: Claim, live?: LiveObject): Manifest {
  // MicroTime insists on six digits.
  const now = new Date().toISOString().replace("Z", "000Z");
  const before = specOf(live);
  const renewing = live !== undefined && isOurs(live, claim);
  return {
    ...LEASE,
    metadata: {
      ...live?.metadata,
      name: claim.name,
      namespace: claim.namespace,
      labels: claim.labels,
      // What others noted on the Lease was meant for the holder of that time.
      annotations: renewing
        ? live.metadata.annotations
        : { [TOKEN]: claim.token, [PROCESS]: JSON.stringify(currentProcess()) },
    },
    spec: {
      holderIdentity: claim.holder,
      leaseDurationSeconds: Math.ceil(claim.duration / 1000),
      acquireTime: renewing ? before.acquireTime : now,
      renewTime: now,
      leaseTransitions: (before.leaseTransitions ?? 0) + (live && !renewing ? 1 : 0),
    },
  };
}

/** Whether the Lease has no holder, a dead one, or one that has been silent for its whole duration. */
export async function isVacant(
  cluster: Cluster,
  lease: LiveObject,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  if (!specOf(lease).holderIdentity) return true;
  const mark = readMark(lease);
  if (mark && isKnownDead(mark)) return true;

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

function readMark(lease: LiveObject): ProcessIdentity | undefined {
  try {
    const mark: unknown = JSON.parse(lease.metadata.annotations?.[PROCESS] ?? "");
    return isRecord(mark) && Number.isInteger(mark.pid) ? (mark as unknown as ProcessIdentity) : undefined;
  } catch {
    return undefined;
  }
}
