export * from "#build/cli";
