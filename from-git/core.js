export * from "#build/core";
