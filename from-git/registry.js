export * from "#build/registry";
