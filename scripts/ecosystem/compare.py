"""Compares what gpu2dra renders with what Helm does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import yaml  # type: ignore[import-untyped]

Json: TypeAlias = Any
DataPath = tuple[str | int, ...]
ABSENT = object()


class KubernetesLoader(yaml.CSafeLoader):  # type: ignore[misc]
    """Reads scalars as Kubernetes does: no dates or base 60, but `y` and `1e3`."""


def plain_scalar(loader: KubernetesLoader, node: yaml.Node) -> Json:
    text = str(node.value)
    if node.style:
        return text
    if text in ("y", "Y", "n", "N"):
        return text in "yY"
    is_number = re.fullmatch(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?", text)
    return int(text, 8) if re.fullmatch("0o[0-7]+", text) else float(text) if is_number else text


def integer(loader: KubernetesLoader, node: yaml.Node) -> Json:
    return node.value if ":" in node.value else loader.construct_yaml_int(node)


def mapping(loader: KubernetesLoader, node: yaml.Node) -> dict[str, Json]:
    loader.flatten_mapping(node)
    return {str(key.value): loader.construct_object(value, True) for key, value in node.value}


for tag in ("str", "timestamp", "value"):
    KubernetesLoader.add_constructor(f"tag:yaml.org,2002:{tag}", plain_scalar)
KubernetesLoader.add_constructor("tag:yaml.org,2002:int", integer)
KubernetesLoader.add_constructor("tag:yaml.org,2002:map", mapping)


def members(document: Json) -> Iterator[Json]:
    if str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list):
        for item in document["items"]:
            yield from members(item) if isinstance(item, dict) else ()
    else:
        yield document


def helm_objects(output: str) -> dict[str, list[Json]]:
    """By the template that printed them."""
    found: dict[str, list[Json]] = defaultdict(list)
    parts = re.split(r"^---\n# Source: (.*)\n", output, flags=re.MULTILINE)
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        for document in yaml.load_all(text.strip() + "\n", KubernetesLoader):
            found[name] += members(document) if isinstance(document, dict) else []
    return found


def differences(ours: Json, helms: Json, at: DataPath = ()) -> Iterator[DataPath]:
    if isinstance(ours, dict) and isinstance(helms, dict):
        for key in {**ours, **helms}:
            yield from differences(ours.get(key, ABSENT), helms.get(key, ABSENT), (*at, key))
    elif isinstance(ours, list) and isinstance(helms, list) and len(ours) == len(helms):
        for index, pair in enumerate(zip(ours, helms, strict=True)):
            yield from differences(*pair, (*at, index))
    elif ours != helms or isinstance(ours, bool) != isinstance(helms, bool):
        yield at


def pod_specs(value: Json, at: DataPath = ()) -> Iterator[DataPath]:
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        yield at
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from pod_specs(child, (*at, key))


def get(value: Json, at: DataPath) -> Json:
    for step in at:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value


def distance(ours: Json, helms: Json) -> int:
    return sum(len(repr(get(helms, at))) for at in differences(ours, helms))


def is_doubted(printed: Json, at: DataPath) -> bool:
    """Whether the unknowns of an object allow for a difference at this path."""
    for doubt in printed["unknowns"]:
        where = tuple(doubt["at"])
        if at[: len(where)] == where:
            is_list = isinstance(get(printed["value"], where), list)
            entry = get(printed["value"], at[: len(where) + 1])
            if doubt["gap"] == "Value" or is_list or at == where or entry in (ABSENT, None):
                return True
        # A mapping whose only entries are doubted may be null.
        elif where[:-1] == at and doubt["gap"] == "Value":
            return True
    return False


def overlaps(a: DataPath, b: DataPath) -> bool:
    return a[: len(b)] == b[: len(a)]


@dataclass
class Verdict:
    pods: int = 0
    # Parts of pod specs that are marked unknown, whether or not the guess is right.
    doubts: int = 0
    # Differences in pod specs that are marked unknown, and that are not.
    unknown: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    # Unmarked differences outside pod specs.
    wrong_elsewhere: list[str] = field(default_factory=list)

    def add_pair(self, name: str, printed: Json, helms: Json) -> None:
        pods = {*pod_specs(helms), *pod_specs(printed["value"])}
        self.pods += len(pods)
        doubted = [tuple(doubt["at"]) for doubt in printed["unknowns"]]
        self.doubts += sum(any(overlaps(at, pod) for pod in pods) for at in doubted)
        for at in differences(printed["value"], helms):
            ours, theirs = (repr(get(value, at))[:120] for value in (printed["value"], helms))
            note = f"{name}: {'.'.join(map(str, at))}: {ours} for {theirs}"
            if any(overlaps(at, pod) for pod in pods):
                (self.unknown if is_doubted(printed, at) else self.wrong).append(note)
            elif not is_doubted(printed, at):
                self.wrong_elsewhere.append(note)

    def add_unpaired(self, note: str, value: Json, is_unknown: bool) -> None:
        if any(True for _ in pod_specs(value)):
            self.pods += 1
            (self.unknown if is_unknown else self.wrong).append(note)
        elif not is_unknown:
            self.wrong_elsewhere.append(note)


def judge(render: Json, helms: dict[str, list[Json]], is_bare: bool) -> Verdict:
    verdict = Verdict()
    files = {file["name"]: file for file in render["files"]}
    for name in sorted({*files, *helms}):
        file = files.get(name)
        if not file and is_bare and "/charts/" in name:
            continue
        ours, theirs = list(file["objects"]) if file else [], helms.get(name, [])
        for value in theirs:
            # Helm sorts by kind, so each object is paired with the most similar one.
            same_kind = [one for one in ours if one["value"].get("kind") == value.get("kind")]
            if same_kind:
                best = min(same_kind, key=lambda one: distance(one["value"], value))
                ours.remove(best)
                verdict.add_pair(name, best, value)
            else:
                is_unknown = file is not None and (
                    bool(file["unknownDocuments"])
                    or any(document["cause"] for document in file["unparsed"])
                    or any(is_doubted(one, ("kind",)) for one in ours)
                )
                verdict.add_unpaired(f"{name}: no {value.get('kind')}", value, is_unknown)
        for one in ours:
            is_unknown = bool(one["condition"]) or is_doubted(one, ("kind",))
            note = f"{name}: one more {one['value'].get('kind')}"
            verdict.add_unpaired(note, one["value"], is_unknown)
    return verdict
