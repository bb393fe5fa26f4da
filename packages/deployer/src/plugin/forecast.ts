// A preview writes nothing, so the cluster lacks what its earlier changes would do. The forecast records that, and
// lays it over the cluster for the changes that follow.
import { holdsPlaceholder, isLongshoreError, type ResourceContext } from "@longshore/core";
import {
  type ApiResource,
  type Cluster,
  describeObject,
  type KindRef,
  keyOf,
  kindKey,
  type LiveObject,
  type Manifest,
  type ObjectRef,
  type ObjectSelector,
  type RequestOptions,
  refOf,
} from "@longshore/kube";
import { withCrds } from "../charts/cluster-reads.js";
import { ownerOf } from "../helm/ownership.js";
import type { SourcedObject } from "../manifests/index.js";
import type { EarlierChanges } from "../objects/context.js";
import { type Decision, decide } from "../objects/decide.js";
import { rounded } from "../objects/exact-integers.js";
import { definedKind, isCrd } from "../objects/kinds.js";
import type { Owner } from "../objects/target.js";

/** What a change would leave of one object. */
export interface Outcome {
  /** The id of the resource that makes the change. */
  id: string;
  ref: ObjectRef;
  /** As far as a dry run tells. Undefined if it would be deleted. */
  object: Manifest | undefined;
  isNew?: boolean;
}

/** What the changes of one preview would have done so far. */
interface Ledger {
  /** By {@link keyOf}. */
  readonly outcomes: Map<string, Outcome>;
  /** The owners whose change could not be tried, and so may write or prune any of their objects. */
  readonly untried: Set<string>;
  /** The keys of the objects, and the ids of the releases, that go with deleted resources. */
  readonly removed: Set<string>;
  /** One of the untried may also take over the objects of others. */
  mayTakeOver: boolean;
  hasChanges: boolean;
}

const ledgers = new WeakMap<object, Ledger>();
const forecasts = new WeakMap<ResourceContext, Forecast>();

/** The forecast for one call of a resource. Undefined unless it is part of a preview. */
export function forecastOf(context: ResourceContext): Forecast | undefined {
  const { preview, runKey, id } = context;
  if (!preview || !runKey) return undefined;
  const ledger = ledgers.get(runKey) ?? {
    outcomes: new Map(),
    untried: new Set(),
    removed: new Set(),
    mayTakeOver: false,
    hasChanges: false,
  };
  ledgers.set(runKey, ledger);
  const forecast = forecasts.get(context) ?? new Forecast(ledger, id);
  forecasts.set(context, forecast);
  return forecast;
}

/** One call's view of the earlier changes. Its own dry runs reach later calls only through {@link commit}. */
export class Forecast implements EarlierChanges {
  /** Why what the call has worked out may differ in `up`. */
  readonly doubts = new Set<string>();
  /** A chart has looked up something that does not exist. */
  lookupMissed = false;
  readonly #ledger: Ledger;
  readonly #id: string;
  readonly #staged = new Map<string, { decision: Decision; owner: Owner; object: Manifest }>();

  constructor(ledger: Ledger, id: string) {
    this.#ledger = ledger;
    this.#id = id;
  }

  /** Whether there is any earlier change, which may bring what this one needs. */
  get hasChanges(): boolean {
    return this.#ledger.hasChanges;
  }

  /** Whether an earlier change that could not be tried may take over any object. */
  get mayTakeOver(): boolean {
    return this.#ledger.mayTakeOver;
  }

  get outcomes(): ReadonlyMap<string, Outcome> {
    return this.#ledger.outcomes;
  }

  get removed(): ReadonlySet<string> {
    return this.#ledger.removed;
  }

  isUntried(ownerId: string | undefined): boolean {
    return ownerId !== undefined && this.#ledger.untried.has(ownerId);
  }

  affects(ref: ObjectRef): boolean {
    return this.outcomes.has(keyOf(ref));
  }

  defines(kind: KindRef): boolean {
    return this.#crds().some(({ object }) => definedKind(object) === kindKey(kind));
  }

  noteDryRun(decision: Decision, owner: Owner, result: Manifest | undefined): void {
    const { key, ref, shared } = decision.target;
    if (!result || holdsPlaceholder(ref)) this.#staged.delete(key);
    else this.#staged.set(key, { decision, owner, object: shared ? result : ownedBy(owner, result) });
  }

  /** Adds the call's change to the forecast. Throws `RELEASE_NOT_OWNER` if a parallel change creates the same object. */
  commit(): void {
    const { outcomes } = this.#ledger;
    for (const [key, { decision, owner, object }] of this.#staged) {
      const { target, step } = decision;
      const rival = outcomes.get(key)?.object as LiveObject | undefined;
      const isContested = step === "create" && rival !== undefined && ownerOf(rival) !== undefined;
      if (isContested && decide(target, rival, undefined, owner).step === "skip") continue;
      outcomes.set(key, { id: this.#id, ref: target.ref, object, isNew: step === "create" });
    }
    this.#staged.clear();
    this.#ledger.hasChanges = true;
  }

  noteDeleted(refs: readonly ObjectRef[]): void {
    for (const ref of refs)
      this.#ledger.outcomes.set(keyOf(ref), { id: this.#id, ref: refOf(ref), object: undefined });
  }

  /** Notes that the namespace of a first install is created, unless it exists or the release declares it. */
  async noteNamespace(cluster: Cluster, name: string, signal: AbortSignal): Promise<void> {
    const ref = { apiVersion: "v1", kind: "Namespace", name };
    const isAbsent = await cluster.get(ref, { signal }).then(
      (live) => !live,
      (error: unknown) => {
        if (!isLongshoreError(error, "KUBE_FORBIDDEN")) throw error;
        return false;
      },
    );
    if (!isAbsent || this.affects(ref) || this.#staged.has(keyOf(ref)) || holdsPlaceholder(name)) return;
    const object = { apiVersion: "v1", kind: "Namespace", metadata: { name, uid: "" } };
    this.#ledger.outcomes.set(keyOf(ref), { id: this.#id, ref, object, isNew: true });
  }

  /** Notes what goes with a deleted resource. It stays in the overlay, since the old half of a replacement goes last. */
  noteRemoved(keys: readonly string[]): void {
    for (const key of keys) this.#ledger.removed.add(key);
  }

  noteUntried(ownerId: string, takesOver: boolean): void {
    this.#ledger.untried.add(ownerId);
    this.#ledger.mayTakeOver ||= takesOver;
  }

  /** The cluster as the earlier changes would leave it, for discovery, `get` and `list`. */
  overlay(cluster: Cluster): Cluster {
    if (this.outcomes.size === 0) return cluster;
    const unlessDefined = (kind: KindRef) => (error: unknown) => {
      if (!isLongshoreError(error, "KUBE_UNKNOWN_KIND") || !this.defines(kind)) throw error;
      return undefined;
    };
    const copyOf = <T>(object: T, { exactIntegers }: RequestOptions = {}) =>
      structuredClone(exactIntegers ? object : rounded(object));
    const get: Reads["get"] = async (ref, options) => {
      const outcome = this.outcomes.get(keyOf(ref));
      return outcome ? copyOf(outcome.object, options) : cluster.get(ref, options).catch(unlessDefined(ref));
    };
    const list: Reads["list"] = async (selector, options) => {
      const live = (await cluster.list(selector, options).catch(unlessDefined(selector))) ?? [];
      const written = this.#within(selector).flatMap(({ object }) =>
        object && hasLabels(object, selector) ? copyOf(object, options) : [],
      );
      const all = [...live.filter((object) => !this.affects(refOf(object))), ...written];
      return written.length > 0 ? all.sort(inListOrder) : all;
    };
    return {
      ...cluster,
      ...({ get, list } as Pick<Cluster, "get" | "list">),
      resources: async (options) => this.#served(await cluster.resources(options)),
      discover: async (kind, options) =>
        this.#served([(await cluster.discover(kind, options)) ?? []].flat()).find(
          (resource) => resource.apiVersion === kind.apiVersion && resource.kind === kind.kind,
        ),
    };
  }

  // A dry run has no status, and other generated values than the real write, so no lookup of its result is certain.
  forCharts(overlaid: Cluster): Cluster {
    const noteLookup = (found: readonly Manifest[], outcomes: readonly Outcome[]) => {
      this.lookupMissed ||= found.length === 0;
      const changed = [
        ...outcomes.flatMap(({ ref, object }) => (object ? ref : [])),
        ...found.filter((object) => this.isUntried(ownerOf(object)?.id)).map(refOf),
      ];
      for (const ref of changed.slice(0, 1))
        this.doubts.add(
          `the chart looks up ${describeObject(ref)}, which is not final until an earlier change is applied`,
        );
    };
    const get: Reads["get"] = async (ref, options) => {
      const found = await overlaid.get(ref, options);
      noteLookup(found ? [found] : [], [this.outcomes.get(keyOf(ref)) ?? []].flat());
      return found;
    };
    const list: Reads["list"] = async (selector, options) => {
      const found = await overlaid.list(selector, options);
      noteLookup(found, this.#within(selector));
      return found;
    };
    return {
      ...overlaid,
      ...({ get, list } as Pick<Cluster, "get" | "list">),
      resources: (options) => {
        // Discovery is refreshed only for a chart that reads it.
        for (const { ref, isNew } of options?.refresh ? this.outcomes.values() : [])
          if (isNew && ref.kind === "APIService")
            this.doubts.add(
              `the chart may use the kinds of ${describeObject(ref)}, which an earlier change creates`,
            );
        return overlaid.resources(options);
      },
    };
  }

  #within({ namespace, ...kind }: ObjectSelector): Outcome[] {
    return [...this.outcomes.values()].filter(
      ({ ref }) => kindKey(ref) === kindKey(kind) && (namespace === undefined || ref.namespace === namespace),
    );
  }

  #crds(): SourcedObject[] {
    return [...this.outcomes.values()].flatMap(({ ref, object }) =>
      object && isCrd(ref) ? { object, origin: { file: ref.name } } : [],
    );
  }

  /** A CRD that is written or deleted decides anew which versions of its kind are served. */
  #served(now: readonly ApiResource[]): ApiResource[] {
    const crdOf = ({ plural, group }: ApiResource) => ({ ...CRD, name: `${plural}.${group}` });
    return withCrds(
      now.filter((resource) => !this.affects(crdOf(resource))),
      this.#crds(),
    );
  }
}

const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };

/** The reads of a cluster, without their type parameters. */
interface Reads {
  get: (...args: Parameters<Cluster["get"]>) => Promise<Manifest | undefined>;
  list: (...args: Parameters<Cluster["list"]>) => Promise<Manifest[]>;
}

/** The deployer gives no selector as a string, and uses those with fields only for objects that it does not apply. */
const hasLabels = ({ metadata }: Manifest, { labels = {}, fields }: ObjectSelector) =>
  fields === undefined &&
  typeof labels !== "string" &&
  Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);

const inListOrder = (a: Manifest, b: Manifest) => (keyOf(refOf(a)) < keyOf(refOf(b)) ? -1 : 1);

/** A dry run that was worked out on the client may still have the former owner's labels. */
function ownedBy(owner: Owner, object: Manifest): Manifest {
  if (owner.ownerOf(object)?.id === owner.id) return object;
  const others = (map: Record<string, string> = {}) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !owner.isOwnershipKey(key)));
  const { metadata } = object;
  return owner.mark({
    ...object,
    metadata: { ...metadata, labels: others(metadata.labels), annotations: others(metadata.annotations) },
  });
}
