"""What a trained model wrote, kept in the cache: the tables share many of their rows."""

import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed

from paragen_lite import consensus
from paragen_lite.cache import cached, digest, is_cached
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms.captioner import Captioner

Name = TypeVar("Name")
Model = TypeVar("Model", Captioner, ParagraphWriter)
_KIND, _FILE = "texts", "texts.json"


def remembered(
    models: Mapping[Name, Model],
    write: Callable[[Model], Any],
    asked: object,
    at_once: bool = False,
) -> dict[Name, Any]:
    """`write` for each model. `asked` stands for the pictures, and all else that `write` uses.

    `at_once` gives each core a model, which pays only if the writing takes a while.
    """
    # A run's key covers the code of its model and of its decoding.
    shared = digest(asked, consensus, inspect.getsource(getattr(write, "func", write)))
    keys = {
        name: digest(model.about["run"], model.writing, shared) for name, model in models.items()
    }
    missing = sum(not is_cached(_KIND, key) for key in keys.values())
    cores = Parallel(max(min(missing, cpu_count()), 1) if at_once else 1)
    texts = cores(delayed(_recall)(keys[name], write, models[name]) for name in models)
    return dict(zip(models, texts, strict=True))


def _recall(key: str, write: Callable[[Model], Any], model: Model) -> Any:
    def build(folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(write(model)))

    return json.loads((cached(_KIND, key, build) / _FILE).read_bytes())
