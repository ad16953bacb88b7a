"""Reading a user's text or JSON file, with an error that names it."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

from paragen_lite.data.pictures import PICTURE_SUFFIXES
from paragen_lite.errors import UserError

MAX_FILE_BYTES = 1_000_000_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES // 10**9} GB. Use a part of it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}, is not UTF-8. Save it as UTF-8 (in Excel: CSV UTF-8)."
        ) from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}, column {error.colno}, is not valid JSON "
            f"({error.msg}). Mend it there, or save the file again."
        ) from error


def entry_field(entry: object, key: str, kinds: type | tuple[type, ...], where: str) -> Any:
    """One value of a JSON object, checked for its type."""
    if not isinstance(entry, dict) or key not in entry:
        raise UserError(f'{where} has no "{key}". Add it.')
    if not isinstance(entry[key], kinds) or isinstance(entry[key], bool):
        found = json.dumps(entry[key])[:40]
        raise UserError(f'{where} has {found} as its "{key}", which is the wrong type. Mend it.')
    return entry[key]


def picture_id(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    return path.stem if path.suffix.lower() in PICTURE_SUFFIXES else path.name
