// The real servers and folders that a scenario works on, and what is in them.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { connectCluster } from "@longshore/kube";
import { startRegistry, startSshServer } from "@longshore/testing";
import { retry } from "@longshore/waiter";
import { CHART } from "./program.js";

function writeTree(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** The content of each file and folder, by its path under `root`. */
const readTree = (root) =>
  readdirSync(root, { recursive: true }).map((path) => [
    path,
    statSync(join(root, path)).isFile() ? readFileSync(join(root, path), "latin1") : "",
  ]);

const KUBE_KINDS = [
  { apiVersion: "v1", kind: "ConfigMap" },
  { apiVersion: "v1", kind: "Secret" },
  { apiVersion: "coordination.k8s.io/v1", kind: "Lease" },
];

/** Starts a registry and an sshd beside a test cluster. */
export async function startWorld(testCluster) {
  const [images, sshd, cluster] = await Promise.all([
    startRegistry(),
    startSshServer(),
    connectCluster({ kubeconfig: testCluster.kubeconfig }),
  ]);
  const pushed = await Promise.all(
    [0, 1].map((version) => images.pushImage(`app:${version}`, { files: { version: String(version) } })),
  );
  const shared = {
    kubeconfig: testCluster.kubeconfig,
    connection: sshd.connection,
    // Port 1 is privileged, and no test listens on it.
    closedPort: 1,
    images: [...pushed.map(({ name }) => name), pushed[0].name.replace(/:0$/, ":missing")],
    cache: join(sshd.directory, "cache"),
    chart: writeTree(join(sshd.directory, "chart"), CHART),
    trees: [{ first: "0" }, { first: "1", "second/file": "1" }].map((files, version) =>
      writeTree(join(sshd.directory, `tree-${version}`), files),
    ),
  };

  async function newSite() {
    const root = mkdtempSync(join(sshd.directory, "site-"));
    const [state, local, remote] = ["state", "local", "remote"].map((name) =>
      mkdirSync(join(root, name), { recursive: true }),
    );
    return { ...shared, root, state, local, remote, namespace: await testCluster.createNamespace("model") };
  }

  /** Each thing by its name, with the `uid` that a deletion would end and its `content`. */
  async function observe({ namespace, local, remote }) {
    const things = new Map();
    for (const kind of KUBE_KINDS) {
      for (const { metadata, data } of await cluster.list({ ...kind, namespace })) {
        if (metadata.name !== "kube-root-ca.crt")
          things.set(`${kind.kind}/${metadata.name}`, { uid: metadata.uid, content: JSON.stringify(data) });
      }
    }
    for (const root of [local, remote]) {
      // A command on the host may outlive an interrupted run, and rename a file while it is being read.
      const tree = await retry(() => readTree(root), { retryIf: ({ code }) => code === "ENOENT" });
      for (const [path, content] of tree) things.set(path, { content });
    }
    return things;
  }

  /** Makes somebody else's thing where a resource of this slot would go, and gives its name. */
  async function plant({ namespace, local, remote }, kind, slot) {
    if (kind === "release" || kind === "object") {
      await cluster.create({
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: slot, namespace },
        data: { theirs: "yes" },
      });
      return `ConfigMap/${slot}`;
    }
    const path = {
      tar: `${slot}/image.tar`,
      layout: `${slot}/notes`,
      file: slot,
      directory: `${slot}/theirs`,
    }[kind];
    writeTree(kind === "tar" || kind === "layout" ? local : remote, { [path]: "theirs" });
    return path;
  }

  const stateFiles = ({ state }) => (existsSync(state) ? readdirSync(state) : []);
  return {
    newSite,
    observe,
    plant,
    stateFiles,
    stop: () => Promise.all([cluster.close(), images.stop(), sshd.stop()]),
  };
}
