// The entry point `@longshore/yaml/stringify`. It loads js-yaml, so other packages `import()` it on first use.
import { DUMP_SCHEMA, defineScalarTag, dump, NOT_RESOLVED } from "js-yaml";
import { resolvePlain } from "./scalars.js";

// Quotes the strings that go-yaml would read as another type.
const quoteForGo = defineScalarTag("!go", {
  implicit: true,
  resolve: (text) => (resolvePlain(text) === text ? NOT_RESOLVED : null),
  identify: () => false,
});
const schema = DUMP_SCHEMA.withTags(quoteForGo);

/** YAML that kubectl and helm read back as the same value. */
export function stringifyYaml(value: unknown): string {
  return dump(value, { schema, noRefs: true, lineWidth: -1 });
}
