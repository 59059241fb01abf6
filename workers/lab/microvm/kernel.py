"""The released name of the command that fetches the guest kernel."""

import runpy

if __name__ == "__main__":
    runpy.run_module("workers.drivers.reference.microvm.kernel", run_name="__main__")
