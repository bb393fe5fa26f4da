import { definePlugin } from "@longshore/core";
import { describe, expect, test } from "vitest";
import { combineOperators, operatorFor } from "./index.js";

// `build()` makes no request, so a cluster that would refuse any will do.
const refuse = () => Promise.reject(new Error("No request was expected."));
const cluster = { namespace: "system", watch: refuse, apply: refuse };
const shop = { apiVersion: "example.com/v1", kind: "Shop" };
const shops = operatorFor(cluster)
  .for(shop)
  .withProgram(() => {});

describe("build()", () => {
  test("names all that is missing", () => {
    expect(() => operatorFor(cluster).build()).toThrow(/kind: is required\n.*program: is required/);
    expect(() =>
      operatorFor(Promise.resolve(cluster))
        .for(shop)
        .withProgram(() => {})
        .build(),
    ).toThrow("await connectCluster()");
  });

  test.for([
    "",
    "shop",
    "example/shop",
    "Example.com/shop",
    "example.com/",
    "example.com/a/b",
    "example.com/a b",
    `example.com/${"a".repeat(64)}`,
  ])("refuses the finalizer %j", (finalizer) =>
    expect(() => shops.withOptions({ finalizer }).build()).toThrow(
      /options\.finalizer: expected a domain, a slash and a name/,
    ),
  );

  test.for([
    [{ namespace: "a" }, "did you mean namespaces?"],
    [{ namespaces: [] }, "expected at least one"],
    [{ name: "a..b" }, "expected a DNS name"],
    [{ concurrency: 0 }, "expected a positive integer"],
    [{ resync: "often" }, "options.resync: expected milliseconds"],
    [{ leaseDuration: 10 }, "options.leaseDuration: expected from 1 second"],
    [{ leaseDuration: Infinity }, "options.leaseDuration: expected from 1 second"],
    [{ resync: 0 }, "give Infinity to turn it off"],
    [{ backoff: { jitter: 10 } }, "options.backoff.jitter: expected a number from 0 to 1"],
    [{ shard: "A" }, "options.shard: expected a DNS label"],
    [{ endpoints: {} }, "options.endpoints.port: is required"],
  ])("refuses the options %j", ([options, message]) =>
    expect(() => shops.withOptions(options).build()).toThrow(message),
  );

  test("asks for a name where the kind's is too long", () => {
    const long = operatorFor(cluster)
      .for({ ...shop, kind: "Shop".repeat(14) })
      .withProgram(() => {});
    expect(() => long.build()).toThrow("options.name: expected a DNS name");
    expect(long.withOptions({ name: "shop" }).build()).toHaveProperty("run");
  });

  test("refuses a second program, and two plugins with one name", () => {
    expect(() => shops.withProgram(() => {})).toThrow("program: was given twice");
    const dns = definePlugin({ name: "dns" });
    expect(() => shops.withPlugins(dns, dns).build()).toThrow(/dns/);
  });

  test("leaves the builder as it was", () => {
    shops.withOptions({ finalizer: "bad" });
    expect(shops.build().crd().metadata.name).toBe("shops.example.com");
  });
});

describe("rbac()", () => {
  const grants = (builder, rules?) =>
    builder
      .build()
      .rbac({ serviceAccount: "shops", rules })
      .flatMap(({ metadata, rules = [] }) =>
        rules.map((rule) => `${metadata.namespace ?? "*"} ${rule.resources}: ${rule.verbs.join(" ")}`),
      );

  test("keeps Secrets and Leases to the state's namespace", () => {
    expect(grants(shops.watches({ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy" }))).toEqual([
      "* shops: get list watch patch",
      "* shops/status: patch",
      "* events: get create patch",
      "* networkpolicies: list watch",
      "system secrets: get list create update delete",
      "system leases: get create update delete",
    ]);
  });

  test("grants nothing cluster-wide to an operator of some namespaces", () => {
    const own = [{ apiGroups: [""], resources: ["services"], verbs: ["patch"] }];
    const lines = grants(shops.withOptions({ namespaces: ["a", "b"] }), own);
    expect(new Set(lines.map((line) => line.split(" ")[0]))).toEqual(new Set(["a", "b", "system"]));
    expect(lines).toEqual(expect.arrayContaining(["a services: patch", "b services: patch"]));
  });
});

describe("combineOperators()", () => {
  const banks = operatorFor(cluster)
    .for({ ...shop, kind: "Bank" })
    .withProgram(() => {});

  test("gives one role for all kinds, with no rule twice, and their CRDs", () => {
    const combined = combineOperators([shops.build(), banks.build()], { name: "town" });
    const roles = combined.rbac({ serviceAccount: "town" }).filter(({ rules }) => rules);
    expect(
      roles.map(({ metadata, rules }) => [metadata.name, rules.flatMap(({ resources }) => resources)]),
    ).toEqual([
      ["longshore:town", ["shops", "shops/status", "events", "banks", "banks/status"]],
      ["longshore:town", ["secrets", "leases"]],
    ]);
    expect(combined.crds().map(({ metadata }) => metadata.name)).toEqual([
      "shops.example.com",
      "banks.example.com",
    ]);
  });

  test.for([
    ["expected at least one", []],
    ["an operator from build()", [shops]],
    ["two have the same name", [shops.build(), shops.build()]],
    ["the same shard", [shops.build(), banks.withOptions({ shard: "a" }).build()]],
    [
      "the same cluster",
      [
        banks.build(),
        operatorFor({ ...cluster })
          .for(shop)
          .withProgram(() => {})
          .build(),
      ],
    ],
  ])("refuses with %j", ([message, operators]) => expect(() => combineOperators(operators)).toThrow(message));
});
