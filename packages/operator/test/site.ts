import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { connectCluster } from "@longshore/kube";
import { waitUntil } from "@longshore/waiter";
import { pageRules, shopOperator } from "./shop.js";

export const eventually = async (check, subject = String(check)) =>
  (await waitUntil(check, { interval: 100, timeout: "90s", subject })).value;

/** On a connection of its own, since the server may close an idle one just as it is used again. */
export const fetchLocal = (port, path) =>
  fetch(`http://127.0.0.1:${port}${path}`, { headers: { connection: "close" } });

export const condition = (object, type) => object?.status?.conditions?.find((each) => each.type === type);

/** Installs the Shop kind under a group of its own, and gives the function that makes a site for each test. */
export async function installShops(testCluster) {
  const group = `g${randomBytes(4).toString("hex")}.example.com`;
  const admin = await connectCluster({ kubeconfig: testCluster.kubeconfig });
  const crd = await admin.apply(shopOperator(admin, group).build().crd());
  await eventually(() => admin.discover({ apiVersion: `${group}/v1`, kind: "Shop" }));
  return {
    admin,
    group,
    site: (context, options = {}) => createSite({ testCluster, admin, group }, context, options),
    async close() {
      await admin.delete({ ...crd, name: crd.metadata.name });
      await admin.close();
    },
  };
}

/** A namespace, and an account in it that has only the generated rules and those of the program. */
async function createSite({ testCluster, admin, group }, { onTestFinished }, more) {
  const namespace = await testCluster.createNamespace("shop");
  const options = {
    namespaces: [namespace],
    stateNamespace: namespace,
    backoff: { initial: 50, max: 400 },
    // No stall of the machine may cost a test its Lease.
    leaseDuration: "10m",
    ...more,
  };
  const watched = shopOperator(admin, group).watches({ apiVersion: "v1", kind: "ConfigMap" });
  for (const object of watched.withOptions(options).build().rbac({ serviceAccount: "operator" }))
    await admin.apply(object);
  async function logIn(serviceAccount, grants) {
    const kubeconfig = await testCluster.kubeconfigFor({ serviceAccount, namespace, ...grants });
    const cluster = await connectCluster({ kubeconfig });
    onTestFinished(() => cluster.close());
    return { kubeconfig, cluster };
  }
  const { kubeconfig, cluster } = await logIn("operator", { rules: pageRules });
  const kind = { apiVersion: `${group}/v1`, kind: "Shop" };
  const ref = (name) => ({ ...kind, namespace, name });
  const names = async (kind) =>
    (await admin.list({ apiVersion: "v1", kind, namespace })).map(({ metadata }) => metadata.name);

  const site = {
    namespace,
    cluster,
    options,
    ref,
    /** Grants an account of the namespace more `rules` or `clusterRules`, and connects as it. */
    connectAs: async (serviceAccount, grants) => (await logIn(serviceAccount, grants)).cluster,
    shops: (before?) => shopOperator(cluster, group, before),
    put: (name, spec, metadata = {}) =>
      admin.apply({ ...kind, metadata: { name, namespace, ...metadata }, spec }, { force: true }),
    annotate: (name, annotations) => admin.patch(ref(name), { metadata: { annotations } }),
    get: (name) => admin.get(ref(name)),
    page: async (name) =>
      (await admin.get({ apiVersion: "v1", kind: "ConfigMap", namespace, name }))?.data?.text,
    open: (name) => admin.create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace } }),

    /**
     * The object, once the condition is true of its latest generation. The run may not have ended yet, and a new spec
     * would cancel it. A test that counts runs therefore waits for the operator's event.
     */
    when: (name, type = "Ready") =>
      eventually(async () => {
        const object = await site.get(name);
        const { status, observedGeneration } = condition(object, type) ?? {};
        return status === "True" && observedGeneration === object.metadata.generation && object;
      }, `${name} to be ${type}`),
    async remove(name, options = {}) {
      await admin.delete(ref(name), options);
      await eventually(async () => !(await site.get(name)));
    },
    /** The pages and state that exist. */
    leftovers: async () =>
      [...(await names("ConfigMap")), ...(await names("Secret"))].filter(
        (name) => !/^(kube-root-ca|longshore\.key|gate)/.test(name),
      ),

    /** Runs an operator in this process until the test ends. */
    start(builder = site.shops(), extra = {}) {
      const events = [];
      const stopping = new AbortController();
      const operator = builder
        .withOptions({ ...options, ...extra, onEvent: (event) => events.push(event) })
        .build();
      const ended = operator.run({ signal: stopping.signal });
      ended.catch(() => undefined);
      const stop = () => (stopping.abort("the test is over"), ended);
      onTestFinished(() => stop().catch(() => undefined));
      return { ...eventLog(events), ended, stop };
    },

    /**
     * Runs the shop operator in a process of its own. It kills itself after the change `dieAt`, or freezes after the
     * change `freezeAt` until its stdin ends.
     */
    spawn({ dieAt, freezeAt, ...extra } = {}) {
      const args = [
        join(import.meta.dirname, "replica.js"),
        JSON.stringify({ group, dieAt, freezeAt, options: { ...options, ...extra } }),
      ];
      const child = spawn(process.execPath, args, { env: { ...process.env, KUBECONFIG: kubeconfig } });
      const events = [];
      let stderr = "";
      createInterface(child.stdout).on("line", (line) => events.push(JSON.parse(line)));
      child.stderr.on("data", (chunk) => (stderr += chunk));
      const ended = once(child, "close").then(([code, signal]) => ({ code, signal, stderr }));
      onTestFinished(() => (child.kill("SIGKILL"), ended));
      return { ...eventLog(events), child, ended };
    },
  };
  return site;
}

function eventLog(events) {
  const all = (type, name?) =>
    events.filter(
      (event) => event.type === `operator.${type}` && (!name || event.subject.endsWith(`/${name}`)),
    );
  return {
    events,
    all,
    next: (type, count = 1, name?) => eventually(() => all(type, name)[count - 1], `${type} number ${count}`),
  };
}
