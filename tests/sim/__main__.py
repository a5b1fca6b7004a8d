"""python -m tests.sim [SEEDS [FIRST]]: run the crash simulator on all cores and count what it injected."""

import sys
from collections import Counter
from multiprocessing import Pool

from tests.sim.world import World


def run(seed):
    try:
        return World(seed).run(), None
    except Exception as error:
        return Counter(), f"seed {seed}: {type(error).__name__}: {error}"


def main(count=10_000, first=0):
    faults, failures = Counter(), []
    with Pool() as pool:
        for injected, failure in pool.imap(run, range(first, first + count), chunksize=20):
            faults += injected
            if failure:
                failures.append(failure)
                print(failure, flush=True)
    for kind, number in faults.most_common():
        print(f"{number:>9,}  {kind}")
    print(f"{count - len(failures):,} of {count:,} seeds passed, with {faults.total():,} faults injected")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
