export * from "#build/deployer";
