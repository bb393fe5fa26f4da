import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { secret } from "@longshore/core";
import { describe, expect, it, type TestContext, vi } from "vitest";
import { chartYaml, configMap, helm4 } from "../../test/helm.js";
import { scratchFolder } from "../../test/scratch-files.js";
import { caught, cluster, dataOf, namespace, prints, renderWith, shared } from "../../test/render.js";
import { prepareChart } from "./prepare.js";

describe.concurrent("the helm program", () => {
  async function script(context: TestContext, body: string): Promise<string> {
    const path = join(await scratchFolder({}, context), "helm");
    // A process that another test forks while the file is open would make running it fail with ETXTBSY.
    writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
    return path;
  }

  /** The real helm, which first notes its arguments, its environment and its kubeconfig. */
  async function spy(context: TestContext) {
    const command = await script(
      context,
      `{ echo "$@"; env; cat "$KUBECONFIG"; } >> "$0.log" 2>&1\nexec "${helm4.command}" "$@"`,
    );
    return { command, log: () => readFile(`${command}.log`, "utf8") };
  }

  it("gets no secret and no credentials in its arguments, environment or kubeconfig", async (context) => {
    const { command, log } = await spy(context);
    const files = prints({ password: ".Values.password", version: ".Capabilities.KubeVersion" });
    const rendered = await renderWith(command, context, files, { values: { password: secret("hunter2") } });
    expect(dataOf(rendered).a).toMatchObject({ password: "hunter2" });
    expect(await log()).toContain("--dry-run=server");
    for (const hidden of ["hunter2", shared.token, "client-key"]) expect(await log()).not.toContain(hidden);
  });

  it("runs once, and with no server, for a chart that reads nothing of the cluster", async (context) => {
    const { command, log } = await spy(context);
    await renderWith(command, context, {
      ...prints({}),
      "README.md": 'Uses no .Capabilities or lookup "v1"',
    });
    expect((await log()).match(/^(template|version) /gm)).toEqual(["template "]);
    expect(await log()).not.toMatch(/--dry-run|"server"/);
  });

  it("is asked for by name when it is missing or too old", async (context) => {
    expect(await caught(renderWith("no-such-helm", context, prints({})))).toMatchObject({
      code: "CHART_HELM_MISSING",
      message: expect.stringMatching(/"no-such-helm" was not found.*helm\.sh\/docs\/intro\/install/),
    });
    const old = await script(context, "echo v3.2.1");
    expect(await caught(renderWith(old, context, prints({})))).toMatchObject({
      code: "CHART_HELM_MISSING",
      message: expect.stringContaining("is version 3.2"),
    });
  });

  it("is killed by an abort", async (context) => {
    const command = await script(context, 'echo $$ > "$0.pid"\nexec sleep 600');
    const stop = new AbortController();
    const rendering = caught(renderWith(command, context, prints({}), { signal: stop.signal }));
    const pid = () => readFile(`${command}.pid`, "utf8").then(Number, () => 0);
    await context.expect.poll(pid, { timeout: 30_000 }).toBeGreaterThan(0);
    stop.abort();
    expect(await rendering).toMatchObject({ code: "ABORTED" });
    const id = await pid();
    // The abort sends SIGKILL, and does not wait for the process to be reaped.
    await vi.waitFor(() => expect(() => process.kill(id, 0)).toThrow("ESRCH"), { timeout: 30_000 });
  });

  it("gives way to a renderer of your own", async (context) => {
    const chart = await scratchFolder({ "Chart.yaml": chartYaml("web") }, context);
    const prepared = await prepareChart(
      { chart, name: "shop", namespace },
      {
        cluster,
        renderer: {
          render: ({ release, values }) =>
            Promise.resolve({
              templates: [{ path: "web/a", content: configMap(release.name) }],
              crds: [],
              notes: "",
              values,
            }),
        },
      },
    );
    expect(Object.keys(dataOf(await prepared.render({ revision: 1, isUpgrade: false })))).toEqual(["shop"]);
  });
});
