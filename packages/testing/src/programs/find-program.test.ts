import {
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { waitUntil } from "@longshore/waiter";
import { currentProcess } from "@longshore/lock";
import { describe, expect, vi } from "vitest";
import { failure, script, test } from "../../test/scratch.js";
import { findProgram, type ProgramEvent } from "../index.js";

/** A machine whose PATH is two empty directories. */
function machine(folder: string) {
  const [first, second] = [join(folder, "first"), join(folder, "second")];
  const env: NodeJS.ProcessEnv = { PATH: `${first}:${second}`, LONGSHORE_CACHE: join(folder, "cache") };
  const events: ProgramEvent[] = [];
  const calls = join(folder, "calls");
  return {
    first,
    second,
    env,
    events,
    cache: join(folder, "cache/programs-v1"),
    find: (name: string, options: { version?: string; signal?: AbortSignal } = {}) =>
      findProgram(name, { env, onEvent: (event) => events.push(event), ...options }),
    /** A conda client that notes its arguments, runs `before`, and installs a helm. */
    conda(name = "micromamba", before = "") {
      const install = `mkdir -p "$4/bin"; echo 'exit' >"$4/bin/helm"; chmod +x "$4/bin/helm"`;
      return script(second, name, `echo ${name} "$@" >>${calls}\n${before}\n${install}`);
    },
    calls: () => readFileSync(calls, "utf8").trim().split("\n"),
  };
}

describe("the search", () => {
  test("goes from the override to LONGSHORE_BIN, PATH and the cache", async ({ folder }) => {
    const { first, second, env, cache, find } = machine(folder);
    const places = [join(folder, "override"), join(folder, "bin"), first, second];
    const programs = [...places, join(cache, "kubernetes-server-1.34.3/bin")].map((place) =>
      script(place, "kube-apiserver"),
    );
    env.LONGSHORE_KUBE_APISERVER = programs[0];
    env.LONGSHORE_BIN = places[1];
    for (const program of programs) {
      expect(await find("kube-apiserver")).toBe(program);
      rmSync(program);
      delete env.LONGSHORE_KUBE_APISERVER;
    }
  });

  test("does not pass over an override that is wrong", async ({ folder }) => {
    const { first, env, find } = machine(folder);
    script(first, "helm");
    env.LONGSHORE_HELM = folder;
    expect((await failure(find("helm"))).message).toContain(`LONGSHORE_HELM is ${folder}, which is not`);
  });

  test.for<[string, (folder: string) => unknown]>([
    ["a directory", (folder) => mkdirSync(join(folder, "kubectl"))],
    ["a file that cannot run", (folder) => writeFileSync(join(folder, "kubectl"), "")],
    ["gcloud's dispatcher", (folder) => ["kubectl", "kubectl.1.33"].map((name) => script(folder, name))],
  ])("passes over %s", async ([, plant], { folder }) => {
    const { first, second, find } = machine(folder);
    mkdirSync(first);
    plant(first);
    const real = script(second, "kubectl");
    expect(await find("kubectl")).toBe(real);
  });

  test("passes over another version than the one asked for", async ({ folder }) => {
    const { first, second, find, conda, calls } = machine(folder);
    const [four, three] = [
      script(first, "helm", "echo v4.2.0+g1"),
      script(second, "helm", "echo v3.19.0+g1"),
    ];
    expect([await find("helm"), await find("helm", { version: "3" })]).toEqual([four, three]);
    conda();
    await find("helm", { version: "3.1" });
    expect(calls()[0]).toMatch(/ kubernetes-helm=3\.1$/);
  });

  test.for([
    ["runc", 'run "apt-get install runc", or set LONGSHORE_RUNC to its path'],
    ["my-tool", "put my-tool on PATH, or set LONGSHORE_MY_TOOL to its path"],
    [
      "sshd",
      'run "apt-get install openssh-server", or install micromamba, with which Longshore fetches openssh=10.5p1 from conda-forge, or set LONGSHORE_SSHD to its path',
    ],
  ])("ends in one error that says how to get %s", async ([name, ways], { folder }) => {
    expect(await failure(machine(folder).find(name))).toMatchObject({
      code: "TESTING_PROGRAM_MISSING",
      message: `${name} was not found. Either ${ways}.`,
    });
  });
});

describe("the cache", () => {
  test.for([[["conda", "mamba", "micromamba"]], [["conda", "mamba"]], [["conda"]]])(
    "is filled by the last of %o, from conda-forge alone",
    async ([clients], { folder }) => {
      const { find, conda, calls } = machine(folder);
      for (const client of clients) conda(client);
      await find("helm", { version: "3" });
      expect(
        calls()
          .join()
          .replace(/--prefix \S+/, "--prefix P"),
      ).toBe(
        `${clients.at(-1)} create --yes --prefix P --override-channels --channel conda-forge kubernetes-helm=3.19.0`,
      );
    },
  );

  test("is filled once, however many ask", async ({ folder }) => {
    const { find, conda, calls } = machine(folder);
    conda();
    const paths = await Promise.all([find("helm"), find("helm"), find("helm")]);
    expect(new Set([...paths, await find("helm")]).size).toBe(1);
    expect(calls()).toHaveLength(1);
  });

  test("shows progress on standard error, also while the client is silent", async ({
    folder,
    onTestFinished,
  }) => {
    const { env, cache, conda } = machine(folder);
    conda("micromamba", `until [ -e ${folder}/go ]; do sleep 0.02; done`);
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers().restoreAllMocks());

    const finding = findProgram("helm", { env });
    // The lock's heartbeat, and the progress report.
    await waitUntil(() => vi.getTimerCount() === 2, { interval: 10 });
    vi.advanceTimersByTime(5000);
    writeFileSync(join(folder, "go"), "");
    await finding;
    expect(write.mock.calls.flat()).toEqual([
      "longshore: Installing kubernetes-helm=4.2.0 from conda-forge with micromamba\n",
      "longshore: Still installing kubernetes-helm=4.2.0 (5s)\n",
      `longshore: Installed kubernetes-helm=4.2.0 in ${cache}/kubernetes-helm-4.2.0\n`,
    ]);
  });

  test("keeps nothing of an installation that fails or is cancelled", async ({ folder }) => {
    const { cache, find, conda } = machine(folder);
    conda("micromamba", 'mkdir "$4"; echo "No route to the channel"; exit 7');
    expect(await failure(find("helm"))).toMatchObject({
      code: "TESTING_INSTALL_FAILED",
      message: expect.stringMatching(
        /could not install kubernetes-helm=4\.2\.0 \(7\)[^]*No route to the channel/,
      ),
    });
    expect(readdirSync(cache)).toEqual([]);

    conda("micromamba", `touch ${folder}/started; sleep 600`);
    const cancel = new AbortController();
    const finding = failure(find("helm", { signal: cancel.signal }));
    await waitUntil(() => readdirSync(folder).includes("started"), { interval: 10 });
    cancel.abort();
    expect(await finding).toMatchObject({ code: "ABORTED" });
    expect(readdirSync(cache)).toEqual([]);
  });

  test.for([
    ["a process that has died", JSON.stringify({ ...currentProcess(), started: "0" })],
    ["another machine", JSON.stringify({ machine: "elsewhere", pid: 1 })],
    ["nobody", "?"],
  ])("is not held up by the lock of %s", async ([, holder], { folder }) => {
    const { cache, events, find, conda } = machine(folder);
    conda();
    mkdirSync(cache, { recursive: true });
    symlinkSync(holder, join(cache, "lock"));
    await find("helm");
    expect(events.map(({ type }) => type)).not.toContain("testing.waiting");
  });

  test("is filled again when an entry's directory was removed", async ({ folder }) => {
    const { find, conda, calls } = machine(folder);
    conda();
    rmSync(dirname(dirname(realpathSync(await find("helm")))), { recursive: true });
    await find("helm");
    expect(calls()).toHaveLength(2);
  });
});
