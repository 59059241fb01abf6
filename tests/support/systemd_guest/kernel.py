"""The microVM's kernel, with the modules of a host as well. scripts/set-up runs this to fetch it."""

from workers.drivers.reference.microvm.kernel import MODULES, fetch_kernel, kernel_folder


def host_kernel():
    return fetch_kernel(
        folder=kernel_folder().with_name("test-kernel"), modules=(*MODULES, "ext4", "fuse", "loop")
    )


if __name__ == "__main__":
    print(host_kernel().folder)
