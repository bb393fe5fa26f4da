import { isSecret, reveal, type Secret, secret } from "@longshore/core";
import { describe, expectTypeOf } from "vitest";
import { chartFiles, configMap, secretOf, service } from "../../test/objects.js";
import { failureOf, test } from "../../test/release.js";
import { scratchFolder } from "../../test/scratch-files.js";

const mapRef = (name: string) => ({ apiVersion: "v1", kind: "ConfigMap", name });

describe.concurrent("exports", () => {
  test("come from values, from objects and through references, typed by their keys", async ({
    site: { deployer, ref },
    expect,
    onTestFinished,
  }) => {
    const objects = [
      service("web"),
      secretOf("login", { password: "pässword" }),
      configMap("pointer", { secret: "login" }),
    ];
    const chart = await scratchFolder(chartFiles(objects, { "values.yaml": "replicas: 3\n" }), {
      onTestFinished,
    });
    const run = () =>
      deployer.reconcile({
        ...ref,
        chart,
        values: { token: secret("a token") },
        updateOnChangeOnly: true,
        exports: {
          replicas: { path: ".Values.replicas", type: "number" },
          token: { path: ".Values.token", secret: true },
          ports: {
            from: { apiVersion: "v1", kind: "Service", name: "web" },
            path: ".spec.ports[*].port",
            type: "list",
          },
          password: {
            from: mapRef("pointer"),
            via: { apiVersion: "v1", kind: "Secret", path: ".data.secret" },
            path: ".data.password",
          },
        },
      });
    // The second run is skipped, and gives the stored ones.
    for (const { exports } of [await run(), await run()]) {
      expectTypeOf(exports.replicas).toEqualTypeOf<number>();
      expectTypeOf(exports.password).toEqualTypeOf<Secret>();
      expect(exports).toMatchObject({ replicas: 3, ports: [443] });
      expect(
        [exports.token, exports.password].map((value) => isSecret(value) && reveal<unknown>(value)),
      ).toEqual(["a token", "pässword"]);
    }
  });

  test("a bad path into values fails before any write", async ({ site, expect, onTestFinished }) => {
    const chart = await scratchFolder(chartFiles([configMap("a")]), { onTestFinished });
    expect(
      await failureOf(
        site.deployer.reconcile({ ...site.ref, chart, exports: { x: { path: ".Values.nope" } } }),
      ),
    ).toMatchObject({ code: "RELEASE_EXPORT_FAILED" });
    expect(site.objectWrites()).toEqual([]);
  });

  test("wait for a field that is not there yet, but not for a permission", async ({ site, expect }) => {
    const { deployer, ref, edit, namespace } = site;
    const exports = { late: { from: mapRef("a"), path: ".data.late" } };
    const running = deployer.reconcile({ ...ref, manifests: [configMap("a")], exports });
    await site.reached("export late");
    await edit("ConfigMap", "a", { data: { late: "here" } });
    expect((await running).exports).toEqual({ late: "here" });

    const stranger = await site.connectAs({ user: namespace });
    const denied = site
      .deployerWith({ targets: { stranger } })
      .reconcile({ ...ref, manifests: [], exports: { late: { ...exports.late, target: "stranger" } } });
    expect(await failureOf(denied)).toMatchObject({ code: "KUBE_FORBIDDEN", retryable: false });
  });
});
