// A Vitest reporter that writes the test files that failed, one a line, to the file that FAILED_FILES names.
import { writeFileSync } from "node:fs";

export default class FailedFiles {
  onTestRunEnd(modules, unhandledErrors) {
    const files = new Set([
      ...modules.filter((module) => !module.ok()).map(({ moduleId }) => moduleId),
      ...unhandledErrors.map((error) => error.VITEST_TEST_PATH),
    ]);
    // If an error belongs to no file, no list of files accounts for the failure.
    writeFileSync(process.env.FAILED_FILES, files.has(undefined) ? "" : [...files].join("\n"));
  }
}
