import { delimiter, join } from "node:path";
import { inspect } from "node:util";
import { secret } from "@longshore/core";
import { describe, expect, test } from "vitest";
import { base64, folderWith, kubeconfigText } from "../../test/kubeconfigs.js";
import { type ConnectOptions, connectCluster } from "../index.js";

/** What a connection would use. Nothing is sent. */
async function resolved(options: ConnectOptions) {
  const cluster = await connectCluster({ env: {}, ...options });
  const { clusters, users } = JSON.parse((await cluster.kubeconfig()).reveal());
  await cluster.close();
  return { ...clusters[0].cluster, ...users[0].user, namespace: cluster.namespace };
}

const config = (name: string, context?: object) =>
  kubeconfigText({ server: `https://${name}.example` }, { token: `${name}-token` }, name, context);

const POD = { KUBERNETES_SERVICE_HOST: "2001:db8::1", KUBERNETES_SERVICE_PORT: "6443" };

describe("finding the cluster", () => {
  test("the option wins over KUBECONFIG, that over ~/.kube/config, and that over the pod", async (context) => {
    const HOME = await folderWith(context, {
      given: config("given"),
      variable: config("variable"),
      ".kube/config": config("home"),
    });
    const env = { ...POD, HOME, KUBECONFIG: join(HOME, "variable") };
    expect((await resolved({ env, kubeconfig: join(HOME, "given") })).token).toBe("given-token");
    expect((await resolved({ env })).token).toBe("variable-token");
    expect((await resolved({ env: { ...env, KUBECONFIG: "" } })).token).toBe("home-token");
  });

  test("a pod uses its service account, and its namespace", async (context) => {
    const HOME = await folderWith(context, { token: "pod-token\n", "ca.crt": "CA", namespace: "shop\n" });
    expect(await resolved({ env: { ...POD, HOME }, serviceAccountDirectory: HOME })).toEqual({
      server: "https://[2001:db8::1]:6443",
      "certificate-authority-data": base64("CA"),
      token: "pod-token",
      namespace: "shop",
    });
  });

  test("POD_NAMESPACE wins over the mounted namespace", async (context) => {
    const HOME = await folderWith(context, { token: "pod-token", "ca.crt": "CA", namespace: "shop" });
    const env = { ...POD, HOME, POD_NAMESPACE: "till" };
    expect((await resolved({ env, serviceAccountDirectory: HOME })).namespace).toBe("till");
  });

  test("the first of two users of a name wins, and may name its token file as the client library does", async (context) => {
    const users = [{ "token-file": "token" }, { token: "second" }].map((user) => ({ name: "a", user }));
    const text = JSON.stringify({ ...JSON.parse(config("a")), users });
    const folder = await folderWith(context, { config: text, token: "first" });
    expect((await resolved({ kubeconfig: join(folder, "config") })).token).toBe("first");
  });

  test("a mistyped path or context never falls back to the pod's own cluster", async (context) => {
    const HOME = await folderWith(context, { token: "pod-token", "ca.crt": "CA" });
    const pod = { env: { ...POD, HOME }, serviceAccountDirectory: HOME };
    for (const typo of [{ kubeconfig: join(HOME, "nope") }, { context: "staging" }])
      await expect(resolved({ ...pod, ...typo })).rejects.toMatchObject({ code: "KUBE_CONFIG" });
  });

  test("the namespace is the option's, else the context's, else default", async () => {
    const kubeconfig = secret(config("a", { namespace: "shop" }));
    expect((await resolved({ kubeconfig, namespace: "mine" })).namespace).toBe("mine");
    expect((await resolved({ kubeconfig })).namespace).toBe("shop");
    expect((await resolved({ kubeconfig: secret(config("a")) })).namespace).toBe("default");
  });

  test("proxy-url wins over the environment and NO_PROXY", async () => {
    const env = { HTTPS_PROXY: "other:3128", NO_PROXY: "a.example" };
    const proxyOf = async (cluster: object) =>
      (await resolved({ env, kubeconfig: secret(kubeconfigText(cluster, {})) }))["proxy-url"];
    expect(await proxyOf({ server: "https://b.example" })).toBe("http://other:3128/");
    expect(await proxyOf({ server: "https://a.example" })).toBeUndefined();
    expect(await proxyOf({ server: "https://a.example", "proxy-url": "socks5h://own:1080" })).toBe(
      "socks5://own:1080",
    );
  });

  test("an empty ~/.kube/config does not hide the pod's service account", async (context) => {
    const HOME = await folderWith(context, { ".kube/config": "", token: "pod-token", "ca.crt": "CA" });
    expect((await resolved({ env: { ...POD, HOME }, serviceAccountDirectory: HOME })).token).toBe(
      "pod-token",
    );
  });

  test("a user whose name is empty is used, as by kubectl", async () => {
    const kubeconfig = secret(
      config("a", { user: "" }).replace('"users":[{"name":"a"', '"users":[{"name":""'),
    );
    expect((await resolved({ kubeconfig })).token).toBe("a-token");
  });

  test("credentials are not sent over plain HTTP", async () => {
    const kubeconfig = secret(kubeconfigText({ server: "http://a.example" }, { token: "t" }));
    expect(await resolved({ kubeconfig })).not.toHaveProperty("token");
  });
});

describe("a kubeconfig that cannot be used", () => {
  test.for([
    ["an unknown context", config("a"), { context: "b" }, 'has no context "b". Choose one of: a.'],
    ["an unknown user", config("a", { user: "b" }), {}, 'has no user "b"'],
    ["an unknown cluster", config("a", { cluster: "b" }), {}, 'has no cluster "b"'],
    ["an empty file", "", {}, "selects no context"],
    ["a list", "- a", {}, "is not a kubeconfig"],
    [
      "a proxy of an unknown scheme",
      kubeconfigText({ server: "a", "proxy-url": "ftp://p" }, {}),
      {},
      "socks5:// URL",
    ],
    ["no server", kubeconfigText({}, {}), {}, "needs an https:// URL"],
    [
      "a missing file",
      kubeconfigText({ server: "a.example", "certificate-authority": "gone.crt" }, {}),
      {},
      "gone.crt",
    ],
  ] as const)("names %s", async ([, text, options, message]) => {
    await expect(resolved({ kubeconfig: secret(text), ...options })).rejects.toMatchObject({
      code: "KUBE_CONFIG",
      message: expect.stringContaining(message),
    });
  });

  test("gives the line of broken YAML, and none of its text", async () => {
    const kubeconfig = secret("users:\n- user:\n    token: hunter2\n   name: [");
    const error = await resolved({ kubeconfig }).catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ code: "KUBE_CONFIG", message: expect.stringContaining("near line 4") });
    expect(inspect(error)).not.toContain("hunter2");
  });

  test("names every file of a list in which none exists", async (context) => {
    const folder = await folderWith(context, {});
    const KUBECONFIG = [join(folder, "a"), join(folder, "b")].join(delimiter);
    await expect(resolved({ env: { KUBECONFIG } })).rejects.toThrow(`${folder}/a, ${folder}/b`);
  });
});

test.each([
  [{ contxt: "a" }, "contxt: unknown option; did you mean context?"],
  [{ context: "" }, "context: expected a non-empty string"],
  [{ kubeconfig: "" }, "kubeconfig: expected a path"],
  [{ kubeconfig: config("hunter2") }, "wrapped in secret()"],
  [{ concurrency: 0 }, "concurrency: expected a positive integer"],
  [{ timeout: 0 }, "timeout: expected more than 0"],
  [{ watchTimeout: "1s" }, "watchTimeout: expected 2 s or more"],
  [{ retry: { backoff: { jitter: 2 } } }, "retry.backoff.jitter"],
])("the options %j are refused", async (options, message) => {
  const error = await resolved({ kubeconfig: secret(config("a")), ...options }).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining(message) });
  expect(inspect(error)).not.toContain("hunter2");
});

test.each(["./kubeconfig", secret("text")])("a bare %s in place of the options is refused", async (given) => {
  await expect(connectCluster(given as never)).rejects.toThrow("options such as { kubeconfig: path }");
});
