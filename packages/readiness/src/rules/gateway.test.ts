import { conditions, kindOf, verdicts } from "../../test/cases.js";

const API = "gateway.networking.k8s.io/v1";
const gatewayClass = kindOf(API, "GatewayClass");
const gateway = kindOf(API, "Gateway");
const programmed = conditions("Accepted=True @2", "Programmed=True @2");
const listening = (...entries: string[]) =>
  gateway({ ...programmed, listeners: [{ name: "https", ...conditions(...entries) }] });

verdicts([
  ["as the API server defaults it", gatewayClass(conditions("Accepted=Unknown Pending")), "pending"],
  ["that is accepted", gatewayClass(conditions("Accepted=True")), "ready"],
  ["with bad parameters", gatewayClass(conditions("Accepted=False InvalidParameters")), "stuck"],
  ["that is only accepted", gateway(conditions("Accepted=True")), "pending"],
  [
    "with no address yet",
    gateway(conditions("Accepted=True", "Programmed=False AddressNotAssigned")),
    "pending",
  ],
  [
    "programmed for an older generation",
    gateway(conditions("Accepted=True @2", "Programmed=True @1")),
    "pending",
  ],
  ["that is programmed", listening("Programmed=True", "Conflicted=False"), "ready"],
  [
    "with a bad certificate",
    listening("ResolvedRefs=False InvalidCertificateRef"),
    "stuck",
    "listener https",
  ],
  ["with a listener in conflict", listening("Conflicted=True HostnameConflict"), "stuck"],
  ["that exists", kindOf(API, "ReferenceGrant")(), "ready"],
]);

const route = kindOf(API, "HTTPRoute", { parentRefs: [{ name: "edge" }] });
const by = (name: string, ...entries: string[]) => ({
  parentRef: { kind: "Gateway", namespace: "shop", name },
  ...conditions(...entries),
});
const accepted = by("edge", "Accepted=True @2", "ResolvedRefs=True @2");
const policy = kindOf(API, "BackendTLSPolicy");

verdicts([
  ["with no status", route(), "pending", "Gateway edge"],
  ["that is accepted", route({ parents: [accepted] }), "ready"],
  ["accepted for an older generation", route({ parents: [by("edge", "Accepted=True @1")] }), "pending"],
  [
    "accepted by one parent of two",
    route({ parents: [accepted] }, { parentRefs: [{ name: "edge" }, { name: "inner" }] }),
    "pending",
    "inner",
  ],
  [
    "accepted by another listener",
    route({ parents: [accepted] }, { parentRefs: [{ name: "edge", sectionName: "https" }] }),
    "pending",
  ],
  [
    "refused by a parent that it has left",
    route({ parents: [by("old", "Accepted=False"), accepted] }),
    "ready",
  ],
  ["that is refused", route({ parents: [by("edge", "Accepted=False NotAllowedByListeners")] }), "stuck"],
  [
    "with no backend",
    route({ parents: [by("edge", "Accepted=True", "ResolvedRefs=False BackendNotFound")] }),
    "stuck",
  ],
  [
    "with a rule dropped",
    route({ parents: [by("edge", "Accepted=True", "PartiallyInvalid=True")] }),
    "stuck",
  ],
  ["with no parent", route({ parents: [] }, { parentRefs: [] }), "pending"],
  [
    "that is accepted",
    kindOf(API, "GRPCRoute", { parentRefs: [{ name: "edge" }] })({ parents: [accepted] }),
    "ready",
  ],
  ["that is accepted", policy({ ancestors: [conditions("Accepted=True")] }), "ready"],
  ["that is in conflict", policy({ ancestors: [conditions("Accepted=False Conflicted")] }), "stuck"],
  [
    "whose own reference does not resolve",
    kindOf(
      "gateway.networking.k8s.io/v1",
      "Gateway",
    )(conditions("Accepted=True", "Programmed=True", "ResolvedRefs=False InvalidClientCertificateRef")),
    "stuck",
  ],
]);
