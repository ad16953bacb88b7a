import io
import json
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from zlib import crc32

import pytest

from paragen_lite import UserError, fetch, read_dataset
from paragen_lite.data.fetch import SOURCES, download

LONG = bytes(range(256)) * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        server.asked.append((name, self.headers["Range"]))
        if name not in server.files:
            return self.send_error(404)
        body, start = server.files[name], 0
        tag = f'"{crc32(body)}"'
        if server.ranges and self.headers["Range"] and self.headers["If-Range"] in (tag, None):
            start = int(self.headers["Range"][6:-1])
        if start >= len(body):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        self.send_header("ETag", tag)
        self.end_headers()
        self.wfile.write(body[start : server.cuts.pop(name, None)])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(files={}, cuts={}, asked=[], ranges=True)
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.fixture
def flickr(server, photos, monkeypatch):
    monkeypatch.setitem(SOURCES, "flickr8k", replace(SOURCES["flickr8k"], pictures=2))
    pictures = {f"Images/{path.name}": path.read_bytes() for path in photos("a.jpg", "b.jpg")}
    splits = {"a.jpg": "train", "b.jpg": "test"}
    images = [
        {"filename": n, "split": s, "sentences": [{"raw": "A dog."}]} for n, s in splits.items()
    ]
    texts = {"dataset_flickr8k.json": json.dumps({"images": images}), "dataset_coco.json": "{}"}
    server.files["caption_datasets.zip"] = zipped(texts)
    server.files["flickr8k.zip"] = zipped(pictures | {"captions.txt": "image,caption\n"})
    return pictures


@pytest.mark.parametrize(
    ("ranges", "later", "asked"),
    [
        (True, LONG, ["bytes=1000-"]),
        (False, LONG, ["bytes=1000-"]),
        (True, LONG[::-1], ["bytes=1000-"]),
    ],
    ids=["goes on", "a server without ranges", "a file that has changed"],
)
def test_a_broken_download_ends_whole(server, tmp_path, ranges, later, asked):
    server.files["f"], server.cuts["f"], server.ranges = LONG, 1000, ranges
    with pytest.raises(UserError, match="broke off after 1,000 of 10,240"):
        download(f"{server.url}/f", tmp_path / "f")
    assert not (tmp_path / "f").exists()
    server.files["f"] = later
    download(f"{server.url}/f", tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == later and [r for _, r in server.asked] == [None, *asked]
    assert [path.name for path in tmp_path.iterdir()] == ["f"]


def test_a_kill_after_the_last_byte_is_no_dead_end(server, tmp_path):
    server.files["f"] = LONG
    (tmp_path / ".f.part").write_bytes(LONG)
    (tmp_path / ".f.version").write_text("")
    download(f"{server.url}/f", tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == LONG


def test_flickr8k_comes_once_with_its_official_split(server, flickr, tmp_path):
    for _ in range(2):
        folder = fetch("Flickr8k", tmp_path / "out", mirror=f"{server.url}/")
    assert (
        read_dataset(folder).sizes == {"train": 1, "val": 0, "test": 1} and len(server.asked) == 2
    )
    assert not [*folder.rglob("*.zip"), *folder.rglob("dataset_coco.json")]
    (folder / "Images/a.jpg").unlink()
    with pytest.raises(UserError, match="has 1 usable pictures, and flickr8k should have 2"):
        fetch("flickr8k", folder, mirror=server.url)


@pytest.mark.parametrize(
    "damage", [lambda z: b"<html>Sign in</html>", lambda z: z[:99] + bytes(9) + z[108:]]
)
def test_a_damaged_archive_is_fetched_again(server, flickr, tmp_path, damage):
    whole = server.files["flickr8k.zip"]
    server.files["flickr8k.zip"] = damage(whole)
    with pytest.raises(UserError, match="came damaged"):
        fetch("flickr8k", tmp_path / "out", mirror=server.url)
    server.files["flickr8k.zip"] = whole
    folder = fetch("flickr8k", tmp_path / "out", mirror=server.url)
    assert {name: (folder / name).read_bytes() for name in flickr} == flickr


@pytest.mark.parametrize("name", ["../stray", "Images/../../stray", "..\\stray", "{tmp}/stray"])
def test_nothing_is_unpacked_outside_the_folder(server, flickr, tmp_path, name):
    server.files["flickr8k.zip"] = zipped(flickr | {name.format(tmp=tmp_path): "text"})
    with pytest.raises(UserError, match="lies outside"):
        fetch("flickr8k", tmp_path / "out", mirror=server.url)
    assert not [*tmp_path.rglob("*stray"), *tmp_path.glob("out/Images")]


def test_stanfords_photos_come_one_by_one_and_a_bad_one_loses_no_other(
    server, photos, tmp_path, monkeypatch
):
    monkeypatch.setitem(SOURCES, "stanford", replace(SOURCES["stanford"], pictures=3))
    good = {path.name: path.read_bytes() for path in photos("1.jpg", "2.jpg", "3.jpg")}
    entries = [
        {"image_id": n, "url": f"{server.url}/VG/{n}.jpg", "paragraph": "A. B."}
        for n in (1, 2, 3, 3)
    ]
    server.files["paragraphs_v1.json.zip"] = zipped({"paragraphs_v1.json": json.dumps(entries)})
    server.files |= {
        f"{s}_split.json": b"[%d]" % n for n, s in enumerate(("train", "val", "test"), 1)
    }
    server.files |= {"2.jpg": b"no photo", "3.jpg": good["3.jpg"]}
    with pytest.raises(
        UserError, match=r"(?s)2 of 3 photos did not come.*404.*2.jpg is not a readable"
    ):
        fetch("stanford", tmp_path / "out", mirror=server.url)
    assert read_dataset(tmp_path / "out").sizes == {"train": 0, "val": 0, "test": 1}
    server.files, server.asked = good, []
    assert len(read_dataset(fetch("stanford", tmp_path / "out", mirror=server.url)).examples) == 3
    assert sorted(name for name, _ in server.asked) == ["1.jpg", "2.jpg"]


def test_only_known_data_sets_and_web_addresses_are_taken(tmp_path):
    with pytest.raises(UserError, match="Choose from flickr8k, stanford, coco"):
        fetch("imagenet", tmp_path)
    with pytest.raises(UserError, match="no web address"):
        fetch("coco", tmp_path, mirror=tmp_path.as_uri())
