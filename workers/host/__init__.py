"""What envtax needs of the machine: system calls, cgroups, helper processes and private engines."""
