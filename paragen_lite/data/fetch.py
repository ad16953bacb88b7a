"""Downloading the public data sets: where their files are, and what each must hold in the end."""

import logging
import shutil
import sys
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen
from zipfile import BadZipFile, ZipFile, ZipInfo

from filelock import FileLock
from tqdm import tqdm

from paragen_lite.cache import atomic, explaining_full_disk
from paragen_lite.data.files import entry_field, read_json
from paragen_lite.data.pictures import open_picture
from paragen_lite.data.readers import read_dataset
from paragen_lite.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    files: Mapping[str, str | None]  # each address, with the one file that is wanted of a zip
    annotations: str
    pictures: int
    terms: str
    photos_by_url: bool = False


_KARPATHY = "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip"
_GENOME = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
_IM2P = "https://cs.stanford.edu/people/ranjaykrishna/im2p"
SOURCES = {
    "flickr8k": Source(
        {
            _KARPATHY: "dataset_flickr8k.json",
            "https://github.com/awsaf49/flickr-dataset/releases/download/v1.0/flickr8k.zip": None,
        },
        "dataset_flickr8k.json",
        8000,
        "Flickr8k is by Hodosh, Young and Hockenmaier (2013).",
    ),
    "stanford": Source(
        {f"{_GENOME}/paragraphs_v1.json.zip": "paragraphs_v1.json"}
        | {f"{_IM2P}/{split}_split.json": None for split in ("train", "val", "test")},
        "paragraphs_v1.json",
        14_575 + 2487 + 2489,
        "The paragraphs are by Krause, Johnson, Krishna and Fei-Fei (2017), under CC BY 4.0.",
        photos_by_url=True,
    ),
    "coco": Source(
        {_KARPATHY: "dataset_coco.json"}
        | {f"http://images.cocodataset.org/zips/{s}2014.zip": None for s in ("val", "train")},
        "dataset_coco.json",
        82_783 + 40_504,
        "COCO is by Lin et al. (2014); its captions are under CC BY 4.0.",
    ),
}
_PHOTOS_AT_ONCE, _FAULTS_SHOWN = 8, 5
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**16
_NOT_THERE = HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.GONE


def fetch(name: str, out: str | Path | None = None, *, mirror: str | None = None) -> Path:
    """Download "flickr8k", "stanford" or "coco" into `out`, by default data/<name>.

    The same call goes on with an interrupted one. A `mirror` is a web address under which all
    files lie, by their own names.
    """
    if name.lower() not in SOURCES:
        raise UserError(f"There is no data set '{name}'. Choose from {', '.join(SOURCES)}.")
    source = SOURCES[name.lower()]
    folder = Path(out or Path("data", name.lower())).expanduser()
    work = folder / ".downloads"
    work.mkdir(parents=True, exist_ok=True)
    log.warning("%s The photos belong to their photographers.", source.terms)
    with FileLock(work / "lock"):
        for url, only in source.files.items():
            _fetch_file(_at(url, mirror), only, folder, work)
        if source.photos_by_url:
            _fetch_photos(folder / source.annotations, folder / "images", mirror)
    found = len(read_dataset(folder / source.annotations).examples)
    if found != source.pictures:
        raise UserError(
            f"{folder} has {found:,} usable pictures, and {name} should have {source.pictures:,}. "
            f"`paragen-lite inspect` lists what is missing. To download all anew, name "
            "another --out."
        )
    return folder


def _at(url: str, mirror: str | None) -> str:
    return f"{mirror.rstrip('/')}/{url.rsplit('/', 1)[-1]}" if mirror else url


def _fetch_file(url: str, only: str | None, folder: Path, work: Path) -> None:
    name = url.rsplit("/", 1)[-1]
    archive, done = work / name, work / f"{name}.{only or 'all'}.done"
    if not name.endswith(".zip"):
        if not (folder / name).exists():
            download(url, archive)
            try:
                read_json(archive)
            except UserError as error:
                archive.unlink()
                raise UserError(f"{url} sent no JSON. Try again, or from a --mirror.") from error
            archive.replace(folder / name)
    elif not done.exists():
        download(url, archive)
        unpack(archive, folder, only)
        done.touch()
        archive.unlink()


def _fetch_photos(annotations: Path, folder: Path, mirror: str | None) -> None:
    """One that fails does not stop the others."""
    urls = {}
    for number, entry in enumerate(read_json(annotations), 1):
        where = f"{annotations}, entry {number}"
        path = folder / f"{entry_field(entry, 'image_id', int, where)}.jpg"
        urls[path] = _at(entry_field(entry, "url", str, where), mirror)

    def fault_of(path: Path) -> str | None:
        unchecked = path.with_name(f".{path.name}")
        try:
            download(urls[path], unchecked, show_progress=False)
            open_picture(unchecked)
        except UserError as error:
            unchecked.unlink(missing_ok=True)
            return str(error).replace(str(unchecked), urls[path])
        unchecked.replace(path)
        return None

    missing = [path for path in urls if not path.exists()]
    pool = ThreadPoolExecutor(_PHOTOS_AT_ONCE)
    progress = {"initial": len(urls) - len(missing), "total": len(urls), "file": sys.stderr}
    try:
        faults = [
            fault for fault in tqdm(pool.map(fault_of, missing), "photos", **progress) if fault
        ]
    finally:
        pool.shutdown(cancel_futures=True)
    if faults:
        lost = f"{len(faults):,} of {len(urls):,} photos did not come. The others can be used."
        raise UserError("\n".join([lost, *faults[:_FAULTS_SHOWN]]))


def download(url: str, path: Path, show_progress: bool = True) -> None:
    """`path` appears only when it is whole. A hidden file beside it holds what has come so far."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise UserError(f"{url} is no web address. It must begin with http:// or https://.")
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part, version = (path.with_name(f".{path.name}.{kind}") for kind in ("part", "version"))
    try:
        with explaining_full_disk(path.parent):
            try:
                _resume(url, part, version, show_progress)
            except HTTPError as error:
                if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    raise
                part.unlink(missing_ok=True)
                _resume(url, part, version, show_progress)
    except (OSError, HTTPException, ValueError) as error:
        refused = isinstance(error, HTTPError) and error.code in _NOT_THERE
        cure = "Try a --mirror." if refused else "The same command goes on from here."
        raise UserError(f"{url} could not be downloaded ({error}). {cure}") from error
    part.replace(path)
    version.unlink()


def _resume(url: str, part: Path, version: Path, show_progress: bool) -> None:
    held = part.stat().st_size if part.exists() and version.exists() else 0
    headers = {"User-Agent": "paragen-lite"}
    if held:
        headers["Range"] = f"bytes={held}-"
        if known := version.read_text("utf-8"):  # if the file has changed since, all of it is sent
            headers["If-Range"] = known
    with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as answer:
        if answer.status != HTTPStatus.PARTIAL_CONTENT:
            held = 0
            part.write_bytes(b"")
            tag = answer.headers.get("ETag", "W/")  # If-Range takes no weak tag
            known = answer.headers.get("Last-Modified", "") if tag[:2] == "W/" else tag
            version.write_text(known, "utf-8")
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


def unpack(archive: Path, folder: Path, only: str | None = None) -> None:
    """All files, or `only` the one of this name. A file that is there already stays as it is.

    Each is checked against its CRC. A damaged archive is deleted, to be downloaded again.
    """
    try:
        with ZipFile(archive) as zipped:
            members = [m for m in zipped.infolist() if not m.is_dir() and not _is_mac_metadata(m)]
            places = {_place(member, archive, folder): member for member in members}
            if only:
                wanted = [member for path, member in places.items() if path.name == only]
                places = {folder / only: wanted[0]} if wanted else {}
            if not places:
                raise BadZipFile(f"it holds no {only or 'file'}")
            missing = {path: member for path, member in places.items() if not path.exists()}
            needed = sum(member.file_size for member in missing.values())
            if needed > shutil.disk_usage(folder).free:
                raise UserError(f"{archive} needs {needed / 1e9:.1f} GB in {folder}. Make room.")
            for path, member in tqdm(missing.items(), archive.name, delay=1, file=sys.stderr):
                with (
                    atomic(path) as scratch,
                    zipped.open(member) as packed,
                    scratch.open("wb") as file,
                ):
                    shutil.copyfileobj(packed, file)
    except (BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise UserError(
            f"{archive} came damaged ({error}), and was deleted. The same command fetches it again."
        ) from error


def _is_mac_metadata(member: ZipInfo) -> bool:
    return member.filename.startswith("__MACOSX/")


def _place(member: ZipInfo, archive: Path, folder: Path) -> Path:
    name = PureWindowsPath(member.filename)  # which knows both kinds of slash, and drives
    path = folder.joinpath(*name.parts)
    if name.anchor or not path.resolve().is_relative_to(folder.resolve()):
        raise UserError(
            f"{archive} holds {member.filename!r}, which lies outside {folder}. "
            "Nothing was unpacked. Delete it, and fetch it from another --mirror."
        )
    return path
