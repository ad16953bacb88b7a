"""RTT-GAN's Table 3: a blind ballot for people to fill in, and the tally of their votes."""

import base64
import io
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from jinja2 import Template
from PIL import Image, ImageOps

from paragen_lite.cache import digest
from paragen_lite.data.files import entry_field, read_json
from paragen_lite.errors import UserError

FORMAT_VERSION = 1
_SIDE = 384
_SAMPLES = 2000

log = logging.getLogger(__name__)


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
    random, shown = Random(0), []
    key: list[dict[str, Any]] = []
    for question in random.sample(questions, len(questions)):
        options = sorted(set(question.endings.values()))
        if len(options) < 2:
            continue
        random.shuffle(options)
        shown.append({"first": question.first_sentence, "options": options})
        authors = [[m for m, text in question.endings.items() if text == own] for own in options]
        key.append({"picture": question.picture_id, "options": authors})
    pictures = {question.picture_id: _data_url(question.picture) for question in questions}
    models = list(dict.fromkeys(model for question in questions for model in question.endings))
    name = digest(shown, key)[:12]
    page = Template(Path(__file__).with_name("ballot.html").read_text("utf-8"), autoescape=True)
    asked = [own | {"picture": pictures[k["picture"]]} for own, k in zip(shown, key, strict=True)]
    stored = {"format": FORMAT_VERSION, "ballot": name, "models": models, "questions": key}
    html = page.render(format=FORMAT_VERSION, ballot=name, questions=asked)
    return html, json.dumps(stored) + "\n"


def _data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    ImageOps.contain(picture.convert("RGB"), (_SIDE, _SIDE)).save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


@dataclass(frozen=True)
class _Key:
    ballot: str
    models: list[str]
    pictures: int
    picture_of: dict[str, int]  # by the question's number, as a votes file has it
    credit: dict[tuple[str, int], np.ndarray]  # of a question's option, for each model


@dataclass(frozen=True)
class _Votes:
    path: Path
    voter: str
    saved: str
    replaces: list[str]  # when this voter's earlier files were saved
    choices: dict[str, int]
    credit: np.ndarray  # each model's votes on each picture


def tally(key: str | Path, votes: str | Path | Sequence[str | Path]) -> dict[str, Any]:
    """Count the files, or folders of files, that a ballot saved. Shares are in percent.

    A voter's last file counts. Every other file is listed: under "skipped" if it may hold votes
    that were not counted, and otherwise under "passed_over".
    """
    key = Path(key).expanduser()
    known, skipped = _read_key(key), []
    paths, passed_over = _files([votes] if isinstance(votes, str | Path) else votes, key)
    files = []
    for path in paths:
        try:
            files.append(_read_votes(path, known))
        except UserError as error:
            skipped.append(str(error))
    voters: dict[str, _Votes] = {}
    # The last first, even where the computer's clock was put back.
    for own in sorted(files, key=lambda own: (len(own.replaces), own.saved), reverse=True):
        last = voters.setdefault(own.voter, own)
        if own is last:
            continue
        if own.saved in last.replaces or own.choices.items() <= last.choices.items():
            passed_over.append(f"{own.path} is repeated or corrected by {last.path}, which counts.")
        else:  # an earlier version of the page let the next person vote under the same number
            skipped.append(
                f"{own.path} has the voter's number of {last.path}, but other votes. If it is "
                'another person\'s, give it another "voter" in a text editor. If not, leave it out.'
            )
    for reason in passed_over:
        log.warning("%s", reason)
    if not voters:
        cure = "Name the votes-*.json files that the ballot saved, or their folder."
        raise UserError("\n".join([*skipped, f"There are no votes to count. {cure}"]))
    credits = np.stack([voters[voter].credit for voter in sorted(voters)])
    shares = 100 * credits.sum((0, 1)) / credits.sum()
    rows = zip(known.models, shares.tolist(), _intervals(credits), strict=True)
    return {
        "voters": len(voters),
        "votes": round(credits.sum()),
        "models": [
            {"model": m, "share": s, "low": low, "high": high} for m, s, (low, high) in rows
        ],
        "skipped": skipped,
        "passed_over": passed_over,
    }


def _intervals(credits: np.ndarray) -> list[Any]:
    """Votes are not independent: a person has tastes, and a picture is easy or hard.

    So voters and pictures are both drawn again. With only one of either there is no interval.
    """
    credits = credits[:, credits.any((0, 2))]
    if min(credits.shape[:2]) < 2:
        return [(None, None)] * credits.shape[2]
    random = np.random.default_rng(0)
    voters, pictures = (random.multinomial(n, [1 / n] * n, _SAMPLES) for n in credits.shape[:2])
    totals = np.einsum("sv,vpm,sp->sm", voters, credits, pictures, optimize=True)
    totals = totals[totals.any(1)]
    return np.quantile(100 * totals / totals.sum(1, keepdims=True), [0.025, 0.975], 0).T.tolist()


def _files(named: Sequence[str | Path], key: Path) -> tuple[list[Path], list[str]]:
    """The files that may hold votes, each once; and for each other one, why it is passed over."""
    files: dict[Path, Path] = {}
    passed_over = []
    for path in (Path(name).expanduser() for name in named):
        found = [file for file in sorted(path.rglob("*")) if not file.is_dir()]
        for file in found if path.is_dir() else [path]:
            name = file.name.lower()
            # Mail can add .txt to a name, and a Mac's zip files hold a "._" twin of each file.
            likely = ".json" in name or name.startswith("votes-") or name.endswith(".zip")
            if file == path or (likely and not name.startswith("._")):
                files.setdefault(file.resolve(), file)
            else:
                passed_over.append(f"{file} is no file of votes, by its name.")
    files.pop(key.resolve(), None)
    return list(files.values()), passed_over


def _stored(path: Path, field: str, kind: str) -> dict[str, Any]:
    stored = read_json(path)
    if not isinstance(stored, dict) or field not in stored:
        raise UserError(f"{path} is not {kind}.")
    if entry_field(stored, "format", int, str(path)) > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer paragen-lite. Upgrade it.")
    return stored


def _read_key(path: Path) -> _Key:
    stored = _stored(path, "questions", "a ballot's key. Name ballot_key.json first")
    pictures: dict[str, int] = {}
    picture_of, credit = {}, {}
    try:
        models = list(stored["models"])
        for number, question in enumerate(stored["questions"], 1):
            picture_of[str(number)] = pictures.setdefault(question["picture"], len(pictures))
            for choice, authors in enumerate(question["options"], 1):
                own = np.eye(len(models))[[models.index(model) for model in authors]]
                if authors:
                    credit[str(number), choice] = own.sum(0) / own.sum()
        return _Key(stored["ballot"], models, len(pictures), picture_of, credit)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Take it from lesson 07 again.") from error


def _read_votes(path: Path, key: _Key) -> _Votes:
    if path.suffix.lower() == ".zip":
        raise UserError(f"{path} is a zip file. Unpack it, and leave it out.")
    stored, where = _stored(path, "choices", "a file of votes. Leave it out"), str(path)
    if entry_field(stored, "ballot", str, where) != key.ballot:
        raise UserError(f"{path} is of another ballot. Count it with that ballot's key.")
    choices = entry_field(stored, "choices", dict, where)
    credit = np.zeros((key.pictures, len(key.models)))
    if not choices:
        raise UserError(f"{path} holds no vote. Leave it out.")
    for number in choices:
        choice = entry_field(choices, number, int, where)
        if (number, choice) not in key.credit:
            raise UserError(
                f"{path}: the ballot has no option {choice} in a question {number}. Save it again."
            )
        credit[key.picture_of[number]] += key.credit[number, choice]
    voter, saved = (entry_field(stored, field, str, where) for field in ("voter", "saved"))
    replaces = entry_field({"replaces": []} | stored, "replaces", list, where)
    return _Votes(path, voter, saved, replaces, choices, credit)
