#!/usr/bin/env python3
"""Migrates copies of pinned public charts and repositories, and judges them with the real programs.

Exits with 1 on a wrong edit, on a limit that gpu2dra does not report, and on a chart that only the
baseline migrates. Needs git, Helm, Kustomize and PyYAML.
"""

import argparse
import math
import re
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import chart_trial
import command_line
import corpus
import programs
import repository_trial
from chart_trial import ChartResult

STATUSES = ("claim", "migratable", "refused", "manual", "ignored")
OUTCOMES = ("migrated", "partly migrated", "refused", "wrong", "no request", "Helm fails")


def arguments() -> argparse.Namespace:
    parser = command_line.parser(__doc__, cache="migrations")
    parser.add_argument("what", nargs="?", choices=["charts", "repositories"], help="default: both")
    parser.add_argument("--baseline", type=Path, help="another gpu2dra, to compare on the charts")
    parser.add_argument("--kustomize", default="kustomize")
    parser.add_argument(
        "--cpu-runs", type=int, default=0, help="time `helm template` so many times for each chart"
    )
    return parser.parse_args()


def print_table(heading: Sequence[str], *rows: Sequence[object]) -> None:
    print()
    for row in [heading, ["---"] * len(heading), *rows]:
        print("|", " | ".join(map(str, row)), "|")


def figures(results: dict[str, ChartResult]) -> dict[str, object]:
    outcomes = Counter(result.outcome for result in results.values())
    right = [result for result in results.values() if result.outcome.endswith("migrated")]
    lines = sorted(result.lines for result in right) or [0]
    return {
        **{f"charts: {outcome}": outcomes[outcome] for outcome in OUTCOMES},
        "requests migrated": sum(result.migrated for result in results.values()),
        "requests left": sum(result.left for result in results.values()),
        "renders judged": sum(result.renders for result in results.values()),
        "lines added, median": statistics.median_high(lines),
        "lines added, 90th percentile": lines[math.ceil(len(lines) * 0.9) - 1],
        "lines added, worst": lines[-1],
        "longest added line": max((result.longest for result in right), default=0),
    }


def check_charts(options: argparse.Namespace, helm: programs.Helm) -> bool:
    ours: dict[str, ChartResult] = {}
    baseline: dict[str, ChartResult] = {}
    for chart in corpus.charts("migrations.tsv"):
        name = str(chart)
        if not re.search(options.only, name):
            continue
        folder = chart_trial.prepare(chart, options.checkouts, options.cache)
        result = ours[name] = chart_trial.try_chart(folder, options.gpu2dra, helm, False)
        if options.cpu_runs and result.migrated:
            result.cpu_ratio = chart_trial.cpu_ratio(folder, helm, options.cpu_runs)
        if options.baseline:
            baseline[name] = chart_trial.try_chart(folder, options.baseline, helm, True)
        if options.verbose or result.outcome != "migrated" or result.errors:
            title = f"{result.outcome}: {name} (+{result.lines}, {result.longest} wide) in {folder}"
            print(title, *result.faults[:3], *result.errors[:2], sep="\n  ", flush=True)

    columns = [figures(results) for results in (ours, baseline) if results]
    heading = ["", "gpu2dra", "baseline"][: len(columns) + 1]
    print_table(heading, *([row, *(column[row] for column in columns)] for row in figures(ours)))
    right = sorted(
        (one.lines, name) for name, one in ours.items() if one.outcome.endswith("migrated")
    )
    if right:
        print(f"\nmedian diff: {right[len(right) // 2][1]}\nworst diff: {right[-1][1]}")
    if ratios := sorted((one.cpu_ratio, name) for name, one in ours.items() if one.cpu_ratio):
        median = statistics.median(ratio for ratio, _ in ratios)
        print(f"CPU of helm template, after to before: median {median:.2f}, the highest")
        print(*(f"  {ratio:.2f} {name}" for ratio, name in ratios[:-4:-1]), sep="\n")
    lost = [
        name for name, old in baseline.items() if old.outcome == "migrated" != ours[name].outcome
    ]
    for name in lost:
        print(f"only the baseline migrates: {name}")
    return not lost and not any(result.faults for result in ours.values())


def check_repositories(options: argparse.Namespace, helm: programs.Helm) -> bool:
    rows: list[list[object]] = []
    passed = True
    for row in corpus.rows("repositories.tsv"):
        name = row["repository"]
        if row["migrate"] != "whole" or not re.search(options.only, name):
            continue
        source = corpus.checkout(name, row["commit"], options.checkouts).resolve()
        result = repository_trial.try_repository(
            source, options.cache / source.name, options.gpu2dra, helm, options.kustomize
        )
        notes = [f"wrong: {fault}" for fault in result.faults]
        notes += [f"in no request: {place}" for place in result.unlisted]
        passed &= not notes
        notes += [f"not judged: {path}" for path in result.unjudged if options.verbose]
        if notes:
            print(f"{name} in {result.folder}", *notes, sep="\n  ", flush=True)
        counts = [len(result.unjudged), len(result.faults), len(result.unlisted)]
        statuses = (result.statuses[status] for status in STATUSES)
        rows.append([name, *statuses, result.changed, result.lines, *counts])
    changes = ("files changed", "lines added", "files not judged", "wrong", "in no request")
    print_table(["repository", *STATUSES, *changes], *rows)
    return passed


def main() -> int:
    options = arguments()
    helm = programs.Helm(options.helm, options.cache / "helm")
    checks = {"charts": check_charts, "repositories": check_repositories}
    passed = [
        check(options, helm) for name, check in checks.items() if options.what in (None, name)
    ]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
