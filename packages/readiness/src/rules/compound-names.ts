// Reads condition types and phases of several words, such as `ResourcesApplied` or `cluster_running`.

/** What a compound name means. */
export type Meaning =
  /** The controller has written what the spec asks for: `ConfigApplied`, `SyncedSecrets`. */
  | "applied"
  /** The thing itself runs: `ClusterRunning`. */
  | "running"
  /** One part works: `ApiAvailable`, `DatabaseHealthy`. */
  | "part"
  /** An operation is under way: `UpgradeRunning`. */
  | "busy";

const VERBS: [RegExp, Meaning][] = [
  [/^(applied|synced|synchroni[sz]ed|reconciled)$/, "applied"],
  [/^running$/, "running"],
  [/^(available|healthy)$/, "part"],
];

/** These negate or weaken the meaning, or make it one about another time. */
const QUALIFIER =
  /^(not?|non|never|un|out|without|partial(ly)?|partly|some|semi|half|almost|being|to|for|until|before|awaiting|needs?|last|previous(ly)?|old|outdated|stale|new(er)?|next|pre|init(ial)?|first|dry|fallback|limited|only|but|with|maintenance|standby|pause[d]?|suspend(ed)?|skip(ped)?)$/;
/** What a controller sets up, or checks, before the real work. */
const PREREQUISITE =
  /^(finalizer|default|cache|informer|label|annotation|rbac|crd|namespace|dependenc(y|ie)|prerequisite|requirement|precondition|credential|quota|capacity|license|image|artifact|source|owner|status|spec|version|metric|taint|plan|controller|operator|webhook)s?$/;
/** Operations, whose running means that the object is not done. */
const OPERATION =
  /^(job|task|test|hook|check|script|step|backup|restore|snapshot|upgrade|update|rollout|rollback|restart|reconcile|sync|install(er)?|setup|bootstrap|build|deploy|cleanup|repair|recovery|rebalance|resize|scan|import|export|analysis|failover|switchover|(migr|install|initiali[sz]|reconcili|valid|verific|oper|cre|prepar|rot|termin)ation|deletion|provisioning|scaling)s?$/;

/**
 * The meaning of a name that has a known verb first or last, and otherwise only nouns. Undefined for any other name.
 * A noun in the object's `kind` is the thing itself, whatever it means elsewhere.
 */
export function meaningOfCompound(name: string, kind: string): Meaning | undefined {
  const words = wordsOf(name.replace(/^.*\//, ""));
  const meaningAt = (word = "") => VERBS.find(([verb]) => verb.test(word))?.[1];
  const [first, last] = [meaningAt(words[0]), meaningAt(words.at(-1))];
  // `AvailableReplicas` counts, and `AvailableUpdates` offers.
  const meaning = last ?? (first === "part" ? undefined : first);
  if (!meaning || words.length < 2 || words.length > 4) return undefined;
  const own = wordsOf(kind);
  const nouns = words.filter((word) => !meaningAt(word) && !own.includes(word.replace(/s$/, "")));
  const has = (pattern: RegExp) => nouns.some((noun) => pattern.test(noun));
  if (has(QUALIFIER)) return undefined;
  if (has(OPERATION)) return meaning === "running" ? "busy" : undefined;
  if (has(PREREQUISITE)) return undefined;
  return first === "running" ? first : meaning;
}

const wordsOf = (name: string) =>
  (name.match(/[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z\d]+|[A-Z]/g) ?? []).map((word) => word.toLowerCase());
