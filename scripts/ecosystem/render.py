#!/usr/bin/env python3
"""Holds gpu2dra's chart renderer to `helm template` on the public charts of charts.tsv.

A chart is `equal` if each pod spec is Helm's, `unknown` if each difference is marked as unknown,
and else it `differs`. Exits with 1 if one differs. Needs git, Helm and PyYAML.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import command_line
import compare
import corpus

# The version that `--render-chart` assumes.
KUBE_VERSION = "1.37.0"
TIMEOUT_SECONDS = 300


def prepare(chart: corpus.Chart, options: argparse.Namespace) -> Path:
    """A folder with the chart for gpu2dra, its values, and what Helm prints for them."""
    name = hashlib.sha256(repr(chart).encode()).hexdigest()[:16]
    folder: Path = options.cache / name
    if (folder / "helm.json").exists():
        return folder
    repository = corpus.checkout(chart.repository, chart.commit, options.checkouts).resolve()
    source = repository / chart.path
    shutil.rmtree(folder, ignore_errors=True)
    corpus.vendor(source, repository, folder / "chart")
    (folder / "values.yaml").write_text(chart.values_text(repository))
    with tempfile.TemporaryDirectory() as scratch:
        whole = shutil.copytree(folder / "chart", Path(scratch) / "chart")
        corpus.stub_dependencies(whole)
        flags = ["--kube-version", KUBE_VERSION, "--namespace", "default"]
        # A schema may refer to others on the network.
        for schema in whole.rglob("values.schema.json"):
            schema.unlink()
        command = [options.helm, "template", whole, "--values", folder / "values.yaml", *flags]
        helm = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS)
    if chart.is_bare:
        shutil.rmtree(folder / "chart")
        shutil.copytree(source, folder / "chart")
    # Keeps gpu2dra from taking a folder further up for the repository.
    (folder / "chart" / "gpu2dra.toml").touch()
    output = helm.stdout.decode(errors="replace")
    result = {
        "objects": compare.helm_objects(output) if helm.returncode == 0 else None,
        "error": helm.stderr.decode(errors="replace"),
    }
    (folder / "helm.json").write_text(json.dumps(result, default=str))
    return folder


def check(chart: corpus.Chart, options: argparse.Namespace) -> list[str]:
    """The outcome, and further things to count."""
    folder = prepare(chart, options)
    helm = json.loads((folder / "helm.json").read_text())
    command = [options.gpu2dra, "--render-chart", folder / "chart", folder / "values.yaml"]
    ours = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS)
    if ours.returncode != 0:
        print(f"differs: {chart} in {folder}\n  {ours.stderr.decode()[:400]}")
        return ["differs"]
    if helm["objects"] is None:
        return ["Helm fails"]
    render = json.loads(ours.stdout)
    verdict = compare.judge(render, helm["objects"], chart.is_bare)
    outcome = "differs" if verdict.wrong else "unknown" if verdict.unknown else "equal"
    stops = [f"{stop['at']}: {stop['message']}" for stop in render["failures"] + render["faults"]]
    notes = verdict.wrong + stops + verdict.wrong_elsewhere + verdict.unknown * options.verbose
    if notes:
        print(f"{outcome}: {chart} in {folder}", *notes[:4], sep="\n  ", flush=True)
    remarks = {
        "equal, with a part marked unknown": outcome == "equal" and verdict.doubts,
        "differs outside pod specs": verdict.wrong_elsewhere,
        "reports a failure that Helm does not": stops,
    }
    return [outcome if verdict.pods else "no pods", *(name for name in remarks if remarks[name])]


def main() -> int:
    options = command_line.parser(__doc__, cache="cache").parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for chart in corpus.charts("charts.tsv"):
        if re.search(options.only, str(chart)):
            group = "with values" if chart.values else "with defaults"
            counts["without dependencies" if chart.is_bare else group].update(check(chart, options))
    for group, counted in sorted(counts.items()):
        compared = sum(counted[outcome] for outcome in ("equal", "unknown", "differs"))
        share = counted["equal"] / max(compared, 1)
        print(f"\n{group}: {compared} charts with pods, {share:.1%} equal")
        print(*(f"{count:6}  {name}" for name, count in counted.most_common()), sep="\n")
    return int(any(counted["differs"] for counted in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
