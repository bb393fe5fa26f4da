export * from "#build/operator";
