import { execFile } from "node:child_process";
import { readFile, rm, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { inspect, promisify } from "node:util";
import { KubeConfig } from "@kubernetes/client-node";
import { createCertificate, findProgram } from "@longshore/testing";
import { manualClock } from "@longshore/waiter";
import { beforeAll, describe, expect, type TestContext } from "vitest";
import { failureOf, recorder, shared, test, unique } from "../../test/cluster-test.js";
import { base64, folderWith, kubeconfigOf, kubeconfigText } from "../../test/kubeconfigs.js";
import { type Cluster, type ClusterEvent, connectCluster } from "../index.js";

const SERVER = { server: shared.server, "certificate-authority-data": base64(shared.ca) };

const BROKEN = {
  apiVersion: "client.authentication.k8s.io/v1",
  command: "./absent",
  interactiveMode: "Never",
};

/** The user that the server takes us for. */
async function userOf(cluster: Cluster) {
  const { status } = await cluster.create({
    apiVersion: "authentication.k8s.io/v1",
    kind: "SelfSubjectReview",
  });
  return (status as { userInfo: { username: string; groups: string[]; extra?: object } }).userInfo;
}

const whoAmI = async (cluster: Cluster) => (await userOf(cluster)).username.replace(/.*:/, "");

async function kubectlWhoAmI(KUBECONFIG: string, ...args: string[]) {
  const command = ["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}", ...args];
  const env = { KUBECONFIG, KUBECACHEDIR: join(shared.directory, "kubectl-cache") };
  return (await promisify(execFile)(await findProgram("kubectl"), command, { env })).stdout.replace(
    /.*:/,
    "",
  );
}

const loginOf = async (kubeconfig: string) => JSON.parse(await readFile(kubeconfig, "utf8")).users[0].user;

const tokens = { ann: "", bob: "" };
const certificates = { cat: { cert: "", key: "" }, dan: { cert: "", key: "" } };

beforeAll(async () => {
  const namespace = await shared.createNamespace("kube");
  for (const serviceAccount of ["ann", "bob"] as const)
    tokens[serviceAccount] = (await loginOf(await shared.kubeconfigFor({ serviceAccount, namespace }))).token;
  for (const user of ["cat", "dan"] as const) {
    const login = await loginOf(await shared.kubeconfigFor({ user }));
    certificates[user] = {
      cert: atob(login["client-certificate-data"]),
      key: atob(login["client-key-data"]),
    };
  }
});

describe.concurrent("a kubeconfig", () => {
  test("in several files is merged as kubectl merges it", async ({ connect, onTestFinished }) => {
    const folder = await folderWith(
      { onTestFinished },
      {
        "first/config": "users:\n- name: main\n  user: {tokenFile: token}\n",
        "first/token": tokens.ann,
        "second/config": kubeconfigText(
          { server: shared.server, "certificate-authority": "../ca.crt" },
          { token: tokens.bob },
          "main",
        ),
        "third/config": kubeconfigText({ server: "https://127.0.0.1:1" }, { token: tokens.bob }, "other", {
          cluster: "main",
        }),
        "ca.crt": shared.ca,
      },
    );
    const KUBECONFIG = ["first", "missing", "second", "third"]
      .map((name) => join(folder, name, "config"))
      .join(delimiter);
    const options = { kubeconfig: undefined, env: { KUBECONFIG } };

    expect([await whoAmI(await connect(options)), await kubectlWhoAmI(KUBECONFIG)]).toEqual(["ann", "ann"]);
    const other = await connect({ ...options, context: "other" });
    expect([await whoAmI(other), await kubectlWhoAmI(KUBECONFIG, "--context=other")]).toEqual(["bob", "bob"]);
  });

  test("logs in with a client certificate, inline or in files", async ({ connect, onTestFinished }) => {
    const { cert, key } = certificates.cat;
    const inline = { "client-certificate-data": base64(cert), "client-key-data": base64(key) };
    expect(await whoAmI(await connect({ kubeconfig: kubeconfigOf(SERVER, inline) }))).toBe("cat");
    const config = kubeconfigText(SERVER, { "client-certificate": "cert", "client-key": "key" });
    const folder = await folderWith({ onTestFinished }, { config, cert, key });
    expect(await whoAmI(await connect({ kubeconfig: join(folder, "config") }))).toBe("cat");
  });

  test("with a key that is not the certificate's says so", async ({ connect }) => {
    const user = {
      "client-certificate-data": base64(certificates.cat.cert),
      "client-key-data": base64(certificates.dan.key),
    };
    const cluster = await connect({ kubeconfig: kubeconfigOf(SERVER, user) });
    await expect(cluster.version()).rejects.toMatchObject({ code: "KUBE_CREDENTIALS" });
  });

  test("impersonates", async ({ connect }) => {
    const user = {
      token: shared.token,
      as: "eve",
      "as-groups": ["a", "b"],
      "as-user-extra": { "example.com/team": ["x"] },
    };
    expect(await userOf(await connect({ kubeconfig: kubeconfigOf(SERVER, user) }))).toMatchObject({
      username: "eve",
      groups: ["a", "b", "system:authenticated"],
      extra: { "example.com/team": ["x"] },
    });
  });

  test("with a token that is refused says to log in, and does not show it", async ({ connect }) => {
    const error = await failureOf(
      whoAmI(await connect({ kubeconfig: kubeconfigOf(SERVER, { token: "hunter2" }) })),
    );
    expect(error).toMatchObject({ code: "KUBE_UNAUTHORIZED", retryable: false });
    expect(error.message).toContain("log in again");
    expect(inspect(error)).not.toContain("hunter2");
  });

  test("may be the client library's KubeConfig, in any of its contexts", async ({ connect }) => {
    const config = new KubeConfig();
    config.loadFromString(kubeconfigText(SERVER, { token: tokens.ann }));
    config.addUser({ name: "bob", token: tokens.bob });
    config.addContext({ name: "bob", cluster: "test", user: "bob", namespace: "shop" });
    const cluster = await connectCluster(config);
    expect(await whoAmI(cluster).finally(() => cluster.close())).toBe("ann");
    const other = await connect({ kubeconfig: config, context: "bob" });
    expect([await whoAmI(other), other.namespace]).toEqual(["bob", "shop"]);
  });

  test("as a KubeConfig stays in its context when the object moves on", async ({ onTestFinished }) => {
    const config = new KubeConfig();
    const connecting = (["cat", "dan"] as const).map((name) => {
      const { cert, key } = certificates[name];
      config.addCluster({ name, server: shared.server, caData: base64(shared.ca), skipTLSVerify: false });
      config.addUser({ name, certData: base64(cert), keyData: base64(key) });
      config.addContext({ name, cluster: name, user: name });
      config.setCurrentContext(name);
      return connectCluster({ kubeconfig: config, env: {} });
    });
    const clusters = await Promise.all(connecting);
    for (const cluster of clusters) onTestFinished(() => cluster.close());
    expect(await Promise.all(clusters.map(whoAmI))).toEqual(["cat", "dan"]);
  });

  test("as a KubeConfig uses the caller's authenticator, with all its headers", async ({ connect }) => {
    const config = new KubeConfig();
    config.loadFromString(kubeconfigText(SERVER, { "auth-provider": { name: "own" }, as: "eve" }));
    config.setCurrentContext("another");
    config.addAuthenticator({
      isAuthProvider: (user) => user.authProvider.name === "own",
      async applyAuthentication(_user, { headers = {} }) {
        Object.assign(headers, { Authorization: `Bearer ${shared.token}`, "Impersonate-Group": "own" });
      },
    });
    expect(await userOf(await connect({ kubeconfig: config, context: "test" }))).toMatchObject({
      username: "eve",
      groups: ["own", "system:authenticated"],
    });
  });

  test.for([
    ["a token file over a token", () => ({ token: tokens.bob, tokenFile: "token" }), "ann"],
    ["a token over a missing file", () => ({ token: tokens.bob, tokenFile: "gone" }), "bob"],
    ["a token over a plugin", () => ({ token: tokens.bob, exec: BROKEN }), "bob"],
    [
      "a certificate over a plugin",
      () => ({ "client-certificate": "cert", "client-key": "key", exec: BROKEN }),
      "cat",
    ],
  ] as const)("prefers %s, as kubectl does", async ([, user, name], { connect, onTestFinished }) => {
    const files = { config: kubeconfigText(SERVER, user()), token: tokens.ann, ...certificates.cat };
    const kubeconfig = join(await folderWith({ onTestFinished }, files), "config");
    expect([await whoAmI(await connect({ kubeconfig })), await kubectlWhoAmI(kubeconfig)]).toEqual([
      name,
      name,
    ]);
  });

  test.for([
    ["unknown", {}, "gave no credentials"],
    ["oidc", { "id-token": "expired" }, "gave no credentials"],
    ["gcp", { "access-token": "old", expiry: "2001-01-01T00:00:00Z" }, "failed"],
  ] as const)(
    "whose auth-provider %s has no token does not go on as nobody",
    async ([name, config, what], { connect }) => {
      const cluster = await connect({
        kubeconfig: kubeconfigOf(SERVER, { "auth-provider": { name, config } }),
      });
      await expect(cluster.version()).rejects.toMatchObject({
        code: "KUBE_CREDENTIALS",
        message: expect.stringContaining(`auth-provider "${name}" ${what}`),
      });
    },
  );

  test("with an auth-provider logs in through the client library", async ({ connect }) => {
    const config = { "access-token": tokens.ann, expiry: "2999-01-01T00:00:00Z" };
    const kubeconfig = kubeconfigOf(SERVER, { "auth-provider": { name: "gcp", config } });
    expect(await whoAmI(await connect({ kubeconfig }))).toBe("ann");
  });
});

describe.concurrent("TLS", () => {
  const reach = async (connect: (options: object) => Promise<Cluster>, cluster: object) =>
    whoAmI(await connect({ kubeconfig: kubeconfigOf({ ...SERVER, ...cluster }, { token: tokens.ann }) }));

  test("checks the server's certificate against tls-server-name", async ({ connect }) => {
    expect(await reach(connect, { "tls-server-name": "kubernetes.default.svc" })).toBe("ann");
    const server = shared.server.replace("127.0.0.1", "localhost");
    const error = await failureOf(reach(connect, { server, "tls-server-name": "other.example" }));
    expect(error).toMatchObject({ code: "KUBE_TLS", retryable: false });
    expect(error.message).toContain("other.example");
  });

  test("refuses another authority's server, unless told not to check", async ({ connect }) => {
    const foreign = { "certificate-authority-data": base64((await createCertificate()).cert) };
    await expect(reach(connect, foreign)).rejects.toMatchObject({ code: "KUBE_TLS" });
    expect(await reach(connect, { ...foreign, "insecure-skip-tls-verify": true })).toBe("ann");
  });
});

describe.concurrent("in a pod", () => {
  async function pod(context: Pick<TestContext, "onTestFinished">, token: string) {
    const folder = await folderWith(context, { token, "ca.crt": shared.ca, namespace: "shop" });
    const { hostname, port } = new URL(shared.server);
    const env = { HOME: folder, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    const options = { kubeconfig: undefined, env, serviceAccountDirectory: folder };
    return { options, rotate: (next: string) => writeFile(join(folder, "token"), next) };
  }

  test("a rotated token is in use within a minute", async ({ connect, onTestFinished }) => {
    const { options, rotate } = await pod({ onTestFinished }, tokens.ann);
    const clock = manualClock();
    const cluster = await connect({ ...options, clock });
    expect(await whoAmI(cluster)).toBe("ann");
    await rotate(tokens.bob);
    expect(await whoAmI(cluster)).toBe("ann");
    await clock.advance("1m");
    expect(await whoAmI(cluster)).toBe("bob");
  });

  test("the last token stands while its file is empty or missing", async ({ connect, onTestFinished }) => {
    const { options, rotate } = await pod({ onTestFinished }, tokens.ann);
    const clock = manualClock();
    const cluster = await connect({ ...options, clock });
    await cluster.kubeconfig();
    for (const mishap of [() => rotate(""), () => rm(join(options.serviceAccountDirectory, "token"))]) {
      await mishap();
      await clock.advance("1m");
      expect(await whoAmI(cluster)).toBe("ann");
    }
  });

  test("a token that is refused is read again at once", async ({ connect, onTestFinished }) => {
    const { options, rotate } = await pod({ onTestFinished }, "expired");
    const cluster = await connect({ ...options, clock: manualClock() });
    expect((await cluster.kubeconfig()).reveal()).toContain("expired");
    await rotate(tokens.bob);
    expect(await whoAmI(cluster)).toBe("bob");
  });
});

describe.concurrent("a credential plugin", () => {
  /** A plugin that logs what it is told, and prints what `issue` last gave it. */
  async function plugin(context: Pick<TestContext, "onTestFinished">, exec: object = {}, script?: string) {
    const entry = { apiVersion: "client.authentication.k8s.io/v1", command: "./login", ...exec };
    const folder = await folderWith(context, {
      config: kubeconfigText(SERVER, { exec: entry }),
      login: `#!/bin/sh\n${script ?? 'echo "$1 $OWN $INHERITED $KUBERNETES_EXEC_INFO" >> "$0.log"; cat "$0.json"'}\n`,
    });
    return {
      options: {
        kubeconfig: join(folder, "config"),
        env: { PATH: process.env.PATH, INHERITED: "inherited" },
      },
      issue: (status: object) =>
        writeFile(
          join(folder, "login.json"),
          JSON.stringify({ apiVersion: entry.apiVersion, kind: "ExecCredential", status }),
        ),
      runs: async () => (await readFile(join(folder, "login.log"), "utf8")).trim().split("\n"),
    };
  }
  const inAnHour = new Date(3_600_000).toISOString();

  test("runs once for many requests, with its arguments, environment and cluster", async ({
    connect,
    onTestFinished,
  }) => {
    const exec = { args: ["argument"], env: [{ name: "OWN", value: "own" }], provideClusterInfo: true };
    const { options, issue, runs } = await plugin({ onTestFinished }, exec);
    await issue({ token: tokens.ann });
    const cluster = await connect(options);
    await Promise.all(Array.from({ length: 10 }, () => cluster.version()));
    expect(await whoAmI(cluster)).toBe("ann");

    const [run = "", ...more] = await runs();
    expect(more).toEqual([]);
    expect(JSON.parse(run.replace("argument own inherited ", ""))).toEqual({
      apiVersion: "client.authentication.k8s.io/v1",
      kind: "ExecCredential",
      spec: { interactive: false, cluster: SERVER },
    });
  });

  test("has its stderr reported while it waits for a login", async ({ connect, onTestFinished }) => {
    const script =
      'echo "Enter the code ABCD" >&2; until [ -s "$0.json" ]; do sleep 0.05; done; cat "$0.json"';
    const { options, issue } = await plugin({ onTestFinished }, {}, script);
    const { onEvent, events, heard } = recorder<ClusterEvent>();
    const user = whoAmI(await connect({ ...options, onEvent }));
    await heard("kube.warning");
    expect(events[0]?.message).toContain("Enter the code ABCD");
    await issue({ token: tokens.ann });
    expect(await user).toBe("ann");
  });

  test.for([
    ["Always", true],
    ["IfAvailable", true],
    ["Never", false],
  ] as const)(
    "with interactiveMode %s gets the terminal as under kubectl",
    async ([interactiveMode, asks], { onTestFinished }) => {
      const script = `printf 'Code? ' >&2; [ -t 0 ] && read -r code; echo "[$code] $KUBERNETES_EXEC_INFO" >> "$0.log"; cat "$0.json"`;
      const { options, issue, runs } = await plugin({ onTestFinished }, { interactiveMode }, script);
      await issue({ token: tokens.ann });
      const env = {
        PATH: process.env.PATH,
        KUBECONFIG: options.kubeconfig,
        KUBECTL: await findProgram("kubectl"),
        NODE: process.execPath,
        PROGRAM: `import("@longshore/kube").then((kube) => kube.connectCluster()).then((c) => c.version().then(() => c.close()))`,
      };
      for (const command of ['"$KUBECTL" get --raw /version', '"$NODE" -e "$PROGRAM"']) {
        // script(1) runs the command on a new terminal, and types its own input there.
        const running = promisify(execFile)("script", ["-qec", command, "/dev/null"], {
          env,
          cwd: import.meta.dirname,
        });
        running.child.stdout?.on("data", (text: string) => {
          if (asks && text.includes("Code? ")) running.child.stdin?.write("1234\n");
        });
        await running;
      }
      const seen = (await runs())
        .filter(Boolean)
        .map((line) => /^\[(.*?)\].*"interactive":(\w+)/.exec(line)?.slice(1));
      const expected = [asks ? "1234" : "", String(asks)];
      expect(seen).toEqual([expected, expected]);
    },
  );

  test("may leave a program running, as a browser is", async ({ connect, onTestFinished }) => {
    const script = '(while [ -e "$0" ]; do sleep 0.1; done) >/dev/null & cat "$0.json"';
    const { options, issue } = await plugin({ onTestFinished }, {}, script);
    await issue({ token: tokens.ann });
    expect(await whoAmI(await connect(options))).toBe("ann");
  });

  test("runs again shortly before its token expires", async ({ connect, onTestFinished }) => {
    const { options, issue } = await plugin({ onTestFinished });
    await issue({ token: tokens.ann, expirationTimestamp: inAnHour });
    const clock = manualClock();
    const cluster = await connect({ ...options, clock });
    expect(await whoAmI(cluster)).toBe("ann");
    await issue({ token: tokens.bob });
    await clock.advance("59m");
    expect(await whoAmI(cluster)).toBe("ann");
    await clock.advance("55s");
    expect(await whoAmI(cluster)).toBe("bob");
  });

  test("runs again when its token is refused", async ({ connect, onTestFinished }) => {
    const { options, issue } = await plugin({ onTestFinished });
    await issue({ token: "revoked" });
    const cluster = await connect(options);
    await cluster.kubeconfig();
    await issue({ token: tokens.bob });
    expect(await whoAmI(cluster)).toBe("bob");
  });

  test("that renews a client certificate gets new connections", async ({ connect, onTestFinished }) => {
    const { options, issue } = await plugin({ onTestFinished });
    const statusOf = ({ cert, key }: typeof certificates.cat) => ({
      clientCertificateData: cert,
      clientKeyData: key,
    });
    await issue({ ...statusOf(certificates.cat), expirationTimestamp: inAnHour });
    const clock = manualClock();
    const cluster = await connect({ ...options, clock });
    expect(await whoAmI(cluster)).toBe("cat");
    await issue(statusOf(certificates.dan));
    await clock.advance("1h");
    expect(await whoAmI(cluster)).toBe("dan");
  });

  test("is not needed by the kubeconfig that a child process gets", async ({ connect, onTestFinished }) => {
    const { options, issue, runs } = await plugin({ onTestFinished });
    await issue({ token: tokens.ann });
    const exported = await (await connect(options)).kubeconfig();
    const folder = await folderWith({ onTestFinished }, { config: exported.reveal() });
    expect(await kubectlWhoAmI(join(folder, "config"))).toBe("ann");
    expect(await runs()).toHaveLength(1);
  });

  test.for([
    ["fails", {}, "echo 'client expired' >&2; exit 1", "failed: client expired"],
    ["prints no credential", {}, "echo hunter2", "printed no ExecCredential"],
    [
      "is missing",
      { command: unique("./absent"), installHint: "Run make." },
      "",
      "is not installed. Run make.",
    ],
    ["needs a terminal", { interactiveMode: "Always" }, "", "needs a terminal"],
  ] as const)(
    "that %s is named, and its secrets are not",
    async ([, exec, script, message], { connect, onTestFinished }) => {
      const { options } = await plugin(
        { onTestFinished },
        { args: ["--client-secret=hunter2"], ...exec },
        script,
      );
      const error = await failureOf((await connect(options)).version());
      expect(error).toMatchObject({ code: "KUBE_CREDENTIALS", message: expect.stringContaining(message) });
      expect(inspect(error)).not.toContain("hunter2");
    },
  );
});
