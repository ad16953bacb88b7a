"""The public data sets: where each one's files are, and what it must hold in the end."""

import logging
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from paragen_lite.data.files import entry_field, read_json
from paragen_lite.data.pictures import open_picture
from paragen_lite.data.readers import read_dataset
from paragen_lite.errors import UserError
from paragen_lite.fetching.archives import unpack
from paragen_lite.fetching.download import download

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

    missing, pool = (
        [path for path in urls if not path.exists()],
        ThreadPoolExecutor(_PHOTOS_AT_ONCE),
    )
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
