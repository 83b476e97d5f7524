"""What each effort level buys, as the mean test score over seeds.

    python benchmarks/efforts.py [--seeds 3] [TABLE...]

Exits with 1 unless `balanced` with 32 neurons is within 0.5 points (0.01 σ) of `fast` with 128 on all but two tables,
and no level is more than 1.5 points (0.02 σ) behind `fast` on any.
"""

import argparse
import sys
import time

from public_data import NAMES, mean_score, table_head, table_row, test_score, trained, within

RUNS = {
    "fast, 128": ("--effort", "fast", "--hidden", 128),
    "balanced, 32": ("--effort", "balanced", "--hidden", 32),
    "fast": ("--effort", "fast"),
    "balanced": ("--effort", "balanced"),
    "best": ("--effort", "best"),
}


def main(names: list[str], n_seeds: int) -> int:
    narrow_losses, regressions = 0, 0
    table_head("Table", *RUNS, "`best`, slowest seed")
    for name in names:
        means, slowest = {}, 0.0
        for run, options in RUNS.items():
            scores = []
            for seed in range(n_seeds):
                started = time.perf_counter()
                model = trained(name, *options, "--seed", seed)
                slowest = max(slowest, (time.perf_counter() - started) * (run == "best"))
                scores.append(test_score(name, model))
            means[run] = mean_score(scores)
        narrow_losses += not within(means["balanced, 32"], means["fast, 128"], 0.5, 0.01)
        regressions += sum(not within(means[run], means["fast"], 1.5, 0.02) for run in ("balanced", "best"))
        table_row(name, *(mean.figure for mean in means.values()), f"{slowest:.0f} s")
    print(f"\n32 balanced neurons keep up with 128 fast ones on {len(names) - narrow_losses} of {len(names)} tables.")
    print(f"Levels that fall behind fast: {regressions}.")
    return int(narrow_losses > 2 or regressions > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(NAMES))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    sys.exit(main(arguments.tables, arguments.seeds))
