"""manifest.json: how the files beside it were made."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

from cpuinfo import get_cpu_info

from paragen_lite.cache import atomic
from paragen_lite.data.files import read_json
from paragen_lite.data.records import Dataset
from paragen_lite.metrics.java import java_works

FORMAT_VERSION = 1
_PACKAGES = (
    "paragen-lite",
    "torch",
    "torchvision",
    "transformers",
    "gensim",
    "pycocoevalcap",
    "textblob",
    "numpy",
    "pillow",
)


def describe_run(command: str, profile: str, seeds: int, dataset: Dataset) -> dict[str, object]:
    processor = get_cpu_info().get("brand_raw", platform.machine())
    return {
        "format": FORMAT_VERSION,
        "command": command,
        "profile": profile,
        "seeds": seeds,
        "splits": dataset.sizes,
        "data_digest": dataset.content_digest(),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "java": java_works(),
        "processor": f"{processor}, {os.cpu_count()} cores",
    }


def record_lesson(
    folder: Path, run: dict[str, object], lesson: str, minutes: float, files: list[str]
) -> None:
    """Each lesson has its own entry, since a later run may repeat only some of them."""
    path = folder / "manifest.json"
    lessons = read_json(path).get("lessons", {}) if path.exists() else {}
    for entry in lessons.values():  # a file is listed under the lesson that wrote it last
        entry["files"] = [name for name in entry["files"] if name not in files]
    own = {key: run[key] for key in ("command", "data_digest", "inputs")}
    lessons[lesson] = own | {"minutes": round(minutes, 1), "files": files}
    total = round(sum(entry["minutes"] for entry in lessons.values()), 1)
    with atomic(path) as scratch:
        content = run | {"minutes": total, "lessons": dict(sorted(lessons.items()))}
        scratch.write_text(json.dumps(content, indent=1) + "\n")
