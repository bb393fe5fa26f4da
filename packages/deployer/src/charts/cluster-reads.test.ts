import { expect, test } from "vitest";
import { clusterReads } from "./cluster-reads.js";

const READS = '{{ .Capabilities.KubeVersion }} {{ lookup "v1" "Secret" "a" "b" }}';

test.for([
  ["templates/b.yaml", "", true],
  ["charts/db/values.yaml", "", true],
  ["plan.json", "", false],
  ["crds/a.yaml", "", false],
  ["files/a.conf", '{{ tpl (.Files.Get "files/a.conf") . }}', true],
  ["crds/a.yaml", '{{ tpl (.Files.Get "crds/a.yaml") . }}', true],
  ["README.md", '{{ tpl (.Files.Get "README.md") . }}', true],
] as const)("what %s reads of the cluster counts beside the template %j: %s", ([path, template, counts]) => {
  const files = new Map([
    ["templates/a.yaml", Buffer.from(template)],
    [path, Buffer.from(READS)],
  ]);
  expect(clusterReads(files, {})).toEqual({ capabilities: counts, lookup: counts });
});
