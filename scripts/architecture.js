// The architecture, which the linter holds. Each package has:
//
//   imports    The packages of ours that it may import.
//   layers     Its folders under src/, from the top down. A folder imports only from those after it.
//   resources  The files that make up its plugin. They import no `/internal` subpath, as a downstream plugin cannot.
//   pure       It does no I/O.
//   support    It holds what several packages need, and is not public: it has no `longshore/` subpath or API report.
export const architecture = {
  core: { imports: [], pure: true },
  readiness: { imports: ["core"], pure: true, layers: ["internal", "predicates", "rules"] },
  manifests: { imports: ["core"], pure: true },
  waiter: { imports: ["core"] },
  yaml: { imports: ["core"], support: true },
  lock: { imports: ["core"], support: true },
  net: { imports: ["core", "waiter"], support: true },
  registry: {
    imports: ["core", "waiter", "net", "lock"],
    layers: ["plugin", "transfer", "remote", "auth", "store", "oci"],
    resources: ["plugin/**"],
  },
  "ssh-provisioner": {
    imports: ["core", "waiter", "net"],
    layers: ["resources", "files", "commands", "connection"],
    resources: ["plugin.ts", "resources/**"],
  },
  kube: {
    imports: ["core", "waiter", "readiness", "net", "yaml", "lock"],
    layers: ["internal", "wait", "diagnosis", "storage", "lease", "informer", "objects", "http", "config"],
  },
  helm: {
    imports: ["core", "waiter", "registry", "net", "yaml"],
    layers: ["internal", "render", "fetch", "chart", "values", "template", "functions", "go"],
  },
  deployer: {
    imports: ["core", "waiter", "readiness", "kube", "registry", "helm", "net", "yaml", "lock"],
    layers: ["plugin", "actions", "extensions", "storage", "charts", "helm", "objects", "manifests", "spec"],
    resources: ["plugin/**"],
  },
  engine: {
    imports: ["core", "waiter", "lock"],
    layers: ["apply", "plan", "run", "state"],
  },
  operator: {
    imports: ["core", "waiter", "kube", "engine"],
    layers: ["server", "controller", "reconcile", "status", "manifests", "config"],
  },
  testing: {
    imports: ["core", "waiter", "kube", "lock"],
    layers: [
      "check-resource",
      "cluster",
      "simulated-node",
      "real-node",
      "registry",
      "ssh",
      "programs",
      "sandbox",
    ],
  },
  cli: { imports: ["core", "engine"] },
  typegen: { imports: ["core", "kube", "helm", "deployer", "cli"], support: true },
};
