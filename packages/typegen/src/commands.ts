import type { CommandGroup } from "@longshore/cli/internal";

// The package's one lazy boundary: every run of `longshore` loads this file.
const load = () => import("./generate.js");

const OUT = { "-o, --out <file>": "write to this file, and not to standard output" };

/** `longshore types`. */
export const typesCommands: CommandGroup = {
  name: "types",
  description: "write TypeScript types for a chart's values or for CRDs",
  commands: [
    {
      usage: "chart <chart>",
      description:
        "write the type of a chart's values; <chart> is a directory, an archive, a URL or repo/chart",
      options: {
        "--repo <url>": "the repository that has the chart of this name",
        "--chart-version <range>": "the version of a remote chart (default: the newest)",
        "--name <type>": "the name of the type (default: Values)",
        ...OUT,
      },
      run: async ([chart = ""], options, signal) => (await load()).generateValues(chart, options, signal),
    },
    {
      usage: "crds [sources...]",
      description:
        "write the types of custom resources; sources are files, directories, globs or URLs of CRDs",
      options: {
        "--cluster": "read the CRDs of the kubeconfig's current cluster",
        "--context <name>": "read the CRDs of the cluster of this kubeconfig context",
        "--group <groups...>": "only these API groups and their subgroups",
        "--name <type>": "the name of the union of all kinds (default: CustomResource)",
        ...OUT,
      },
      run: async (sources, options, signal) => (await load()).generateCrds(sources, options, signal),
    },
  ],
};
