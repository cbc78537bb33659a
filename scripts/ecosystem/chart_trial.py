"""Migrates one chart, and judges what Helm prints for several sets of values."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import corpus
import judge
import programs
import yaml  # type: ignore[import-untyped]
from compare import Json

COUNT_KEY = re.compile(r"gpu|gaudi|neuron|tpu\b|mig-", re.IGNORECASE)
SWITCH_OFF = '{"gpu2dra": {"enabled": false}, "global": {"gpu2dra": {"enabled": false}}}'


@dataclass
class ChartResult:
    folder: Path
    # `migrated`, `partly migrated`, `refused`, `wrong`, or why the chart shows nothing.
    outcome: str = "wrong"
    migrated: int = 0
    left: int = 0
    renders: int = 0
    # Of an umbrella, those of the subchart that gained the most.
    lines: int = 0
    longest: int = 0
    # The CPU time of `helm template`, after to before, if it was measured.
    cpu_ratio: float | None = None
    faults: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def with_counts(values: Json, change: Callable[[int], int | None], above: str = "") -> Json:
    """The part of the values that looks like counts of devices, each changed."""
    if isinstance(values, list):
        changes = [with_counts(item, change, above) for item in values]
        return list(map(merged, values, changes)) if any(changes) else {}
    result = {}
    for key, value in values.items() if isinstance(values, dict) else ():
        name = above if key in ("count", "number") else key
        if COUNT_KEY.search(name) and re.fullmatch("[1-9][0-9]?", str(value)):
            count = change(int(value))
            result[key] = count if count is None else type(value)(count)
        elif inner := with_counts(value, change, key):
            result[key] = inner
    return result


def with_tolerations(values: Json) -> Json:
    """A toleration for each list of them that is empty."""
    result = {}
    for key, value in values.items() if isinstance(values, dict) else ():
        if key == "tolerations" and value == []:
            result[key] = [{"key": "dedicated", "operator": "Exists"}]
        elif inner := with_tolerations(value):
            result[key] = inner
    return result


def merged(base: Json, over: Json) -> Json:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return base if over == {} else over


def scenarios(chart: Path, values: str) -> dict[str, list[str]]:
    defaults = (chart / "values.yaml").read_text() if (chart / "values.yaml").exists() else ""
    known: Json = {}
    for layer in judge.load(defaults) + judge.load(values):
        known = merged(known, layer)
    changes: dict[str, Callable[[int], int | None]] = {
        "another count": lambda count: count + 2,
        "a count of 0": lambda _: 0,
        "no count": lambda _: None,
    }
    overrides = {name: with_counts(known, change) for name, change in changes.items()}
    overrides["tolerations"] = with_tolerations(known)
    return {name: [values, json.dumps(one)] for name, one in overrides.items() if one}


def changed_bytes(before: str, after: str, again: str) -> list[str]:
    """Lines that differ between two renders of the old chart are random, and are passed over."""
    old, new, other = (text.split("\n") for text in (before, after, again))
    for number, (was, now, stable) in enumerate(zip(old, new, other, strict=False), 1):
        if was == stable != now:
            return [f"line {number} was {was[:80]!r}, and is {now[:80]!r}"]
    return [f"{len(old)} lines became {len(new)}"] * (len(old) != len(new))


@dataclass
class Renders:
    """A chart before and after, as the layers that `Helm.template` takes."""

    helm: programs.Helm
    before: list[Path]
    after: list[Path]

    def compare(self, values: list[str], is_off: bool = False) -> judge.Judgement | None:
        """None if Helm could not render the chart before.

        A fault may come from a random value or the clock. So it counts only if it stays when the
        new chart is rendered between two fresh renders of the old one.
        """
        result = self.attempt(values, is_off, cached=True)
        return self.attempt(values, is_off, cached=False) if result and result.faults else result

    def attempt(self, values: list[str], is_off: bool, cached: bool) -> judge.Judgement | None:
        old = self.helm.template(self.before, values, cached)
        if old.error:
            return None
        new = self.helm.template(self.after, values + [SWITCH_OFF] * is_off, cached)
        if new.error:
            return judge.Judgement(faults=[f"Helm fails: {new.error}"])
        again = old if cached else self.helm.template(self.before, values, cached)
        try:
            objects = judge.load(old.text)
        except yaml.YAMLError:
            return None
        result = judge.judge(objects, judge.load(new.text), judge.load(again.text))
        if judge.repeated_keys(new.text) > judge.repeated_keys(old.text):
            result.faults.append("a key is now repeated")
        if is_off or not (result.migrated or result.left or result.opaque):
            result.faults += changed_bytes(old.text, new.text, again.text)
        return result


def prepare(chart: corpus.Chart, checkouts: Path, cache: Path) -> Path:
    """A folder with the chart as gpu2dra gets it, the chart with its dependencies, and values."""
    name = re.sub(r"\W+", "-", f"{chart.repository}/{chart.path}")[-40:].strip("-")
    folder = cache / f"{name}-{hashlib.sha256(repr(chart).encode()).hexdigest()[:6]}"
    if not (folder / "values.yaml").exists():
        repository = corpus.checkout(chart.repository, chart.commit, checkouts).resolve()
        shutil.rmtree(folder, ignore_errors=True)
        corpus.vendor(repository / chart.path, repository, folder / "whole")
        source = repository / chart.path if chart.is_bare else folder / "whole"
        programs.fresh_copy(source, folder / "before")
        (folder / "values.yaml").write_text(chart.values_text(repository))
    return folder


def try_chart(folder: Path, binary: Path, helm: programs.Helm, is_baseline: bool) -> ChartResult:
    """A baseline is judged with the chart's values alone."""
    result = ChartResult(folder)
    values = (folder / "values.yaml").read_text()
    original = helm.template([folder / "whole"], [values])
    if original.error or not judge.side(judge.load(original.text), []).limits:
        result.outcome = "Helm fails" if original.error else "no request"
        result.errors = [original.error]
        return result
    after = programs.fresh_copy(
        folder / "before", folder / ("baseline" if is_baseline else "after")
    )
    flags = ["--values", str(folder / "values.yaml")] * bool(values)
    try:
        written = programs.gpu2dra(binary, after, "--write", *flags)
        gate = written if is_baseline else programs.gpu2dra(binary, after, "--check", *flags)
    except programs.Crash as crash:
        result.faults.append(str(crash))
        return result
    diff = programs.diff(folder / "before", after)
    result.lines, result.longest = max(diff.added.values(), default=0), diff.longest
    errors = [finding for finding in gate["findings"] if finding["severity"] == "error"]
    result.errors = ["{path}:{line}: {rule}: {message}".format(**error) for error in errors]

    renders = Renders(helm, [folder / "whole"], [folder / "whole", after])
    judgements = {"its values": renders.compare([values])}
    if diff.changed and not is_baseline:
        for name, layers in scenarios(folder / "before", values).items():
            judgements[name] = renders.compare(layers)
        judgements["the switch off"] = renders.compare([values], is_off=True)
    judged = {name: judgement for name, judgement in judgements.items() if judgement}
    result.faults = [f"with {name}: {fault}" for name in judged for fault in judged[name].faults]
    result.renders = len(judged)
    result.migrated, result.left = judged["its values"].migrated, judged["its values"].left
    if not is_baseline:
        if result.left and gate["status"] == 0:
            result.faults.append("--check passes, and Helm still prints a limit")
        if any(error["fixable"] for error in errors):
            result.faults.append("a second --write would change more")
        if not result.left and (other := judged.get("another count")) and other.left:
            result.faults.append("another count stays a limit")
    if not result.faults:
        partly = "partly migrated" if result.migrated else "refused"
        result.outcome = partly if result.left else "migrated"
    return result


def cpu_ratio(folder: Path, helm: programs.Helm, runs: int) -> float:
    """Renders the old and the migrated chart in turn, and compares the fastest run of each."""
    values = [(folder / "values.yaml").read_text()]

    def seconds(*layers: str) -> float:
        start = programs.children_cpu_seconds()
        helm.template([folder / layer for layer in layers], values, cached=False)
        return programs.children_cpu_seconds() - start

    pairs = [(seconds("whole"), seconds("whole", "after")) for _ in range(runs)]
    return min(after for _, after in pairs) / min(before for before, _ in pairs)
