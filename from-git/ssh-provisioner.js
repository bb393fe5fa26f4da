export * from "#build/ssh-provisioner";
