"""python -m benchmarks [NAME ...] prints the results as a Markdown table."""

import argparse
import resource
from pathlib import Path

from benchmarks import chaos, cluster_chaos, fleets, frontier, junk, memory, neighbours, pushback, races, scale
from benchmarks.bench import Setup

BENCHMARKS = {
    "manuals": races.manuals,
    "tls": races.tls,
    "selectors": races.selectors,
    "markdown": races.markdown,
    "one-site": races.one_site,
    "one-page": races.one_page,
    "warnings": junk.warnings,
    "junk": junk.junk,
    "broad": fleets.broad,
    "slow": fleets.slow,
    "long": fleets.long,
    "page-cost": scale.page_cost,
    "round-trips": scale.round_trips,
    "primaries": scale.primaries,
    "idle": fleets.idle,
    "rich-neighbour": neighbours.rich_neighbour,
    "dead-seeds": neighbours.dead_seeds,
    "small-crawls": neighbours.small_crawls,
    "steady": neighbours.steady,
    "waiting": neighbours.waiting,
    "large-items": memory.large_items,
    "runaways": memory.runaways,
    "pushback": pushback.pushback,
    "seen": frontier.seen,
    "queued": frontier.queued,
    "chaos": chaos.chaos,
    "cluster-chaos": cluster_chaos.cluster_chaos,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; by default, all")
    parser.add_argument("--peers", type=Path, default=Path(".tools/peers/bin/python"), help="a Python with the peers")
    parser.add_argument(
        "--release", type=Path, default=Path(".tools/release/bin/celeriac"), help="the release's command"
    )
    parser.add_argument("--runs", type=int, default=3, help="the runs that each median is taken over")
    parser.add_argument("--scale", type=float, default=1, help="the share of the made-up crawls' sizes to use")
    parser.add_argument("--plot", type=Path, help="where to draw the race over the manuals")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    setup = Setup(args.peers.absolute(), args.release.absolute(), args.runs, args.scale, args.plot)
    print("| work | measured |\n|---|---|", flush=True)
    for name in args.names or BENCHMARKS:
        for row in BENCHMARKS[name](setup):
            print(f"| {row.work} | {row.measured} |", flush=True)


main()
