"""The pinned public repositories and their charts."""

import csv
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Chart:
    repository: str
    commit: str
    path: str
    # JSON, or the path of a values file in the chart; empty for the defaults.
    values: str
    # Whether gpu2dra gets it as it is in git, while Helm gets it with its dependencies.
    is_bare: bool

    def __str__(self) -> str:
        notes = ["bare"] * self.is_bare + [self.values[:40]] * bool(self.values)
        return " ".join([f"{self.repository}/{self.path}", *notes])

    def values_text(self, repository: Path) -> str:
        is_file = self.values and not self.values.startswith("{")
        return (repository / self.path / self.values).read_text() if is_file else self.values


def rows(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def charts(name: str) -> list[Chart]:
    commits = {row["repository"]: row["commit"] for row in rows("repositories.tsv")}
    return [
        Chart(
            row["repository"],
            commits[row["repository"]],
            row["chart"],
            row["values"],
            row["dependencies"] == "bare",
        )
        for row in rows(name)
    ]


def checkout(repository: str, commit: str, checkouts: Path) -> Path:
    """The repository's folder, `OWNER+NAME`, which is cloned unless it is there."""
    folder = checkouts / repository.replace("/", "+")
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        partial.mkdir(parents=True, exist_ok=True)
        fetch = ["fetch", "--quiet", "--depth=1", f"https://github.com/{repository}", commit]
        for words in (["init", "--quiet"], fetch, ["checkout", "--quiet", "FETCH_HEAD"]):
            subprocess.run(["git", "-C", partial, *words], check=True)
        partial.rename(folder)
    return folder


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(path.read_bytes(), yaml.CBaseLoader)
    except (OSError, yaml.YAMLError):
        return {}
    return data if isinstance(data, dict) else {}


def dependencies(chart: Path) -> list[dict[str, Any]]:
    files = (read_yaml(chart / name) for name in ("requirements.yaml", "Chart.yaml"))
    return next((file["dependencies"] for file in files if file.get("dependencies")), [])


@cache
def charts_by_name(repository: Path) -> dict[str, Path]:
    """Of several charts with one name, the one nearest to the root."""
    manifests = sorted(repository.rglob("Chart.yaml"), key=lambda path: (-len(path.parts), path))
    return {read_yaml(path).get("name", ""): path.parent for path in manifests}


def absent_dependencies(chart: Path) -> list[dict[str, Any]]:
    folders = {read_yaml(path).get("name") for path in chart.glob("charts/*/Chart.yaml")}
    return [
        entry
        for entry in dependencies(chart)
        if entry["name"] not in folders and not any(chart.glob(f"charts/{entry['name']}-*.tgz"))
    ]


def vendor(chart: Path, repository: Path, target: Path, parents: tuple[Path, ...] = ()) -> None:
    """Copies a chart, and into its `charts/` the dependencies that its repository has."""
    shutil.copytree(
        chart, target, ignore=shutil.ignore_patterns(".git"), ignore_dangling_symlinks=True
    )
    for entry in absent_dependencies(chart):
        local = chart / entry.get("repository", "").removeprefix("file://")
        is_local = local != chart and (local / "Chart.yaml").is_file()
        source = local.resolve() if is_local else charts_by_name(repository).get(entry["name"])
        inner = target / "charts" / entry["name"]
        if source and source not in (chart, *parents) and not inner.exists():
            vendor(source, repository, inner, (chart, *parents))


def stub_dependencies(chart: Path) -> None:
    """Helm renders nothing while a dependency is absent, so each gets an empty chart."""
    for entry in absent_dependencies(chart):
        folder = chart / "charts" / entry["name"]
        folder.mkdir(parents=True, exist_ok=True)
        manifest = f"apiVersion: v2\nname: {entry['name']}\nversion: 0.0.0\n"
        (folder / "Chart.yaml").write_text(manifest)


def refers_outside(schema: Path) -> bool:
    """Helm would fetch such a reference from the network."""
    return bool(re.search(r'"\$ref"\s*:\s*"[^#]', schema.read_text(errors="replace")))
