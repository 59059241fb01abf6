"""An emulated machine like most users have: systemd, cgroup v2 alone, and real login sessions."""
