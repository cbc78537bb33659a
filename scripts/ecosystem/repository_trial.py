"""Migrates a whole repository, and judges whatever the changed files render to."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import corpus
import judge
import programs
import yaml  # type: ignore[import-untyped]
from chart_trial import Renders
from compare import Json

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
RESOURCES = "|".join(map(re.escape, judge.DEVICE_CLASSES))
LIMIT = re.compile(rf"""^[ -]*["']?({RESOURCES}|{judge.MIG}[\w.]+)["']?: *["']?[1-9]""")


@dataclass
class RepositoryResult:
    folder: Path
    statuses: Counter[str] = field(default_factory=Counter)
    changed: int = 0
    lines: int = 0
    # Changed files that no program here can render.
    unjudged: list[Path] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def searched_limits(root: Path) -> Iterator[tuple[Path, int]]:
    """Lines of YAML files that set an accelerator to a count directly under `limits`."""
    for path in programs.files(root):
        if path.suffix in (".yaml", ".yml", ".tpl", ".gotmpl"):
            lines = (root / path).read_text(errors="replace").split("\n")
            for index in (index for index, line in enumerate(lines) if LIMIT.match(line)):
                above = (line for line in reversed(lines[:index]) if re.match(r"\s*[\w\"']", line))
                parent = next((line for line in above if indent(line) < indent(lines[index])), "")
                if "limits" in parent:
                    yield path, index + 1


def strings(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings(child)
    elif isinstance(value, str) and "\n" not in value and 0 < len(value) < 200:
        yield value


def inputs(folder: Path, seen: frozenset[Path] = frozenset()) -> set[Path] | None:
    """The files that a kustomization reads; None if it needs the network."""
    file = next((folder / name for name in KUSTOMIZATIONS if (folder / name).is_file()), None)
    if not file or folder in seen:
        return set()
    content = corpus.read_yaml(file)
    included = strings([content.get(key) for key in ("resources", "bases", "components")])
    if "helmCharts" in content or not all((folder / name).exists() for name in included):
        return None
    found = {file}
    for name in strings(content):
        path = (folder / name.rpartition("=")[2]).resolve()
        inner = inputs(path, seen | {folder}) if path.is_dir() else {path}
        if inner is None or name.startswith(("http://", "https://")) and name.endswith(".yaml"):
            return None
        found |= inner
    return found


@dataclass
class Trial:
    before: Path
    after: Path
    helm: programs.Helm
    kustomize: str
    result: RepositoryResult
    judged: set[Path] = field(default_factory=set)

    def record(self, name: str, judgement: judge.Judgement | None, paths: set[Path]) -> None:
        if judgement:
            self.result.faults += [f"{name}: {fault}" for fault in judgement.faults]
            self.judged |= set() if judgement.opaque else paths

    def judge_kustomizations(self, changed: set[Path]) -> set[Path]:
        """Returns the changed files that belong to one."""
        owned: set[Path] = set()
        for file in (path for path in programs.files(self.after) if path.name in KUSTOMIZATIONS):
            read = inputs(self.after / file.parent) or set()
            if paths := {path for path in changed if self.after / path in read}:
                build = [self.kustomize, "build", "--load-restrictor=LoadRestrictionsNone"]
                old, new = (
                    programs.run(*build, root / file.parent) for root in (self.before, self.after)
                )
                if old.returncode == 0:
                    owned |= paths
                    failed = judge.Judgement(faults=[f"Kustomize fails: {new.stderr[:300]}"])
                    sides = (
                        sorted(judge.load(one.stdout), key=lambda value: str(judge.identity(value)))
                        for one in (old, new)
                    )
                    self.record(
                        str(file),
                        failed if new.returncode else judge.judge(next(sides), next(sides)),
                        paths,
                    )
        return owned

    def judge_chart(self, chart: Path, paths: set[Path]) -> None:
        renders = Renders(self.helm, [self.before / chart], [self.after / chart])
        values: dict[Path, list[str]] = {chart: []}
        for file in sorted((self.before / chart).glob("*.y*ml")):
            if file.name not in ("Chart.yaml", "values.yaml") and chart / file.name not in paths:
                values[chart / file.name] = [file.read_text()]
        for name, layers in values.items():
            judgement = renders.compare(layers)
            # A wrapper's pods come from a dependency, in whose place Helm got an empty chart.
            if judgement and corpus.absent_dependencies(self.after / chart):
                is_unseen = not (judgement.migrated or judgement.left)
                if is_unseen and not any("Helm fails" in fault for fault in judgement.faults):
                    continue
            self.record(str(name), judgement, paths if judgement and judgement.migrated else set())

    def judge_manifest(self, path: Path) -> None:
        try:
            old, new = (judge.load((root / path).read_text()) for root in (self.before, self.after))
        except (OSError, yaml.YAMLError):
            return
        if all("kind" in value for value in old):
            self.record(str(path), judge.judge(old, new), {path})


def try_repository(
    source: Path, folder: Path, binary: Path, helm: programs.Helm, kustomize: str
) -> RepositoryResult:
    after = programs.fresh_copy(source, folder).resolve()
    result = RepositoryResult(after)
    try:
        requests = programs.gpu2dra(binary, after, "--inventory")["requests"]
        programs.gpu2dra(binary, after, "--write")
    except programs.Crash as crash:
        result.faults.append(str(crash))
        return result
    result.statuses.update(request["status"] for request in requests)
    listed = {(Path(at["path"]), at["line"]) for request in requests for at in request["lines"]}
    result.unlisted = [
        f"{path}:{line}" for path, line in searched_limits(source) if (path, line) not in listed
    ]

    diff = programs.diff(source, after)
    changed = set(diff.changed)
    result.changed, result.lines = len(changed), diff.added.total()
    trial = Trial(source, after, helm, kustomize, result)
    for chart in filter(None, diff.added):
        trial.judge_chart(
            chart, {path for path in changed if programs.chart_of(path, after) == chart}
        )
    for path in sorted(changed - trial.judge_kustomizations(changed) - trial.judged):
        if path.name not in KUSTOMIZATIONS and not programs.chart_of(path, after):
            trial.judge_manifest(path)
    result.unjudged = sorted(changed - trial.judged)
    return result
