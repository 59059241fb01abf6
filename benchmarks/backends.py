"""The reference backends against each other and Docker, as ratios within one run."""

from benchmarks.figures import show, show_ratio
from benchmarks.workplace import home, measure, ready, spec
from measurements import units
from measurements.samples import Case
from measurements.scenarios import TOTAL
from measurements.statistics.comparison import Comparison, compare
from workers.host.engines.private import private_docker

WARM, COLD, EPISODE = Case("warm"), Case("cold", "cold"), Case("episode", "cold")
IN_NAMESPACES = ("dsec-style", "weenv-style")
DOCKERS = {"docker": {}, "docker-resident": {"resident_shell": "true"}}
MICROVM = "agentenv-style"
BURSTS = {"dsec-style": 64, "weenv-style": 64, MICROVM: 16}


def main() -> None:
    with private_docker(home() / "docker") as engine:
        specs = [spec(name, "docker", host=engine, **options) for name, options in DOCKERS.items()]
        specs += map(spec, ("eager", *IN_NAMESPACES, MICROVM))
        with ready(*specs, concurrency=max(BURSTS.values())) as bench:
            backends = {backend.name: backend for backend in bench.backends}
            image_bytes = bench.images[0].unpacked_bytes
            found = measure(
                bench.backends, {"warm": {"rounds": 30}, "cold": {"rounds": 8}, "boot": {}}, execs=1
            )
            found |= measure(
                [backends[name] for name in ("eager", *IN_NAMESPACES)], {"episode": {"caches": ["cold"]}}
            )
            for name, size in BURSTS.items():
                found |= measure(
                    [backends[name]], {"burst": {"rounds": 2, "warm": [size], "cold": [size]}}, 1
                )

    def ratio(a: tuple[str, Case], b: tuple[str, Case], metric: str = "startup") -> Comparison:
        return compare(found[a].metrics[metric], found[b].metrics[metric], paired=True)

    print(f"  image {units.size(image_bytes)}; microVM emulated: {backends[MICROVM].facts.emulated_cpu}")
    for (name, case), summary in sorted(found.items()):
        medians = ", ".join(
            f"{metric} {units.duration(summary.metrics[metric].median)}"
            for metric in ("startup", "exec", "teardown", TOTAL)
            if metric in summary.metrics
        )
        show(f"{name}, {case}: {medians}; of {summary.trials} trials failed", summary.failed, at_most=0)
    for docker in DOCKERS:
        show_ratio(f"eager cold over {docker} cold", ratio(("eager", COLD), (docker, COLD)), at_most=0.6)
        for name in IN_NAMESPACES:
            show_ratio(f"{docker} warm over {name} warm", ratio((docker, WARM), (name, WARM)), at_least=20)
            show_ratio(f"{docker} exec over {name} exec", ratio((docker, WARM), (name, WARM), "exec"))
    for name in IN_NAMESPACES:
        show_ratio(f"eager cold over {name} cold", ratio(("eager", COLD), (name, COLD)), at_least=15)
        whole = ratio(("eager", EPISODE), (name, EPISODE), TOTAL)
        show_ratio(f"eager's whole cold episode over {name}'s", whole)
    full, restore = ((MICROVM, Case("boot", mode=mode)) for mode in ("full", "restore"))
    show_ratio(f"{MICROVM} full boot over restore", ratio(full, restore), at_least=10)
    for name in (*IN_NAMESPACES, MICROVM):
        fetched = found[name, COLD].bytes_to_first_output
        assert fetched and fetched.median
        show(
            f"{name} fetches to first output", 100 * fetched.median / image_bytes, "% of the image", at_most=5
        )
