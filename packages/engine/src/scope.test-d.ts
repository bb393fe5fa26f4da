import {
  definePlugin,
  defineResource,
  type GenericResource,
  type ErrorDetails,
  type Plugin,
  type Secret,
} from "@longshore/core";
import { type } from "arktype";
import * as v from "valibot";
import { expectTypeOf } from "vitest";
import { z } from "zod";
import {
  childScope,
  createStack,
  type FailureDetails,
  memoryState,
  type ProgramFor,
  type Scope,
} from "@longshore/engine";

const plain = defineResource({
  check: (input: { target: string; ttl?: number }) => ({ ttl: 300, ...input }),
  create: async (input) => ({ ttl: input.ttl, token: undefined as unknown as Secret }),
});
const zod = defineResource({
  check: z.object({ port: z.number().default(80) }),
  create: async (input) => input,
});
const valibot = defineResource({
  check: v.object({ port: v.optional(v.number(), 80) }),
  create: async (input) => input,
});
const arktype = defineResource({ check: type({ port: "number = 80" }), create: async (input) => input });
const wrapped = defineResource({ ...plain, delete: async ({ output }) => void output.token });
expectTypeOf(wrapped).toEqualTypeOf(plain);
defineResource<{ n: number }, number, string>({
  check: (input) => input.n,
  create: async (n) => n.toFixed(),
});
declare const echo: GenericResource<unknown, unknown, unknown, <T>(id: string, input: T) => Promise<T>>;

const dns = <const Name extends string = "dns">(options: { name?: Name } = {}) =>
  definePlugin({ name: options.name as NoInfer<Name>, resources: { plain, zod, valibot, arktype, echo } });

const stack = createStack({
  name: "types",
  plugins: [
    dns(),
    dns({ name: "backup" }),
    definePlugin({ name: "defined", around: (_, next) => next() }),
    { name: "literal", contributes: [] },
  ],
  state: memoryState(),
});

const { outputs } = await stack.up(async (scope) => {
  expectTypeOf<keyof typeof scope>().toEqualTypeOf<"dns" | "backup" | "defined" | "literal">();
  // A plugin with no resources has no kinds: not all kinds, and not the type that fits anywhere.
  expectTypeOf<keyof typeof scope.defined>().toBeNever();
  expectTypeOf<keyof typeof scope.literal>().toBeNever();
  expectTypeOf(childScope(scope, "eu")).toEqualTypeOf(scope);

  // The input is what check takes, and the resource gets what check gives.
  expectTypeOf(await scope.dns.zod("a", {})).toEqualTypeOf<{ port: number }>();
  expectTypeOf(await scope.dns.valibot("a", {})).toEqualTypeOf<{ port: number }>();
  expectTypeOf(await scope.dns.arktype("a", {})).toEqualTypeOf<{ port: number }>();
  expectTypeOf(await scope.dns.echo("a", { n: 1 })).toEqualTypeOf<{ n: number }>();

  // @ts-expect-error a wrong type
  await scope.dns.arktype("a", { port: "80" });
  // @ts-expect-error a missing input
  await scope.dns.plain("a", {});
  // @ts-expect-error a misspelled option
  await scope.dns.plain("a", { target: "x" }, { protected: true });
  return scope.backup.plain("a", { target: "x" });
});
expectTypeOf(outputs).toEqualTypeOf<{ ttl: number; token: Secret }>();

// A component asks for the plugins that it needs, and takes the scope of any stack that has them.
const component = (scope: Scope<[ReturnType<typeof dns<"dns">>]>) => scope.dns.zod("a", {});
const program: ProgramFor<typeof stack, { port: number }> = (scope) => component(childScope(scope, "eu"));
expectTypeOf((await stack.preview(program)).outputs).toEqualTypeOf<{ port: number } | undefined>();

// A plugin whose type was widened declares nothing, and takes nothing from the others.
declare const wide: Plugin;
await createStack({ name: "wide", plugins: [dns(), wide], state: memoryState() }).up(async (scope) => {
  expectTypeOf(await scope.dns.zod("a", {})).toEqualTypeOf<{ port: number }>();
  // @ts-expect-error nothing is known of its kinds
  await scope.other?.kind?.("a", {});
});

// Stored outputs are unknown until the caller says what they are.
expectTypeOf(await stack.outputs()).toBeUnknown();
expectTypeOf(await stack.outputs<Awaited<ReturnType<typeof program>>>()).toEqualTypeOf<
  { port: number } | undefined
>();

// What `isLongshoreError` gives for a failed run can be passed on as the engine's own type.
expectTypeOf<ErrorDetails["STACK_FAILED"]>().toExtend<FailureDetails>();
