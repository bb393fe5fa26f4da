import { groupOf, type Manifest } from "@longshore/kube";
import { type ChildWatch, type KindDefinition, pluralName } from "../config/kind.js";
import type { Election, Selection } from "../config/options.js";

/** A rule of a Role, as in the Kubernetes API. */
export interface PolicyRule {
  apiGroups: readonly string[];
  resources: readonly string[];
  verbs: readonly string[];
  resourceNames?: readonly string[];
}

/** Who the generated roles are for. */
export interface RbacOptions {
  /** The operator's ServiceAccount, which is in its `stateNamespace`. */
  serviceAccount: string;
  /** What the program itself needs, granted in the namespaces that the operator serves. */
  rules?: readonly PolicyRule[];
}

const GROUP = "rbac.authorization.k8s.io";
/** Stands for the whole cluster where a namespace would. */
const EVERYWHERE = "";

/** The API accepts the Events of a cluster-scoped object only here. */
export const EVENTS_NAMESPACE = "default";

/** What decides the permissions that one kind's controller needs. */
interface Needs {
  selection: Selection;
  watches: readonly ChildWatch[];
  state: { namespace: string };
  installCrd: boolean;
}

/** A ServiceAccount, with roles and bindings that give it what the controllers need and no more. */
export function generateRbac(
  controllers: readonly Needs[],
  election: Election,
  { serviceAccount, rules = [] }: RbacOptions,
): Manifest[] {
  const granted = new Map<string, Map<string, PolicyRule>>();
  function grant(namespaces: readonly string[], ...more: PolicyRule[]): void {
    for (const namespace of namespaces) {
      for (const rule of more)
        granted.set(
          namespace,
          (granted.get(namespace) ?? new Map<string, PolicyRule>()).set(JSON.stringify(rule), rule),
        );
    }
  }
  const leases = rule("coordination.k8s.io", "leases", "get", "create", "update", "delete");

  for (const { selection, watches, state, installCrd } of controllers) {
    const { kind, namespaces = [EVERYWHERE] } = selection;
    const scope = ({ namespaced = true }: KindDefinition) => (namespaced ? namespaces : [EVERYWHERE]);
    grant(scope(kind), ruleFor(kind, "", "get", "list", "watch", "patch"), ruleFor(kind, "/status", "patch"));
    grant(
      kind.namespaced === false ? [EVENTS_NAMESPACE] : namespaces,
      rule("", "events", "get", "create", "patch"),
    );
    for (const child of watches) grant(scope(child), ruleFor(child, "", "list", "watch"));
    grant(namespaces, ...rules);
    grant([state.namespace], rule("", "secrets", "get", "list", "create", "update", "delete"));
    grant([election.namespace], leases);
    if (installCrd) {
      const resourceNames = [`${pluralName(kind)}.${groupOf(kind)}`];
      grant([EVERYWHERE], {
        ...rule("apiextensions.k8s.io", "customresourcedefinitions", "create", "patch"),
        resourceNames,
      });
    }
  }

  const account = { name: serviceAccount, namespace: election.namespace };
  const roles = [...granted].flatMap(([namespace, rules]) => {
    const role = namespace === EVERYWHERE ? "ClusterRole" : "Role";
    const metadata = { name: `longshore:${election.name}`, ...(namespace !== EVERYWHERE && { namespace }) };
    const roleRef = { apiGroup: GROUP, kind: role, name: metadata.name };
    const subjects = [{ kind: "ServiceAccount", ...account }];
    return [
      { apiVersion: `${GROUP}/v1`, kind: role, metadata, rules: [...rules.values()] },
      { apiVersion: `${GROUP}/v1`, kind: `${role}Binding`, metadata, roleRef, subjects },
    ];
  });
  // Through JSON, so that no two share an object, which a YAML writer would turn into an alias.
  return JSON.parse(
    JSON.stringify([{ apiVersion: "v1", kind: "ServiceAccount", metadata: account }, ...roles]),
  ) as Manifest[];
}

const rule = (group: string, resource: string, ...verbs: string[]): PolicyRule => ({
  apiGroups: [group],
  resources: [resource],
  verbs,
});

const ruleFor = (kind: KindDefinition, subresource: string, ...verbs: string[]) =>
  rule(groupOf(kind), pluralName(kind) + subresource, ...verbs);
