"""python -m tests.sim [SEEDS [FIRST]]: run the simulator on all cores, and count its faults and the stops it judged."""

import gc
import sys
from collections import Counter
from multiprocessing import Pool

from tests.sim.approvals import Approvals
from tests.sim.evening import EveningWorld
from tests.sim.phone import PhoneWorld
from tests.sim.two_homes import TwoHomes
from tests.sim.world import World


def run(seed):
    """Each tenth seed is also run with two homes, and another with approvals in the broker's app."""
    world = {3: PhoneWorld, 6: EveningWorld}.get(seed % 10, World)(seed)
    world.checks_every_commit = seed % 10 == 0
    try:
        beside = {4: Approvals, 9: TwoHomes}.get(seed % 10)
        return world.run() + (beside(seed).run() if beside else Counter()), world.stops, None
    except Exception as error:
        return Counter(), Counter(), f"seed {seed}: {type(error).__name__}: {error}"


def main(count=20_000, first=0):
    gc.set_threshold(50_000)
    faults, stops, failures = Counter(), Counter(), []
    with Pool() as pool:
        for injected, judged, failure in pool.imap(run, range(first, first + count), chunksize=10):
            faults, stops = faults + injected, stops + judged
            if failure:
                failures.append(failure)
                print(failure, flush=True)
    for kind, number in faults.most_common():
        print(f"{number:>9,}  {kind}")
    due = stops.pop("due", 0)
    print(f"{count - len(failures):,} of {count:,} seeds passed, with {faults.total():,} faults injected")
    print(
        f"{stops.total():,} of {due:,} due stops judged: {', '.join(f'{n:,} {how}' for how, n in stops.most_common())}"
    )
    return bool(failures) or stops.total() != due


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
