// The entry point `@longshore/yaml/stringify`. It loads js-yaml, so other packages `import()` it on first use.
import { DUMP_SCHEMA, defineScalarTag, dump, NOT_RESOLVED, type ScalarTagDefinition } from "js-yaml";
import { resolvePlain } from "./scalars.js";

// Quotes the strings that go-yaml would read as another type.
const quoteForGo = defineScalarTag("!go", {
  implicit: true,
  resolve: (text) => (resolvePlain(text) === text ? NOT_RESOLVED : null),
  identify: () => false,
});
// The tag of integers, for a bigint too.
const int = DUMP_SCHEMA.tags.find(({ tagName }) => tagName.endsWith(":int")) as ScalarTagDefinition;
const int64: ScalarTagDefinition = {
  ...int,
  identify: (value) => typeof value === "bigint" || int.identify(value),
  represent: String,
};
const schema = DUMP_SCHEMA.withTags(quoteForGo, int64);

/** YAML that kubectl and helm read back as the same value. */
export function stringifyYaml(value: unknown): string {
  return dump(value, { schema, noRefs: true, lineWidth: -1 });
}
