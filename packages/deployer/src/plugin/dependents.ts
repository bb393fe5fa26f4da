// Deleting a Namespace or a CRD deletes every object in it or of its kind, which may be another resource's.
import type { ResourceContext, Sibling } from "@longshore/core";
import { type Cluster, describeObject, keyOf, kindKey, type ObjectRef } from "@longshore/kube";
import { createDeployer } from "../deployer.js";
import type { StackRules } from "../objects/context.js";
import { definedKind, isCrd } from "../objects/kinds.js";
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
  { id, input, output, checkpoint }: Sibling,
  self: ReleaseName | undefined,
  signal: AbortSignal,
): Promise<Dependent[]> {
  const location = output ?? checkpoint;
  const { name = id.replaceAll("/", "-"), namespace = cluster.namespace } = (location ??
    input) as Partial<ReleaseName>;
  if (name === self?.name && namespace === self.namespace) return [];
  // Without a location it is yet to be installed.
  const status = location
    ? await createDeployer({ cluster }).status({ name, namespace }, { signal })
    : undefined;
  return [
    ...(status?.objects ?? []).map((ref) => dependent(id, ref)),
    { id, subject: `release ${namespace}/${name}`, namespace },
  ];
}
