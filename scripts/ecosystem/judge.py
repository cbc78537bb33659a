"""Judges a migration from the objects before and after it, without any of gpu2dra's code.

Each side is brought to one form, in which a container only says what devices it gets, be it by a
limit or by a claim. A migration is right if the two forms are equal.
"""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import yaml  # type: ignore[import-untyped]
from compare import ABSENT, DataPath, Json, KubernetesLoader, differences, get, members

T = TypeVar("T")

DEVICE_CLASSES = {
    "nvidia.com/gpu": "gpu.nvidia.com",
    "amd.com/gpu": "gpu.amd.com",
    "habana.ai/gaudi": "gaudi.intel.com",
    "gpu.intel.com/i915": "gpu.intel.com",
    "gpu.intel.com/xe": "gpu.intel.com",
    "google.com/tpu": "tpu.google.com",
    "aws.amazon.com/neuron": "neuron.aws.com",
    "aws.amazon.com/neurondevice": "neuron.aws.com",
}
MIG = "nvidia.com/mig-"
TEMPLATE = "ResourceClaimTemplate"
OBJECT_NAME = re.compile(
    r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
)
# These tell a controller the count that it used to read from the limit.
COUNT_FIELDS = {"num-gpus", "numProcPerNode"}
# Kinds whose pods a controller makes from fields that this judge does not read.
OPAQUE_KINDS = {
    *("HelmRelease", "Application", "ApplicationSet", "Kustomization"),
    *("NIMService", "NIMPipeline", "TrainJob", "Workflow", "WorkflowTemplate", "CronWorkflow"),
}


class Fault(Exception):
    """What makes a pod wrong, whatever it was before."""


def load(text: str) -> list[Json]:
    documents = yaml.load_all(text, KubernetesLoader)
    return [one for each in documents if isinstance(each, dict) for one in members(each)]


def repeated_keys(text: str) -> int:
    """Loading hides them, and Kubernetes keeps only the last."""

    def count(node: yaml.Node) -> int:
        if isinstance(node, yaml.MappingNode):
            keys = {str(key.value) for key, _ in node.value}
            return len(node.value) - len(keys) + sum(count(value) for _, value in node.value)
        return sum(map(count, node.value)) if isinstance(node, yaml.SequenceNode) else 0

    return sum(map(count, yaml.compose_all(text, KubernetesLoader)))


def part(value: Json, kind: type[T], *at: str) -> T:
    found = get(value, at)
    return found if isinstance(found, kind) else kind()


def device(resource: str) -> str | None:
    if resource.startswith(MIG):
        return "mig.nvidia.com " + resource.removeprefix(MIG)
    return DEVICE_CLASSES.get(resource)


def pods(value: Json) -> Iterator[Json]:
    if isinstance(value, dict) and any(containers(value)):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from pods(child)


def containers(pod: Json) -> Iterator[tuple[Json, bool]]:
    """Each container, and whether it runs for the pod's whole life."""
    # A KServe predictor has its container under `model`.
    model = [pod["model"]] if get(pod, ("model", "modelFormat")) is not ABSENT else []
    for container in part(pod, list, "containers") + model:
        if isinstance(container, dict):
            yield container, True
    for container in part(pod, list, "initContainers"):
        if isinstance(container, dict):
            yield container, container.get("restartPolicy") == "Always"


def take_limits(container: Json) -> Counter[str]:
    counts: dict[str, int] = {}
    for side in ("requests", "limits"):
        budget = part(container, dict, "resources", side)
        for name in filter(device, list(budget)):
            text = str(budget[name] or 0)
            if re.fullmatch(r"\d+(\.0*)?|\d+000m", text):
                counts[name] = int(float(text.removesuffix("000m")))
                del budget[name]
    return sum((Counter({str(device(name)): n}) for name, n in counts.items()), Counter())


def requested(request: Json) -> Counter[str]:
    """What a request of a claim gets, whichever of its alternatives the scheduler takes."""
    outcomes = set()
    for choice in request.get("firstAvailable") or [request.get("exactly", request)]:
        profile = re.search(r"profile == \\?['\"]([\w.+]+)", str(choice.get("selectors")))
        suffix = " " + profile[1].replace("+", ".") if profile else ""
        outcomes.add((f"{choice.get('deviceClassName')}{suffix}", choice.get("count", 1)))
    name, count = outcomes.pop()
    if outcomes or not isinstance(count, int) or count < 1:
        raise Fault(f"request {request.get('name')} has no single, whole count")
    return Counter({name: count})


def check_template(template: Json, owner: Json) -> None:
    name = str(template["metadata"]["name"])
    if not OBJECT_NAME.fullmatch(name) and OBJECT_NAME.fullmatch(str(identity(owner)[2])):
        raise Fault(f"{name} is no valid name")
    ours, owners = (part(one, dict, "metadata", "annotations") for one in (template, owner))
    early = re.findall(r"pre-\w+", str(owners.get("helm.sh/hook")))
    weights = [int(one.get("helm.sh/hook-weight", 0)) for one in (ours, owners)]
    if early and (
        weights[0] >= weights[1] or any(e not in ours.get("helm.sh/hook", "") for e in early)
    ):
        raise Fault(f"{name} is created after the hook that needs it")


def tolerates_gpu_nodes(toleration: Json) -> bool:
    key, effect = (part(toleration, str, name) for name in ("key", "effect"))
    is_for_them = device(key) if key else toleration.get("operator") == "Exists"
    return bool(is_for_them) and effect in ("", "NoSchedule")


def identity(value: Json) -> tuple[Json, Json, Json]:
    metadata = part(value, dict, "metadata")
    return value.get("kind"), metadata.get("namespace") or "default", metadata.get("name")


@dataclass
class Side:
    """The objects of one render, in the common form."""

    # The templates that the migration added, by identity.
    templates: dict[Json, Json] = field(default_factory=dict)
    objects: list[Json] = field(default_factory=list)
    limits: int = 0
    claims: int = 0
    faults: list[str] = field(default_factory=list)

    def add(self, value: Json) -> None:
        value = copy.deepcopy(value)
        try:
            for pod in [] if value.get("kind") in OPAQUE_KINDS else list(pods(value)):
                self.rewrite(pod, value)
        except Fault as fault:
            self.faults.append(f"{value.get('kind')}/{identity(value)[2]}: {fault}")
        self.objects.append(value)

    def take_claims(self, pod: Json, owner: Json) -> dict[tuple[str, str], Counter[str]]:
        """The devices of each new claim and request. Other claims stay, and are compared."""
        pool = {}
        entries = part(pod, list, "resourceClaims")
        for entry in list(entries):
            key = (TEMPLATE, identity(owner)[1], entry.get("resourceClaimTemplateName"))
            if template := self.templates.get(key):
                check_template(template, owner)
                entries.remove(entry)
                if any(other["name"] == entry["name"] for other in entries):
                    raise Fault(f"two claims are named {entry['name']}")
                for request in part(template, list, "spec", "spec", "devices", "requests"):
                    pool[entry["name"], request["name"]] = requested(request)
        return pool

    def rewrite(self, pod: Json, owner: Json) -> None:
        pool = self.take_claims(pod, owner)
        unused = set(pool)
        running: Counter[str] = Counter()
        starting: Counter[str] = Counter()
        for container, runs_on in containers(pod):
            devices = take_limits(container)
            if devices and pool:
                raise Fault("a pod has both limits and claims")
            self.limits += len(devices)
            references = part(container, dict, "resources").get("claims") or []
            for reference in list(references):
                keys = [key for key in pool if key[0] == reference.get("name")]
                keys = [key for key in keys if reference.get("request") in (None, key[1])]
                if keys:
                    references.remove(reference)
                if runs_on and not unused.issuperset(keys):
                    raise Fault("two containers share a device")
                unused.difference_update(keys if runs_on else [])
                devices += sum((pool[key] for key in keys), Counter())
            self.claims += len(devices) if pool else 0
            # An init container may borrow a larger claim; the pod's total shows that it is no more.
            container["(devices)"] = dict(devices) if runs_on else sorted(devices)
            running, starting = (
                (running + devices, starting) if runs_on else (running, starting | devices)
            )
        held = sum(pool.values(), Counter[str]()) if pool else running | starting
        pod["(devices)"] = dict(held)
        if held:
            tolerations = part(pod, list, "tolerations")
            pod["tolerations"] = [t for t in tolerations if not device(str(get(t, ("key",))))]
            if pool and not any(map(tolerates_gpu_nodes, tolerations)):
                raise Fault("a pod lost the toleration that admission adds for a limit")


def pruned(value: Json) -> Json:
    """Without empty fields, which Kubernetes reads as absent."""
    if isinstance(value, dict):
        fields = ((key, pruned(child)) for key, child in value.items())
        return {key: child for key, child in fields if child not in (None, {}, [])}
    return [pruned(child) for child in value] if isinstance(value, list) else value


def side(objects: list[Json], before: list[Json]) -> Side:
    result = Side()
    known = set(map(identity, before))
    others = []
    for value in objects:
        key = identity(value)
        if key[0] != TEMPLATE or key in known:
            others.append(value)
        elif get(result.templates.setdefault(key, value), ("spec",)) != value.get("spec"):
            result.faults.append(f"two templates named {key[2]} differ")
    for value in others:
        result.add(value)
    # By kind alone, since a name may be random.
    result.objects = sorted(map(pruned, result.objects), key=lambda one: str(one.get("kind")))
    return result


@dataclass
class Judgement:
    """`migrated` and `left` count requests: one kind of device for one container."""

    migrated: int = 0
    left: int = 0
    # Objects that changed, and whose pods the judge cannot see.
    opaque: int = 0
    faults: list[str] = field(default_factory=list)


def judge(before: list[Json], after: list[Json], again: list[Json] | None = None) -> Judgement:
    """`again` is a second render of `before`; what differs between the two is not compared."""
    old, new = side(before, before), side(after, before)
    result = Judgement(new.claims, new.limits, faults=new.faults)
    if len(old.objects) != len(new.objects):
        result.faults.append(f"{len(old.objects)} objects became {len(new.objects)}")
        return result
    unstable = (
        set(differences(old.objects, side(again, again).objects)) if again else set[DataPath]()
    )
    for index, (was, now) in enumerate(zip(old.objects, new.objects, strict=True)):
        if was.get("kind") in OPAQUE_KINDS:
            result.opaque += was != now
            continue
        for at in differences(was, now):
            values: list[Json] = [get(value, at) for value in (was, now)]
            added = [at[-1], *values[1]] if isinstance(values[1], dict) else [at[-1]]
            is_count = values[0] is ABSENT and added[-1] in COUNT_FIELDS and len(added) <= 2
            if not is_count and (index, *at) not in unstable:
                shown = " became ".join("absent" if v is ABSENT else repr(v)[:100] for v in values)
                where = ".".join(map(str, at))
                result.faults.append(f"{was.get('kind')}/{identity(was)[2]}: {where}: {shown}")
    return result
