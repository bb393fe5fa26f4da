export * from "#build/helm";
