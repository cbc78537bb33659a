"""Repositories of each source, with one GPU workload for each of `count`."""

from pathlib import Path

from manifests import LIMIT, manifest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def listing(names: list[str]) -> str:
    return "resources:\n" + "".join(f"  - {name}\n" for name in names)


def patched_bases(folder: Path, count: int) -> None:
    """One overlay, `all`, over bases whose count of GPUs it patches."""
    patches = ""
    for index in range(count):
        write(folder / f"base-{index}/app.yaml", manifest(index, 1))
        write(folder / f"base-{index}/kustomization.yaml", listing(["app.yaml"]))
        write(
            folder / f"all/{index}.yaml",
            f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: service-{index}, namespace: team-{index % 40}}}
spec:
  template:
    spec:
      containers:
        - name: server
          resources:
            limits:
              {LIMIT}: 2
""",
        )
        patches += f"  - path: {index}.yaml\n"
    bases = listing([f"../base-{index}" for index in range(count)])
    write(folder / "all/kustomization.yaml", f"{bases}patches:\n{patches}")


def charts(folder: Path, count: int) -> None:
    example = EXAMPLES / "chart"
    files = {path: path.read_text() for path in example.rglob("*.yaml")}
    for index in range(count):
        for path, text in files.items():
            copy = folder / f"chart-{index}" / path.relative_to(example)
            write(copy, text.replace("embedder", f"embedder-{index}"))


def flux_releases(folder: Path, count: int) -> None:
    """Releases of app-template, each with a Flux Kustomization of its own."""
    release = (EXAMPLES / "flux/apps/transcoder/release.yaml").read_text()
    deployer = (EXAMPLES / "flux/clusters/prod/apps.yaml").read_text().split("---\n")[-1]
    for index in range(count):
        name = f"transcoder-{index}"
        write(folder / f"apps/{name}/release.yaml", release.replace("transcoder", name))
        write(folder / f"apps/{name}/kustomization.yaml", listing(["release.yaml"]))
        write(folder / f"clusters/prod/{name}.yaml", deployer.replace("transcoder", name))
    write(
        folder / "clusters/prod/sync.yaml", (EXAMPLES / "flux/clusters/prod/sync.yaml").read_text()
    )


def cdk8s_constructs(folder: Path, count: int) -> None:
    """One program, with a file for each construct."""
    imports = "import { App, Chart } from 'cdk8s';\n"
    body = "const app = new App();\nconst chart = new Chart(app, 'models');\n"
    for index in range(count):
        write(
            folder / f"lib/model-{index}.ts",
            f"""\
import {{ ApiObject }} from 'cdk8s';
import {{ Construct }} from 'constructs';

export class Model{index} extends Construct {{
  constructor(scope: Construct, id: string) {{
    super(scope, id);

    new ApiObject(this, 'Pod', {{
      apiVersion: 'v1',
      kind: 'Pod',
      spec: {{
        containers: [
          {{
            name: 'server',
            image: 'example.com/server:1',
            resources: {{ limits: {{ '{LIMIT}': '1' }} }},
          }},
        ],
      }},
    }});
  }}
}}
""",
        )
        imports += f"import {{ Model{index} }} from './lib/model-{index}';\n"
        body += f"new Model{index}(chart, 'model-{index}');\n"
    write(folder / "cdk8s.yaml", "language: typescript\n")
    write(folder / "main.ts", f"{imports}\n{body}app.synth();\n")
