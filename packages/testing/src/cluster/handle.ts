import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { is } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import { waitUntil } from "@longshore/waiter";
import { type ApiAccess, createApi } from "../api-client.js";
import { createCertificate } from "../certificate.js";
import { NODE_NAME, type RealNodeRecord } from "../node-driver.js";
import { strings } from "../options.js";
import { findProgram } from "../programs/find-program.js";
import { type RealNodeAccess, realNodeAccess } from "../real-node/access.js";
import { run } from "../sandbox/process.js";
import { grant, type Grants, formatKubeconfig } from "./credentials.js";

/** Who a kubeconfig logs in as, and what they may do. With no rules, nothing but discovery. */
export type Identity = Grants &
  (
    | { /** Made if it does not exist. It logs in with a token. */ serviceAccount: string; namespace: string }
    | { /** Logs in with a client certificate. */ user: string; groups?: readonly string[] }
  );

/** A running cluster, as every test may use it. */
export interface SharedCluster {
  readonly node: "simulated" | "real";
  readonly nodeName: string;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The API server's URL. */
  readonly server: string;
  /** The certificate of the cluster's CA, as PEM. */
  readonly ca: string;
  /** The administrator's bearer token. */
  readonly token: string;
  /** An image that pods can run: on the real node a busybox that idles, on the simulated one only a name. */
  readonly image: string;
  /** Holds each component's log, as `NAME.log`. */
  readonly directory: string;
  /** Makes a namespace with a unique name, and resolves to that name once pods can be created in it. */
  createNamespace(prefix?: string): Promise<string>;
  /** Grants the identity its rules, and resolves to the path of its kubeconfig once they are in force. */
  kubeconfigFor(identity: Identity): Promise<string>;
  /** Runs kubectl as the administrator and returns its output. An `input` that is not a string is sent as JSON. */
  kubectl(
    args: readonly string[],
    options?: { input?: string | object; signal?: AbortSignal },
  ): Promise<string>;
}

/** A running cluster with a real kubelet. */
export interface SharedRealCluster extends SharedCluster, RealNodeAccess {
  readonly node: "real";
}

/** All that another process needs to use a cluster. It is stored in the cluster's directory. */
export interface ClusterRecord extends ApiAccess {
  version: 1;
  directory: string;
  kubeconfig: string;
  image: string;
  real?: RealNodeRecord;
}

/** The file in a cluster's directory that holds its record. */
export const RECORD_FILE = "cluster.json";

/** The handle for a cluster, whichever process started it. */
export function clusterHandle(record: ClusterRecord): SharedCluster | SharedRealCluster {
  const { kubeconfig, server, ca, token, image, directory, real } = record;
  const api = createApi(record);

  async function loginAs(identity: Identity) {
    if ("user" in identity) {
      const issuer = { cert: ca, key: await readFile(join(directory, "ca.key"), "utf8") };
      return createCertificate({ name: identity.user, groups: identity.groups, hosts: [], issuer });
    }
    const accounts = `/api/v1/namespaces/${encodeURIComponent(identity.namespace)}/serviceaccounts`;
    const account = `${accounts}/${encodeURIComponent(identity.serviceAccount)}`;
    await api
      .write("POST", accounts, { metadata: { name: identity.serviceAccount } })
      .catch(async (error: unknown) => {
        if (!(await api.get(account))) throw error;
      });
    const spec = { expirationSeconds: 24 * 3600 };
    return (await api.write<{ status: { token: string } }>("POST", `${account}/token`, { spec })).status;
  }

  const handle: SharedCluster = {
    node: "simulated",
    nodeName: NODE_NAME,
    kubeconfig,
    server,
    ca,
    token,
    image,
    directory,
    async createNamespace(prefix = "test") {
      const name = `${prefix}-${randomBytes(4).toString("hex")}`;
      await api.write("POST", "/api/v1/namespaces", { metadata: { name } });
      // Controllers add both. A pod is refused without the first, and cannot mount its token without the second.
      for (const object of ["serviceaccounts/default", "configmaps/kube-root-ca.crt"]) {
        const path = `/api/v1/namespaces/${name}/${object}`;
        await waitUntil(() => api.get(path), { interval: 20, subject: `${object} in ${name}` });
      }
      return name;
    },
    async kubeconfigFor(identity) {
      checkIdentity(identity);
      const login = await loginAs(identity);
      const user =
        "user" in identity
          ? identity.user
          : `system:serviceaccount:${identity.namespace}:${identity.serviceAccount}`;
      await grant(api, user, identity);
      const path = join(directory, `kubeconfig-${randomBytes(6).toString("hex")}`);
      await writeFile(path, formatKubeconfig(record, login, identity.namespace), { mode: 0o600 });
      return path;
    },
    async kubectl(args, { input, signal } = {}) {
      const kubectl = await findProgram("kubectl", { signal });
      const env = { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: join(directory, "kubectl-cache") };
      return run([kubectl, ...args], {
        env,
        signal,
        input: typeof input === "object" ? JSON.stringify(input) : input,
      });
    },
  };
  return real ? { ...handle, node: "real", ...realNodeAccess(real, directory) } : handle;
}

function checkIdentity(identity: Identity): void {
  const rules = is.arrayOf(is.anyObject);
  const grants = { namespace: is.nonEmptyString, rules, clusterRules: rules } satisfies is.Validators<Grants>;
  const validator =
    isRecord(identity) && "user" in identity
      ? is.object(
          { ...grants, user: is.nonEmptyString, groups: strings },
          "user",
          ...(identity.rules ? ["namespace"] : []),
        )
      : is.object({ ...grants, serviceAccount: is.nonEmptyString }, "serviceAccount", "namespace");
  is.assert("kubeconfigFor", identity, validator);
}
