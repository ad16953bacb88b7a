"""One HTML page that needs no server, and the key that says which model wrote what."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from jinja2 import Template
from PIL import Image, ImageOps

from paragen_lite.cache import digest

FORMAT_VERSION = 1
_SIDE = 384


@dataclass(frozen=True)
class Question:
    picture_id: str
    picture: Image.Image
    first_sentence: str
    endings: Mapping[str, str]  # how each model goes on from it


def make_ballot(questions: Sequence[Question]) -> tuple[str, str]:
    """The page, which names no model, and the key as JSON.

    Models that wrote the same share one option. A question on which all agree is left out.
    """
    dice, shown = Random(0), []
    key: list[dict[str, Any]] = []
    for question in dice.sample(questions, len(questions)):
        options = sorted(set(question.endings.values()))
        if len(options) < 2:
            continue
        dice.shuffle(options)
        shown.append({"first": question.first_sentence, "options": options})
        authors = [[m for m, text in question.endings.items() if text == own] for own in options]
        key.append({"picture": question.picture_id, "options": authors})
    pictures = {question.picture_id: _as_address(question.picture) for question in questions}
    models = list(dict.fromkeys(model for question in questions for model in question.endings))
    name = digest(shown, key)[:12]
    page = Template(Path(__file__).with_name("ballot.html").read_text("utf-8"), autoescape=True)
    asked = [own | {"picture": pictures[k["picture"]]} for own, k in zip(shown, key, strict=True)]
    stored = {"format": FORMAT_VERSION, "ballot": name, "models": models, "questions": key}
    return page.render(format=FORMAT_VERSION, ballot=name, questions=asked), json.dumps(
        stored
    ) + "\n"


def _as_address(picture: Image.Image) -> str:
    file = io.BytesIO()
    ImageOps.contain(picture.convert("RGB"), (_SIDE, _SIDE)).save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
