export * from "#build/kube";
