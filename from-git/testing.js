export * from "#build/testing";
