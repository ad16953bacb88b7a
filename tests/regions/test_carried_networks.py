"""A checkpoint of drawn data carries the small networks that found its regions and motion."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import paragen_lite
from paragen_lite import UserError, load_captioner
from paragen_lite.data.drawn import drawn_clips, drawn_scenes
from paragen_lite.data.readers import load_for_profile
from paragen_lite.data.records import Dataset, Example
from paragen_lite.experiments import variants as v
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.extensions.video.clip_motion import ClipMotion, SmallC3d
from paragen_lite.extensions.video.video_set import VideoSet
from paragen_lite.regions.extraction import RegionSet
from paragen_lite.regions.scenes import SceneEncoder, SceneExtractor
from paragen_lite.training.checkpoints import save_checkpoint

SCENES, CLIPS = drawn_scenes(0, 0, 3), drawn_clips(0, 0, 2)
IN_AN_EDITED_PACKAGE = """
import json, sys
import paragen_lite
from paragen_lite.data.drawn import drawn_clips

model, clips = paragen_lite.load_captioner(sys.argv[1]), drawn_clips(0, 0, 2)
videos = model.extract(clips)
found = paragen_lite.__file__, videos.keys(clips.examples), model.write(videos, clips.examples)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """For each kind of model: its folder, and what it read and wrote where it was trained."""
    scenes = read_inputs(load_for_profile("scenes", "smoke"), "smoke")
    clips = read_inputs(drawn_clips(16, 2, 2), "smoke")
    found = {}
    for name, variant, inputs, regions, examples in [
        ("toms", v.TOMS, scenes, scenes.regions, SCENES.examples),
        ("rtt-gan", v.FULLY_NO_CRITICS, scenes, scenes.regions, SCENES.examples),
        ("video", v.MOTION_BY_SECOND, clips, clips.videos, CLIPS.examples),
    ]:
        (model,) = v.train_variants(inputs, [(variant, 0)]).values()
        save_checkpoint(model, folder := tmp_path_factory.mktemp(name))
        keys = regions.keys(examples)
        read = model.reader(regions.store)(keys)
        found[name] = folder, keys, read, model.describe(regions, examples)
    return found


def of_another_machine(dataset):
    extractor = SceneExtractor(SceneEncoder().state_dict())
    if dataset.moving:
        return VideoSet(dataset, extractor, ClipMotion(SmallC3d().state_dict()))
    return RegionSet(dataset, extractor)


@pytest.mark.parametrize(
    ("name", "dataset"), [("toms", SCENES), ("rtt-gan", SCENES), ("video", CLIPS)]
)
def test_it_reads_and_writes_the_same_on_another_machine(trained, empty_cache, name, dataset):
    folder, keys, read, written = trained[name]
    model, foreign = load_captioner(folder), of_another_machine(dataset)
    assert model.describe(foreign, dataset.examples) == written
    # A barely trained model might write the same about anything, so compare what it reads too.
    own = model.reader(model.extract(dataset).store)(keys)
    # Pictures that share a batch with others may differ in the last bit of half precision.
    torch.testing.assert_close(own, read, rtol=2e-3, atol=1e-3)
    given = model.inputs(foreign, dataset.examples)
    torch.testing.assert_close(given, own, rtol=0, atol=0, check_dtype=False)
    assert not (empty_cache / "encoders").exists()


def test_a_clip_model_reads_its_own_motion_where_only_that_differs(trained, empty_cache):
    model = load_captioner(trained["video"][0])
    foreign = VideoSet(CLIPS, model.extractor_for(CLIPS), ClipMotion(SmallC3d().state_dict()))
    assert model.write(foreign, CLIPS.examples) == trained["video"][3]


def test_a_clip_model_writes_the_same_after_an_edit_that_changes_nothing(trained, tmp_path):
    ignored = shutil.ignore_patterns("pretrained", "__pycache__")
    package = Path(paragen_lite.__file__).parent
    edited = shutil.copytree(package, tmp_path / "paragen_lite", ignore=ignored)
    for name in ("regions/boxes.py", "extensions/video/motion.py", "data/drawing.py"):
        source = (edited / name).read_text(encoding="utf-8").replace('"""', '"""Edited. ', 1)
        (edited / name).write_text(f"{source}\n\nUNUSED = 1\n", encoding="utf-8")
    folder, keys, _, written = trained["video"]
    command = [sys.executable, "-c", IN_AN_EDITED_PACKAGE, str(folder)]
    env = os.environ | {"PARAGEN_LITE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    file, *found = json.loads(done.stdout)
    assert Path(file).parent.samefile(edited) and found == [keys, written]


def test_pictures_of_another_kind_are_refused(trained, empty_cache, photos):
    own = Dataset("own", (Example("a", "test", *photos("a.png")),))
    for model, dataset, message in [
        (trained["toms"][0], own, "learned from the regions of scene encoder"),
        (trained["video"][0], SCENES, "scenes has still pictures"),
        ("rtt-gan", SCENES, "learned from the regions of google/siglip"),
    ]:
        with pytest.raises(UserError, match=message):
            load_captioner(model).extract(dataset)


def test_a_clip_model_that_has_lost_its_networks_does_not_ask_for_motion_weights(
    trained, empty_cache
):
    """As one of format 1 has, on another machine."""
    model = load_captioner(trained["video"][0])
    model.networks = {}
    with pytest.raises(UserError, match="its scene encoder is not in the cache"):
        model.write(of_another_machine(CLIPS), CLIPS.examples)
