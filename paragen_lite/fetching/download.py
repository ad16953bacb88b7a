"""One file over HTTP, going on from where an earlier try broke off."""

import sys
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from tqdm import tqdm

from paragen_lite.errors import UserError

_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**16
_NOT_THERE = HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.GONE


def download(url: str, path: Path, show_progress: bool = True) -> None:
    """`path` appears only when it is whole. A hidden file beside it holds what has come so far."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise UserError(f"{url} is no web address. It must begin with http:// or https://.")
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part, version = (path.with_name(f".{path.name}.{kind}") for kind in ("part", "version"))
    try:
        try:
            _go_on(url, part, version, show_progress)
        except HTTPError as error:
            if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            part.unlink(missing_ok=True)
            _go_on(url, part, version, show_progress)
    except (OSError, HTTPException, ValueError) as error:
        refused = isinstance(error, HTTPError) and error.code in _NOT_THERE
        cure = "Try a --mirror." if refused else "The same command goes on from here."
        raise UserError(f"{url} could not be downloaded ({error}). {cure}") from error
    part.replace(path)
    version.unlink()


def _go_on(url: str, part: Path, version: Path, show_progress: bool) -> None:
    held = part.stat().st_size if part.exists() and version.exists() else 0
    headers = {"User-Agent": "paragen-lite"}
    if held:
        headers["Range"] = f"bytes={held}-"
        if known := version.read_text():  # if the file has changed since, all of it is sent
            headers["If-Range"] = known
    with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as answer:
        if answer.status != HTTPStatus.PARTIAL_CONTENT:
            held = 0
            part.write_bytes(b"")
            tag = answer.headers.get("ETag", "W/")  # If-Range takes no weak tag
            version.write_text(answer.headers.get("Last-Modified", "") if tag[:2] == "W/" else tag)
        length = answer.headers.get("Content-Length")
        total = held + int(length) if length else None
        bar = tqdm(
            desc=url.rsplit("/", 1)[-1], initial=held, total=total, unit="B", unit_scale=True,
            disable=not show_progress, file=sys.stderr,
        )  # fmt: skip
        with bar, part.open("ab") as file:
            while chunk := answer.read1(_CHUNK_BYTES):
                bar.update(file.write(chunk))
    if total is not None and part.stat().st_size != total:
        raise OSError(f"it broke off after {part.stat().st_size:,} of {total:,} bytes")
