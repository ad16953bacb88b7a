"""Saves a script's table under figures/, and records in that folder's manifest how it was made."""

import shlex
import sys
from pathlib import Path

import pandas as pd

from paragen_lite.course.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    commit_of,
    processor,
    write_manifest,
)
from paragen_lite.course.runner import public_name
from paragen_lite.data.files import read_json

ROOT = Path(__file__).parents[1]


def save_table(table: pd.DataFrame, path: Path, float_format: str | None = None) -> None:
    """To three decimals, unless a format is given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rounded = table if float_format else table.round(3)
    rounded.to_csv(path, index=False, lineterminator="\n", float_format=float_format)

    script, *words = sys.argv
    arguments = [public_name(word) if len(Path(word).parts) > 1 else word for word in words]
    command = shlex.join(["python", "-m", f"benchmarks.{Path(script).stem}", *arguments])
    made = {"commit": commit_of(ROOT), "command": command, "processor": processor()}
    manifest = path.with_name(MANIFEST)
    files = read_json(manifest)["files"] if manifest.exists() else {}
    write_manifest({"format": FORMAT_VERSION, "files": files | {path.name: made}}, path.parent)
