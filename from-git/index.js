export * from "#build/index";
