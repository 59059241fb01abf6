"""Shell code for the guest that has a command killed, and not left spinning, when memory runs out.

Left to itself, Linux can fail at that in two ways:

- EROFS reads its metadata with allocations that may not start the OOM killer, so in a full guest they retry
  for ever. Commands therefore run in a cgroup, at whose limit any allocation may start it.
- With no swap, it evicts a program's own code and reads it again, and takes that for progress. A guard
  therefore has a process killed when that goes on with almost no room left for the page cache.
"""

COMMANDS_PERCENT = 97  # of what is free after booting; the rest is for the kernel and our own processes
WRITES_PERCENT = 90  # of the commands' memory, so that `rm` can still run on a full disk
# The guard acts when both are passed.
UNCACHED_PERCENT = 95  # of the commands' memory, held by anything but the page cache
REREAD_PAGES = 256  # evicted and read again within a second

GROUP = "cgroup/commands"
"""Like the other paths here, it is in the folder of our tools."""

# Without favordynmods, which came in Linux 6.0, each command waits some milliseconds to join the group.
SET_LIMIT = f"""mkdir cgroup
mount -t cgroup2 -o favordynmods cgroup cgroup || mount -t cgroup2 cgroup cgroup
echo +memory >cgroup/cgroup.subtree_control
mkdir {GROUP}
free=$(awk '/^MemAvailable/ {{ kb += $2 }} /^SReclaimable/ {{ kb -= $2 }} END {{ print kb }}' /proc/meminfo)
limit=$((free * 1024 * {COMMANDS_PERCENT} / 100))
echo $limit >{GROUP}/memory.max
mount -o remount,size=$((limit * {WRITES_PERCENT} / 100)) /writes
setsid ./busybox sh guard $limit 3>/proc/sysrq-trigger &"""

# It sleeps until the group is at its limit. SysRq's `f` has the kernel choose, kill and count one process.
GUARD = f"""most=$(($1 * {UNCACHED_PERCENT} / 100))
look() {{
    set -- $(./busybox awk '
        NF == 1 {{ used = $1 }}
        {{ n[$1] = $2 }}
        /^(in)?active_file / {{ used -= $2 }}
        END {{ print used, n["workingset_refault_file"], n["oom_kill"] }}
    ' {GROUP}/memory.current {GROUP}/memory.stat {GROUP}/memory.events)
    uncached=$1 reread=$2 kills=$3
}}
while ./await-change <{GROUP}/memory.events; do
    look
    reread_before=$reread kills_before=$kills
    ./busybox sleep 1
    look
    if [ $((uncached > most && reread - reread_before > {REREAD_PAGES} && kills == kills_before)) = 1 ]; then
        echo f >&3
    fi
done
"""
