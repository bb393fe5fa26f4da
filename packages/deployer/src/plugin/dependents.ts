// Deleting a Namespace or a CRD deletes every object in it or of its kind, which may be another resource's.
import type { ResourceContext, Sibling } from "@longshore/core";
import { type Cluster, describeObject, keyOf, kindKey, type ObjectRef, refOf } from "@longshore/kube";
import { diffDeletion } from "../actions/delete.js";
import { createConfig } from "../actions/options.js";
import { createDeployer } from "../deployer.js";
import {
  hookOf,
  isKeptByHelm,
  ownerOf,
  RESOURCE_KEY,
  recordOf,
  releaseOwner,
  resourceOwner,
} from "../helm/ownership.js";
import type { StackRules } from "../objects/context.js";
import { definedKind, isCrd } from "../objects/kinds.js";
import { hasFallback } from "../spec/settings.js";
import type { ReleaseSettings } from "../spec/spec.js";
import { forecastOf } from "./forecast.js";

interface ReleaseName {
  name: string;
  namespace: string;
}

/** Something that another resource has in the cluster. */
interface Dependent {
  /** The resource's id. */
  id: string;
  subject: string;
  namespace: string | undefined;
  /** The {@link keyOf} and the {@link kindKey} of an object. */
  key?: string;
  kind?: string;
}

/** Checks a Namespace or a CRD against the resources that stay. They are read once, when first needed. `self` is the caller's release. */
export function dependentsLookup(
  plugin: { connect(): Promise<Cluster> },
  context: ResourceContext,
  self?: ReleaseName,
): StackRules["whyNeeded"] {
  let dependents: Promise<Dependent[]> | undefined;

  async function readAll(signal: AbortSignal): Promise<Dependent[]> {
    const cluster = await plugin.connect();
    const staying = (context.siblings?.() ?? []).filter(({ leaving, found }) => !leaving || found);
    const all = staying.map(async (sibling) => {
      if (sibling.kind === "release") return ofRelease(cluster, sibling, self, signal);
      return sibling.kind === "object" ? ofObject(sibling) : [];
    });
    const stored = (await Promise.all(all)).flat();
    // In a preview, state and the release records lack what the earlier changes would do.
    const outcomes = forecastOf(context)?.outcomes;
    return [
      ...stored.filter(({ key }) => key === undefined || !outcomes?.has(key)),
      ...[...(outcomes?.values() ?? [])].flatMap(({ id, ref, object }) => (object ? dependent(id, ref) : [])),
    ];
  }

  return async (live, signal) => {
    const found = (await (dependents ??= readAll(signal))).find(({ kind, namespace }) =>
      isCrd(live) ? kind === definedKind(live) : namespace === live.metadata.name,
    );
    return found && `${found.subject} of the resource "${found.id}" would be deleted with it`;
  };
}

/** Tells the objects that the run deletes with its other resources. Each release is read once, when first needed. */
export function leavingLookup(
  plugin: { connect(): Promise<Cluster> },
  context: ResourceContext,
): StackRules["deletes"] {
  const planned = new Map<string, Promise<Set<string> | undefined>>();

  /** The keys of the objects that go with a release. Undefined if it stays, since it is no longer the resource's. */
  async function plan({ name, namespace, owner }: ReleaseName & { owner: string }, signal: AbortSignal) {
    const cluster = await plugin.connect();
    const status = await createDeployer({ cluster }).status({ name, namespace }, { signal });
    if (status && status.labels[RESOURCE_KEY] !== owner) return undefined;
    const { changes } = await diffDeletion(createConfig({ cluster }), { name, namespace }, { signal });
    return new Set(changes.filter(({ action }) => action === "deleted").map(keyOf));
  }

  return async (live, signal) => {
    const key = keyOf(refOf(live));
    const record = recordOf(live);
    const ownerId = record ?? ownerOf(live)?.id ?? hookOf(live)?.id;
    // An unmanaged object is listed with both its CRD and its Namespace, since either may be deleted first.
    if (ownerId === undefined) return false;
    // A preview has taken the resources whose deletion came earlier out of its state.
    if (forecastOf(context)?.removed.has(record ?? key)) return true;
    for (const { kind, input, output, checkpoint, leaving, found } of context.siblings?.() ?? []) {
      const location = (output ?? checkpoint) as
        | (ReleaseName & { owner: string; ref?: ObjectRef })
        | undefined;
      if (!leaving || found || !location) continue;
      if (kind === "object" && location.ref && keyOf(location.ref) === key) {
        const isKept = (input as { policy?: string }).policy === "keep" || isKeptByHelm(live);
        return !isKept && ownerId === resourceOwner(location.owner).id;
      }
      const { id } = releaseOwner(location, false);
      if (kind !== "release" || id !== ownerId) continue;
      if (!planned.has(id)) planned.set(id, plan(location, signal));
      const keys = await planned.get(id);
      return keys !== undefined && (record !== undefined || keys.has(key));
    }
    return false;
  };
}

const dependent = (id: string, ref: ObjectRef): Dependent => ({
  id,
  subject: describeObject(ref),
  namespace: ref.namespace,
  key: keyOf(ref),
  kind: kindKey(ref),
});

function ofObject({ id, output, checkpoint, leaving }: Sibling): Dependent[] {
  const { ref, uid } = (output ?? checkpoint ?? {}) as { ref?: ObjectRef; uid?: string };
  // Without a UID, its policy left the object to another owner.
  return ref && !(leaving && uid === undefined) ? [dependent(id, ref)] : [];
}

async function ofRelease(
  cluster: Cluster,
  { id, input, output, checkpoint, leaving }: Sibling,
  self: ReleaseName | undefined,
  signal: AbortSignal,
): Promise<Dependent[]> {
  const location = output ?? checkpoint;
  const { name = id.replaceAll("/", "-"), namespace = cluster.namespace } = (location ??
    input) as Partial<ReleaseName>;
  if (name === self?.name && namespace === self.namespace) return [];
  const deployer = createDeployer({ cluster });
  // Without a location it is yet to be installed.
  const status = location ? await deployer.status({ name, namespace }, { signal }) : undefined;
  // It inherits what it declares as a fallback, if that object's owner leaves.
  const inherits = Boolean(status?.revision) && !leaving && hasFallback(input as ReleaseSettings);
  const changes = inherits ? (await deployer.diff({ name, namespace }, { signal })).changes : [];
  return [
    ...[...(status?.objects ?? []), ...changes.filter(({ action }) => action === "skipped")].map((ref) =>
      dependent(id, ref),
    ),
    { id, subject: `release ${namespace}/${name}`, namespace },
  ];
}
