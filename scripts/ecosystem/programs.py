"""Runs gpu2dra, Helm and Kustomize, and finds what a migration wrote."""

import difflib
import hashlib
import json
import resource
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import corpus
from compare import Json

KUBE_VERSION = "1.34.0"
TIMEOUT_SECONDS = 300


class Crash(Exception):
    """gpu2dra could not do its job."""


def run(*words: str | Path, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        words, cwd=folder, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
    )


def gpu2dra(binary: Path, folder: Path, *flags: str | Path) -> Json:
    """The JSON report, with the exit status under `status`."""
    try:
        result = run(binary.resolve(), "--format", "json", *flags, folder=folder)
    except subprocess.TimeoutExpired as error:
        raise Crash(str(error)) from error
    if result.returncode not in (0, 1):
        raise Crash(f"{flags[0]} exits with {result.returncode}: {result.stderr[:300]}")
    return {**json.loads(result.stdout), "status": result.returncode}


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def files(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def fresh_copy(source: Path, target: Path) -> Path:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    # Keeps gpu2dra from taking a folder further up for the repository.
    (target / "gpu2dra.toml").touch()
    return target


@dataclass
class Render:
    text: str
    error: str = ""


@dataclass
class Helm:
    program: str
    cache: Path

    def template(self, layers: list[Path], values: list[str], cached: bool = True) -> Render:
        """Renders the chart that results from copying each layer over the one before."""
        digest = hashlib.sha256(repr((self.program, values)).encode())
        for layer in layers:
            for path in files(layer):
                digest.update(bytes(path) + b"\0" + (layer / path).read_bytes())
        stored = self.cache / f"{digest.hexdigest()}.json"
        if cached and stored.exists():
            return Render(*json.loads(stored.read_text()))
        with tempfile.TemporaryDirectory() as scratch:
            chart = Path(scratch) / "chart"
            for layer in layers:
                shutil.copytree(layer, chart, dirs_exist_ok=True)
            corpus.stub_dependencies(chart)
            for schema in list(chart.rglob("values.schema.json")):
                if corpus.refers_outside(schema):
                    schema.unlink()
            flags = ["--kube-version", KUBE_VERSION, "--namespace", "default"]
            for index, text in enumerate(values):
                (Path(scratch) / f"{index}.yaml").write_text(text)
                flags += ["--values", f"{scratch}/{index}.yaml"]
            result = run(self.program, "template", "demo", chart, *flags)
        render = Render(result.stdout, result.stderr[-400:] if result.returncode else "")
        self.cache.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps([render.text, render.error]))
        return render


@dataclass
class Diff:
    changed: list[Path] = field(default_factory=list)
    # Added lines by the chart that holds them; a subchart has its own.
    added: Counter[Path | None] = field(default_factory=Counter)
    longest: int = 0


def chart_of(path: Path, root: Path) -> Path | None:
    return next((up for up in path.parents if (root / up / "Chart.yaml").is_file()), None)


def diff(before: Path, after: Path) -> Diff:
    result = Diff()
    for path in files(after):
        old = (before / path).read_bytes() if (before / path).exists() else b""
        new = (after / path).read_bytes()
        if old != new:
            lines = [text.decode(errors="replace").splitlines() for text in (old, new)]
            edits = difflib.SequenceMatcher(None, lines[0], lines[1], autojunk=False).get_opcodes()
            added = [line for tag, _, _, i, j in edits if tag != "equal" for line in lines[1][i:j]]
            result.changed.append(path)
            result.added[chart_of(path, after)] += len(added)
            result.longest = max([result.longest, *map(len, added)])
    return result
