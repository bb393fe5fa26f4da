import { describe } from "vitest";
import { conditions, kindOf, verdicts } from "../../../test/cases.js";

describe("configuration that nothing reports on", () => {
  verdicts(
    [
      "metallb.io/v1beta1 L2Advertisement",
      "crd.projectcalico.org/v1 IPPool",
      "operator.tigera.io/v1 ImageSet",
      "policy.networking.k8s.io/v1alpha1 AdminNetworkPolicy",
      "projectcontour.io/v1 TLSCertificateDelegation",
      "kyverno.io/v2 ClusterCleanupPolicy",
      "policies.kyverno.io/v1beta1 DeletingPolicy",
      "operator.victoriametrics.com/v1beta1 VMServiceScrape",
      "secrets.hashicorp.com/v1beta1 VaultAuthGlobal",
      "clickhouse.altinity.com/v1 ClickHouseInstallationTemplate",
      "services.k8s.aws/v1alpha1 FieldExport",
      "getambassador.io/v3alpha1 Host",
    ].map((name) => ["that exists", kindOf(...(name.split(" ") as [string, string]))(), "ready"]),
  );
});

describe("configuration that is reported on", () => {
  const analysed = (level: string) =>
    kindOf(
      "networking.istio.io/v1",
      "VirtualService",
    )({ validationMessages: [{ level, type: { code: "IST0101" } }] });
  const bgp = kindOf("cilium.io/v2", "CiliumBGPClusterConfig");
  const monitor = (accepted: string) =>
    kindOf(
      "monitoring.coreos.com/v1",
      "ServiceMonitor",
    )({ bindings: [conditions("Accepted=True @2"), conditions(accepted)] });
  const autoscaler = kindOf("autoscaling.k8s.io/v1", "VerticalPodAutoscaler");
  const rule = kindOf("operator.victoriametrics.com/v1beta1", "VMRule");
  const binding = kindOf("elbv2.k8s.aws/v1beta1", "TargetGroupBinding");
  verdicts([
    ["with an error", analysed("ERROR"), "stuck", "IST0101"],
    ["with a warning", analysed("WARNING"), "ready"],
    ["invalid", kindOf("cilium.io/v2", "CiliumNetworkPolicy")(conditions("Valid=False")), "stuck"],
    ["in force", bgp(conditions("cilium.io/MissingPeerConfigs=False")), "ready"],
    ["without its peer's configuration", bgp(conditions("cilium.io/MissingPeerConfigs=True")), "stuck"],
    ["accepted by all", monitor("Accepted=True @2"), "ready"],
    ["that one has yet to read again", monitor("Accepted=False @1"), "pending"],
    ["refused by one", monitor("Accepted=False InvalidConfiguration @2"), "stuck"],
    ["with no recommendation yet", autoscaler(conditions("RecommendationProvided=False")), "ready"],
    ["with a target that it cannot scale", autoscaler(conditions("ConfigUnsupported=True")), "pending"],
    [
      "applied",
      rule({ updateStatus: "operational", ...conditions("a.vmalert.victoriametrics.com/Applied=True") }),
      "ready",
    ],
    ["that nothing selects any more", rule({ updateStatus: "ignored" }), "ready"],
    [
      "refused by one of two",
      rule({ updateStatus: "operational", ...conditions("a.vmalert.victoriametrics.com/Applied=False") }),
      "stuck",
    ],
    ["whose targets are not registered", binding(), "pending"],
    ["whose targets are registered", binding({ observedGeneration: 2 }), "ready"],
    [
      "beside another",
      kindOf(
        "operators.coreos.com/v1",
        "OperatorGroup",
      )(conditions("MultipleOperatorGroup=True MultipleOperatorGroupsFound")),
      "stuck",
    ],
    [
      "whose tag cannot be imported",
      kindOf("image.openshift.io/v1", "ImageStream")({ tags: [conditions("ImportSuccess=False NotFound")] }),
      "stuck",
    ],
    ["that its operator has yet to install", kindOf("metallb.io/v1beta1", "MetalLB")(), "pending"],
  ]);
});
