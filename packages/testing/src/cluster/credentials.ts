import { waitUntil } from "@longshore/waiter";
import type { Api } from "../api-client.js";
import type { Certificate } from "../certificate.js";

const base64 = (text: string) => Buffer.from(text).toString("base64");

/** A kubeconfig that stands alone, as JSON, which every client reads as YAML. */
export function formatKubeconfig(
  { server, ca }: { server: string; ca: string },
  login: { token: string } | Certificate,
  namespace?: string,
): string {
  const name = "longshore";
  const user =
    "token" in login
      ? { token: login.token }
      : { "client-certificate-data": base64(login.cert), "client-key-data": base64(login.key) };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": base64(ca) } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    "current-context": name,
  };
  return `${JSON.stringify(config, null, 2)}\n`;
}

/** A rule of a Role, as in the Kubernetes API. */
export interface PolicyRule {
  verbs: readonly string[];
  apiGroups?: readonly string[];
  resources?: readonly string[];
  resourceNames?: readonly string[];
  nonResourceURLs?: readonly string[];
}

/** What an identity may do. */
export interface Grants {
  /** The namespace of `rules`, and of the kubeconfig's context. */
  namespace?: string;
  /** In force in `namespace`. */
  rules?: readonly PolicyRule[];
  /** In force everywhere. */
  clusterRules?: readonly PolicyRule[];
}

const GROUP = "rbac.authorization.k8s.io";

/** Binds new roles to a user, and waits until the authorizer knows of them. */
export async function grant(api: Api, user: string, { namespace, rules = [], clusterRules = [] }: Grants) {
  await Promise.all([bind(api, user, rules, namespace), bind(api, user, clusterRules)]);
}

async function bind(api: Api, user: string, rules: readonly PolicyRule[], namespace?: string): Promise<void> {
  const [first] = rules;
  if (!first) return;
  const kind = namespace === undefined ? "ClusterRole" : "Role";
  const scope = namespace === undefined ? "" : `/namespaces/${encodeURIComponent(namespace)}`;
  const path = `/apis/${GROUP}/v1${scope}/${kind.toLowerCase()}`;
  const role = { metadata: { generateName: "longshore-test-" }, rules };
  const { name } = (await api.write<{ metadata: { name: string } }>("POST", `${path}s`, role)).metadata;
  const binding = {
    metadata: { name },
    roleRef: { apiGroup: GROUP, kind, name },
    subjects: [{ kind: "User", name: user }],
  };
  await api.write("POST", `${path}bindings`, binding);

  const [verb] = first.verbs;
  const [resource, subresource] = first.resources?.[0]?.split("/") ?? [];
  const spec = first.nonResourceURLs?.length
    ? { user, nonResourceAttributes: { verb, path: first.nonResourceURLs[0] } }
    : {
        user,
        resourceAttributes: {
          verb,
          namespace,
          group: first.apiGroups?.[0],
          resource,
          subresource,
          name: first.resourceNames?.[0],
        },
      };
  const reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
  const isAllowed = async () =>
    (await api.write<{ status: { allowed: boolean } }>("POST", reviews, { spec })).status.allowed;
  await waitUntil(isAllowed, { interval: 20, subject: `the rules of ${user}` });
}
