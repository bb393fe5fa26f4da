import { conditionsOf, requireCondition, failIfCondition } from "../../conditions.js";
import { stringAt } from "../../object.js";
import type { Rule } from "../../rule.js";
import { failed, pending, ready, stuck, type Verdict, worst } from "../../verdict.js";
import { describePhase } from "../generic.js";

function assessCertificate(certificate: unknown): Verdict {
  const conditions = conditionsOf(certificate);
  const verdict = requireCondition(conditions, "Ready");
  // Issuing is removed on success, and is False between the attempts that fail.
  const failing = verdict.status === "ready" ? undefined : failIfCondition(conditions, "Issuing", "False");
  return failing ?? failIfCondition(conditions, "Issuing", "True", pending) ?? verdict;
}

function assessRequest(request: unknown): Verdict {
  const conditions = conditionsOf(request);
  const final = /^(Failed|Denied)$/.test(conditions.get("Ready")?.reason ?? "");
  return worst([
    requireCondition(conditions, "Ready", final ? failed : pending),
    failIfCondition(conditions, "Denied", "True", failed),
    failIfCondition(conditions, "InvalidRequest", "True", failed),
  ]);
}

/** In ACME, `ready` means ready to be finalized (RFC 8555, section 7.1.6). Only `valid` is done. */
function assessAcme(object: unknown): Verdict {
  const state = stringAt(object, "status.state") ?? "";
  const verdict = state === "valid" ? ready : /^(invalid|expired|errored)$/.test(state) ? failed : pending;
  return verdict(...describePhase(object, "status.state"));
}

export const certManagerRules: Rule[] = [
  { group: "cert-manager.io", kind: "Certificate", assess: assessCertificate },
  { group: "cert-manager.io", kind: "CertificateRequest", assess: assessRequest },
  {
    group: "cert-manager.io",
    kind: ["Issuer", "ClusterIssuer"],
    assess: (issuer) => requireCondition(conditionsOf(issuer), "Ready", stuck),
  },
  { group: "acme.cert-manager.io", assess: assessAcme },
];
