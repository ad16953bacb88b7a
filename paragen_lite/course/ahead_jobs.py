"""What the process that trains ahead does for each later lesson."""

from collections.abc import Callable, Mapping, Sequence

import torch

from paragen_lite.data.drawn import SCENES
from paragen_lite.experiments.beyond import train_beyond, write_beyond
from paragen_lite.experiments.profiles import clips_for_profile, load_for_profile
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_table4 import train_table4
from paragen_lite.experiments.study import Study
from paragen_lite.experiments.text_only_table import train_unpaired, write_unpaired
from paragen_lite.experiments.video_material import VideoMaterial


def train_for(lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, str]) -> None:
    material = Material(load_for_profile(SCENES, profile), profile, **inputs)
    jobs: dict[str, Callable[[Material, Sequence[int]], object]]
    jobs = {"07": Study, "08": _videos, "09": _beyond}
    for lesson in lessons:
        jobs[lesson](material, range(seeds))


def _videos(material: Material, seeds: Sequence[int]) -> None:
    train_table4(VideoMaterial(clips_for_profile(material.profile), material.profile), seeds)


def _beyond(material: Material, seeds: Sequence[int]) -> None:
    models = train_beyond(material, seeds)
    torch.set_num_threads(1)
    write_beyond(*models, material, material.split("test"))
    write_unpaired(train_unpaired(material, seeds), material)
