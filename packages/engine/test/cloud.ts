// A simulated service whose calls can fail at any step, with a kind for each way to write a resource.
import { createHash } from "node:crypto";
import { definePlugin, type MaybeSecret, type Resource, reveal } from "@longshore/core";

export interface ThingInput {
  name: string;
  value: MaybeSecret<number>;
  /** The serial numbers of the things that it depends on. */
  uses: number[];
}

export interface Thing {
  serial: number;
  value: number;
  uses: number[];
}

type Kind = Resource<ThingInput, ThingInput, { serial: number; digest: string }>;

/** Wraps each call. The effect is atomic, and a fault may come before it or after it. */
export type Step = <T>(effect: () => T | Promise<T>) => Promise<T>;

export const KINDS = ["full", "noDiscard", "deleteFirst", "immutable"] as const;
export type KindName = (typeof KINDS)[number];

export const keyOf = (kind: KindName, { name, value, uses }: ThingInput) =>
  kind === "immutable" ? `${kind}/${name}/${reveal(value)}/${uses.join()}` : `${kind}/${name}`;

export function createCloud() {
  const things = new Map<string, Thing>();
  /** Each time that the engine deleted what something else still used. */
  const misorders: string[] = [];
  let serials = 0;

  const outputOf = (thing: Thing) => ({
    serial: thing.serial,
    digest: createHash("sha1").update(JSON.stringify(thing)).digest("hex"),
  });

  function plugin(step: Step) {
    const sweeping = new Set<string>();
    const declared = new Set<string>();

    function methods(kind: KindName) {
      function put(input: ThingInput, serial: number) {
        const thing = { serial, value: reveal(input.value), uses: input.uses };
        things.set(keyOf(kind, input), thing);
        return outputOf(thing);
      }
      function drop(input: ThingInput, id: string): void {
        const key = keyOf(kind, input);
        const serial = things.get(key)?.serial ?? -1;
        const user = [...things].find(([, { uses }]) => uses.includes(serial));
        // What must make way for a new thing of the same name is deleted while its dependants stay.
        const makesWay = kind === "deleteFirst" && declared.has(key);
        if (user && sweeping.has(`${kind}:${id}`) && !makesWay) misorders.push(`${key} before ${user[0]}`);
        things.delete(key);
      }
      return {
        check: (input) => (declared.add(keyOf(kind, input)), input),
        create: (input, { interrupted }) =>
          step(() => {
            const found = things.get(keyOf(kind, input));
            if (found && !interrupted) throw new Error(`${keyOf(kind, input)} already exists`);
            return put(input, found?.serial ?? ++serials);
          }),
        update: (input, { output }) =>
          step(() => {
            if (!things.has(keyOf(kind, input))) throw new Error(`${keyOf(kind, input)} does not exist`);
            return put(input, output.serial);
          }),
        diff(input, { input: old }) {
          if (input.name !== old.name) return { action: "replace" };
          if (reveal(input.value) === reveal(old.value) && input.uses.join() === old.uses.join())
            return { action: "same" };
          return { action: "update", deleteFirst: true };
        },
        delete: ({ input }, { id }) => step(() => drop(input, id)),
        discard: (input, { id }) => step(() => drop(input, id)),
        read: ({ input }) =>
          step(() => {
            const thing = things.get(keyOf(kind, input));
            return thing && outputOf(thing);
          }),
      } satisfies Kind;
    }

    const resources: Record<KindName, Kind> = {
      full: methods("full"),
      noDiscard: { ...methods("noDiscard"), discard: undefined },
      deleteFirst: { ...methods("deleteFirst"), update: undefined },
      immutable: { ...methods("immutable"), update: undefined, diff: undefined, discard: undefined },
    };
    return definePlugin({
      name: "cloud",
      resources,
      around({ action, kind, id }, next) {
        if (action === "delete") sweeping.add(`${kind}:${id}`);
        return next();
      },
    });
  }

  return { things, misorders, plugin };
}
