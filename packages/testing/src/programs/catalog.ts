/** A program's upstream release for Linux. */
export interface Release {
  url: string;
  /** Holds the SHA-256 of the file: alone, or in a list as `sha256sum` writes it. */
  checksums: string;
  /** The program's path inside the file, if that is a tar archive. */
  member?: string;
}

/** Where a program comes from. */
export interface Source {
  /** Its package on conda-forge, and the pinned versions, of which the first is the default. */
  conda?: { name: string; versions: readonly [string, ...string[]] };
  release?: (build: { program: string; version: string; arch: "amd64" | "arm64" }) => Release;
  /** Its package on Debian and Ubuntu. */
  debian?: string;
  /** The arguments that make it print its version. */
  versionArgs?: readonly string[];
}

const kubernetes = (name: string, versionArgs = ["--version"]): Source => ({
  conda: { name, versions: ["1.34.3"] },
  versionArgs,
  release({ program, version, arch }) {
    const url = `https://dl.k8s.io/release/v${version}/bin/linux/${arch}/${program}`;
    return { url, checksums: `${url}.sha256` };
  },
});

const onGitHub = (repository: string, version: string, file: string, checksums: string, member: string) => {
  const base = `https://github.com/${repository}/releases/download/v${version}`;
  return { url: `${base}/${file}.tar.gz`, checksums: `${base}/${checksums}`, member };
};

const etcd: Source = {
  conda: { name: "etcd", versions: ["3.4.16"] },
  versionArgs: ["--version"],
  release({ version, arch }) {
    const file = `etcd-v${version}-linux-${arch}`;
    return onGitHub("etcd-io/etcd", version, file, "SHA256SUMS", `${file}/etcd`);
  },
};

const helm: Source = {
  conda: { name: "kubernetes-helm", versions: ["4.2.0", "3.19.0"] },
  versionArgs: ["version", "--short"],
  release({ version, arch }) {
    const url = `https://get.helm.sh/helm-v${version}-linux-${arch}.tar.gz`;
    return { url, checksums: `${url}.sha256sum`, member: `linux-${arch}/helm` };
  },
};

const crane: Source = {
  conda: { name: "crane", versions: ["0.21.6"] },
  versionArgs: ["version"],
  release({ version, arch }) {
    const file = `go-containerregistry_Linux_${arch === "amd64" ? "x86_64" : arch}`;
    return onGitHub("google/go-containerregistry", version, file, "checksums.txt", "crane");
  },
};

const oras: Source = {
  conda: { name: "oras", versions: ["1.2.3"] },
  versionArgs: ["version"],
  release({ version, arch }) {
    const stem = `oras_${version}`;
    return onGitHub("oras-project/oras", version, `${stem}_linux_${arch}`, `${stem}_checksums.txt`, "oras");
  },
};

const openssh = (debian: string): Source => ({ conda: { name: "openssh", versions: ["10.5p1"] }, debian });

/** The programs that `findProgram` can install or name a package for. */
export const catalog = new Map<string, Source>([
  ["etcd", etcd],
  ["kube-apiserver", kubernetes("kubernetes-server")],
  ["kube-controller-manager", kubernetes("kubernetes-server")],
  ["kube-scheduler", kubernetes("kubernetes-server")],
  // The server package depends on the node's, so one installation serves both.
  ["kube-proxy", kubernetes("kubernetes-server")],
  ["kubelet", kubernetes("kubernetes-server")],
  ["kubectl", kubernetes("kubernetes-client", ["version", "--client"])],
  ["helm", helm],
  ["crane", crane],
  ["oras", oras],
  [
    "skopeo",
    { conda: { name: "skopeo", versions: ["1.22.0"] }, debian: "skopeo", versionArgs: ["--version"] },
  ],
  ["sshd", openssh("openssh-server")],
  ["ssh", { ...openssh("openssh-client"), versionArgs: ["-V"] }],
  ...["ssh-keygen", "ssh-agent", "ssh-add", "ssh-keyscan", "scp", "sftp"].map(
    (name) => [name, openssh("openssh-client")] as const,
  ),
  ["docker-registry", { debian: "docker-registry" }],
  ["containerd", { debian: "containerd" }],
  ["ctr", { debian: "containerd" }],
  ["runc", { debian: "runc" }],
  ["busybox", { debian: "busybox-static" }],
  ["dropbear", { debian: "dropbear-bin" }],
  ["socat", { debian: "socat" }],
  ["ip", { debian: "iproute2" }],
  ["iptables", { debian: "iptables" }],
  ["unshare", { debian: "util-linux" }],
  ["nsenter", { debian: "util-linux" }],
]);
