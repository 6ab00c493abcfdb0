"""Run many simulated schedules of every kind, and list each seed that breaks a promise.

Usage: python -m benchmarks.simulation FIRST_SEED COUNT [KIND]

Without a KIND, the seed decides which kind of schedule is played.
"""

import gc
import sys
from collections import Counter

from tests.engine.simulation import test_arrivals, test_protocol, test_reuse
from tests.engine.simulation.cloud import SimulatedCloud

KINDS = {
    "runs": test_protocol.play_runs,
    "reuse": test_reuse.play_reuse,
    "triggers": test_arrivals.play_triggers,
    "sources": test_arrivals.play_source,
}
# The kinds of each hundred seeds. A schedule of reuse or of triggers has many more runs.
MIX = ["runs"] * 86 + ["reuse"] * 6 + ["triggers"] * 2 + ["sources"] * 6


def tally(cloud: SimulatedCloud) -> Counter[str]:
    runs = cloud.history.page(1000).runs
    jobs = cloud.warehouse.jobs.values()
    return Counter(
        runs=len(runs),
        jobs=sum(not job.is_fence for job in jobs),
        fences=sum(job.is_fence for job in jobs),
        snapshot_jobs=sum("valid_from" in job.request.sql for job in jobs),
        reused=sum(run.totals.get("reused", 0) for run in runs),
    )


def main() -> None:
    first, count = map(int, sys.argv[1:3])
    totals = Counter(broken=0)
    gc.freeze()
    gc.set_threshold(50_000)
    for seed in range(first, first + count):
        kind = sys.argv[3] if sys.argv[3:] else MIX[seed % len(MIX)]
        totals[f"schedules of {kind}"] += 1
        try:
            totals.update(tally(KINDS[kind](seed)))
        except Exception as error:
            print(f"Seed {seed}, {kind}: {error!r}", flush=True)
            totals["broken"] += 1
    print(dict(totals))
    sys.exit(totals["broken"] > 0)


if __name__ == "__main__":
    main()
