import { createHash, randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { basename, dirname, join } from "node:path";
import { describe, expect } from "vitest";
import { failure, script, test } from "../../test/scratch.js";
import { serve } from "../../test/serve.js";
import { findProgram, type ProgramEvent } from "../index.js";
import { run } from "../sandbox/process.js";

const [ARCH, UNAME] = process.arch === "x64" ? ["amd64", "x86_64"] : ["arm64", "arm64"];
const KUBECTL = `/dl.k8s.io/release/v1.34.3/bin/linux/${ARCH}/kubectl`;
const HELM = `/get.helm.sh/helm-v4.2.0-linux-${ARCH}.tar.gz`;
const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

type Answer = string | Buffer | ((response: ServerResponse) => unknown);

/** A machine with no conda client, and a server that stands in for the makers'. */
async function mirror(folder: string, files: Record<string, Answer>) {
  const server = await serve(({ url = "" }, response) => {
    const answer = files[url];
    if (typeof answer === "function") answer(response);
    else if (answer === undefined) response.writeHead(404).end();
    else response.end(answer);
  });
  const env = { PATH: "", LONGSHORE_CACHE: folder, LONGSHORE_DOWNLOAD_MIRROR: server.url };
  const events: ProgramEvent[] = [];
  const find = (name: string) => findProgram(name, { env, onEvent: (event) => events.push(event) });
  return { ...server, events, find, cached: () => readdirSync(join(folder, "programs-v1")) };
}

describe.concurrent("with no conda client", () => {
  test("a bare program is downloaded once, with progress", async ({ folder, own }) => {
    const program = randomBytes(2 ** 20);
    const files = { [KUBECTL]: program, [`${KUBECTL}.sha256`]: sha256(program) };
    const { find, events, stop } = await own(mirror(folder, files));
    const path = await find("kubectl");
    expect(sha256(readFileSync(path))).toBe(sha256(program));
    expect(events.at(-2)).toMatchObject({
      type: "testing.progress",
      transfer: { done: 2 ** 20, total: 2 ** 20 },
    });
    await stop();
    expect(await find("kubectl")).toBe(path);
  });

  const release = (repository: string, version: string, ...files: string[]) =>
    files.map((file) => `/github.com/${repository}/releases/download/v${version}/${file}`);
  const etcd = `etcd-v3.4.16-linux-${ARCH}`;
  test.for([
    [`linux-${ARCH}/helm`, HELM, `${HELM}.sha256sum`],
    [`${etcd}/etcd`, ...release("etcd-io/etcd", "3.4.16", `${etcd}.tar.gz`, "SHA256SUMS")],
    [
      "crane",
      ...release(
        "google/go-containerregistry",
        "0.21.6",
        `go-containerregistry_Linux_${UNAME}.tar.gz`,
        "checksums.txt",
      ),
    ],
    [
      "oras",
      ...release("oras-project/oras", "1.2.3", `oras_1.2.3_linux_${ARCH}.tar.gz`, "oras_1.2.3_checksums.txt"),
    ],
  ])("%s is taken from its makers' archive", async ([member, path, sums], { folder, own }) => {
    script(join(folder, dirname(member)), basename(member), "echo works");
    await run(["tar", "-czf", "archive", member], { cwd: folder });
    const archive = readFileSync(join(folder, "archive"));
    const list = `${sha256("")}  another.tar.gz\n${sha256(archive)}  ${basename(path)}\n`;
    const { find } = await own(mirror(folder, { [path]: archive, [sums]: list }));
    expect(await run([await find(basename(member))])).toBe("works\n");
  });

  test.for([
    ["differs", sha256("the makers' bytes"), "TESTING_CHECKSUM_MISMATCH"],
    ["is for another file", `${sha256("bytes")}  kubelet`, "TESTING_CHECKSUM_MISMATCH"],
    ["is a login page", "<html>", "TESTING_CHECKSUM_MISMATCH"],
    ["is absent", undefined, "TESTING_INSTALL_FAILED"],
  ])("nothing is installed if the checksum %s", async ([, sum, code], { folder, own }) => {
    const files = { [KUBECTL]: "bytes", ...(sum && { [`${KUBECTL}.sha256`]: sum }) };
    const { find, cached } = await own(mirror(folder, files));
    expect(await failure(find("kubectl"))).toMatchObject({ code });
    expect(cached()).toEqual([]);
  });

  test("a download that is refused and then cut is tried again", async ({ folder, own }) => {
    const answers = [
      (response: ServerResponse) => response.writeHead(503).end(),
      (response: ServerResponse) =>
        response.writeHead(200, { "content-length": 5 }).write("by", () => response.destroy()),
      (response: ServerResponse) => response.end("bytes"),
    ];
    const { find } = await own(
      mirror(folder, {
        [KUBECTL]: (response) => answers.shift()?.(response),
        [`${KUBECTL}.sha256`]: sha256("bytes"),
      }),
    );
    expect(readFileSync(await find("kubectl"), "utf8")).toBe("bytes");
  });
});
