"""The options that the ecosystem scripts share."""

import argparse
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def parser(description: str | None, cache: str) -> argparse.ArgumentParser:
    """`cache` names the script's own folder in `target/ecosystem`."""
    shared = argparse.ArgumentParser(description=description)
    shared.add_argument("--gpu2dra", type=Path, default=ROOT / "target/debug/gpu2dra")
    shared.add_argument("--helm", default="helm")
    shared.add_argument(
        "--checkouts",
        type=Path,
        default=ROOT / "target/ecosystem/checkouts",
        help="holds a folder OWNER+NAME for each repository; those that are absent are cloned",
    )
    shared.add_argument(
        "--cache",
        type=lambda path: Path(path).resolve(),
        default=ROOT / "target/ecosystem" / cache,
        help="holds the copies, and what Helm printed; use one for each Helm",
    )
    shared.add_argument("--only", default="", help="take those whose names match this pattern")
    shared.add_argument("--verbose", action="store_true", help="also show what is no failure")
    return shared
