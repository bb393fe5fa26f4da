import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { digestsOf, image, MiB, noise } from "../../test/content.js";
import { fakeRegistry } from "../../test/fake-registry.js";
import { blobsIn, scratch } from "../../test/setup.js";

const large = noise(6 * MiB);
const app = image([large, noise(1000, 1)]);

// The small disk exists only in a mount namespace, so what it holds is copied out after each run.
const script = `
  mount -t tmpfs -o size=2m small disk && "$@" && cp -r disk full &&
  mount -o remount,size=16m disk && "$@" && cp -r disk roomy`;

test.each(["cache", "to"])(
  "a real disk that fills up under `%s` leaves no bad blob, and the next run completes",
  async (place) => {
    const cwd = scratch();
    mkdirSync(join(cwd, "disk"));
    const op = { name: (await fakeRegistry()).put(app), cache: "cache", to: "layout", [place]: "disk" };
    const pull = [
      process.execPath,
      join(import.meta.dirname, "../../test/pull-process.js"),
      JSON.stringify(op),
    ];
    const { stdout } = await promisify(execFile)("unshare", ["--mount", "sh", "-c", script, "sh", ...pull], {
      cwd,
    });
    expect(stdout).toBe("REGISTRY_DISK_FULL\npulled\n");
    expect(blobsIn(join(cwd, "full"))).not.toContain(large.digest);
    expect(blobsIn(join(cwd, "roomy"))).toEqual(digestsOf(app));
  },
);
