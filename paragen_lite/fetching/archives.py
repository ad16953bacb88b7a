"""Unpacking a zip file into one folder, and nowhere else."""

import shutil
import sys
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from tqdm import tqdm

from paragen_lite.cache import atomic
from paragen_lite.errors import UserError


def unpack(archive: Path, folder: Path, only: str | None = None) -> None:
    """All files, or `only` the one of this name. A file that is there already stays as it is.

    Each is checked against its CRC. A damaged archive is deleted, to be downloaded again.
    """
    try:
        with ZipFile(archive) as zipped:
            members = [m for m in zipped.infolist() if not m.is_dir() and not _is_litter(m)]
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


def _is_litter(member: ZipInfo) -> bool:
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
