"""What `agentenv-style` is made of: a guest kernel, a disk of layers, QEMU and its snapshots."""
