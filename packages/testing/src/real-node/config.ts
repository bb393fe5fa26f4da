import { join } from "node:path";
import { NODE_NAME } from "../node-driver.js";

const POD_RANGE = "10.244.0.0/22";

interface Settings {
  directory: string;
  cgroup: string;
  /** Also runs as each pod's sandbox. */
  image: string;
  cniPlugins: string;
  runc: string;
  /** Whether the directory is on overlayfs, as in a container. The kernel stacks no overlay on it. */
  onOverlay: boolean;
}

/** The configuration of containerd, the pods' network, the kubelet and kube-proxy, by file name. */
export function nodeConfigFiles(settings: Settings): Record<string, string> {
  return {
    "containerd.toml": containerd(settings),
    "cni/10-longshore.conflist": JSON.stringify(network),
    "kubelet.json": JSON.stringify(kubelet(settings)),
    "kube-proxy.json": JSON.stringify(proxy),
  };
}

const containerd = ({ directory, image, cniPlugins, runc, onOverlay }: Settings) => `
version = 2
root = ${JSON.stringify(join(directory, "containerd"))}
# It would make /opt/containerd.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${image}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = ${JSON.stringify(cniPlugins)}, conf_dir = ${JSON.stringify(join(directory, "cni"))} }

[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "${onOverlay ? "native" : "overlayfs"}"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = ${JSON.stringify(runc)} }
`;

// Routed and not bridged, so that Services work without the br_netfilter module.
const network = {
  cniVersion: "0.4.0",
  name: "longshore",
  plugins: [
    {
      type: "ptp",
      ipam: { type: "host-local", dataDir: "/run/ipam", subnet: POD_RANGE, routes: [{ dst: "0.0.0.0/0" }] },
    },
  ],
};

const kubelet = ({ directory, cgroup }: Settings) => ({
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  // Its port exists only on the node's network.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  tlsCertFile: join(directory, "server.crt"),
  tlsPrivateKeyFile: join(directory, "server.key"),
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  cgroupDriver: "cgroupfs",
  cgroupRoot: `/${cgroup}`,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  failCgroupV1: false,
  makeIPTablesUtilChains: false,
  // A full disk is the machine's problem, and no reason to evict a test's pods or images.
  imageGCHighThresholdPercent: 100,
  evictionHard: { "nodefs.available": "0%" },
  localStorageCapacityIsolation: false,
  resolvConf: "",
  // There is no DNS. With this a look-up fails at once, and pods get no warning about it.
  clusterDNS: ["127.0.0.1"],
  volumePluginDir: "/run/volume-plugins",
  maxPods: 500,
  serializeImagePulls: false,
  registryPullQPS: 0,
  eventRecordQPS: 0,
  kubeAPIQPS: 500,
  kubeAPIBurst: 1000,
});

const proxy = {
  apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
  kind: "KubeProxyConfiguration",
  hostnameOverride: NODE_NAME,
  clientConnection: { kubeconfig: "kubeconfig" },
  clusterCIDR: POD_RANGE,
  mode: "iptables",
  iptables: { minSyncPeriod: "100ms" },
  oomScoreAdj: 0,
  // Zero leaves the machine's connection tracking as it is.
  conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
};
