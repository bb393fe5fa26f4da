// The project that the command's tests run. NOTES is what it declares, and the working folder holds its state.
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { resourceCommands, secret } from "@longshore/core";
import { createStack, fileState, keyCipher } from "@longshore/engine";

async function write({ text }, ...rest) {
  const { id, emit, signal } = rest.at(-1);
  if (text === "fail") throw new Error("no luck");
  if (text === "stray") void Promise.reject(new Error("nobody awaits this"));
  if (["wait", "deaf", "stray"].includes(text)) {
    // Left open, which must not keep the command from ending.
    setInterval(() => undefined, 1000);
    emit({
      type: "test.sent",
      subject: "upload",
      message: "site.tar",
      transfer: { done: 1024, total: 2048 },
    });
    emit({ type: "test.pending", subject: "pods", message: "1 of 3 \x1b]0;title\x07replicas" });
    await (text === "deaf" ? new Promise(() => undefined) : once(signal, "abort"));
    signal.throwIfAborted();
  }
  writeFileSync(id, text);
  return { text };
}

const note = {
  check: (input) => input,
  create: write,
  update: write,
  delete: async (_, { id }) => rmSync(id, { force: true }),
  read: async (_, { id }) => (existsSync(id) ? { text: readFileSync(id, "utf8") } : undefined),
};

async function close() {
  if (process.env.LATE) void Promise.reject(new Error("nobody awaits this"));
  await setImmediate();
}

const commands = [
  { name: "show", declared: true, run: async ({ input }) => ({ text: `\t${input.text}` }) },
  {
    name: "append",
    mutates: true,
    run: async ({ output }, args, { id }) => (writeFileSync(id, output.text + args), { text: "appended" }),
  },
].map((command) => ({ plugin: "fs", kind: "note", description: "a test", ...command }));

// On this clock the engine never gives up on a resource that ignores its signal, so only the command can.
const stoppedClock = { now: () => 0, sleep: () => new Promise(() => undefined) };

export const stack = createStack({
  name: "notes",
  plugins: [
    { name: "fs", resources: { note }, contributes: commands.map(resourceCommands.contribute), close },
  ],
  state: fileState(".longshore"),
  cipher: keyCipher(process.env.KEY ?? "test"),
  clock: process.env.NOTES?.includes("deaf") ? stoppedClock : undefined,
});

export async function program({ fs }) {
  console.log("the program speaks");
  const notes = Object.entries(JSON.parse(process.env.NOTES ?? "{}"));
  await Promise.all(notes.map(([id, text]) => fs.note(id, { text })));
  return { count: notes.length, password: process.env.SECRET && secret(process.env.SECRET) };
}
