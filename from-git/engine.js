export * from "#build/engine";
