"""Trained models that go on with self-critical training: cached, resumable, and side by side."""

from dataclasses import asdict

from paragen_lite.cache import digest
from paragen_lite.experiments import policies, self_critical
from paragen_lite.experiments.captioners import Captioners, training_data
from paragen_lite.experiments.loading import open_captioner, open_writer
from paragen_lite.experiments.policies import ParagraphPolicy, SentencePolicy
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_stages import paragraph_validation
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.experiments.runs import Chain, Place, Planned, run_folder
from paragen_lite.experiments.self_critical import SelfCriticalRun
from paragen_lite.metrics import cider
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms.captioner import Captioner
from paragen_lite.training.settings import TrainSettings

_STAGE = "self-critical"


def plan_rewarded_captioners(
    captioners: Captioners, regions: RegionSet, training: TrainSettings, place: Place
) -> Planned[Captioner]:
    train, chains = regions.dataset.split("train"), {}
    pictures, references = regions.keys(train), [example.sentences for example in train]
    for (name, seed), captioner in captioners.items():
        start, about = run_folder(captioner.about["run"]), {"writing": asdict(captioner.writing)}
        policy = SentencePolicy(start, training_data(regions, captioner.blueprint.vocabulary))
        run = SelfCriticalRun(_STAGE, policy, start, pictures, references, training, seed, about)
        chains[name, seed] = _keyed(run, place)
    return Planned(chains, open_captioner)


def plan_rewarded_writers(
    writers: Writers, material: Material, place: Place
) -> Planned[ParagraphWriter]:
    """Each is trained as it writes: with trigram blocking, or without."""
    train, training, chains = material.split("train"), material.settings.self_critical, {}
    pictures, references = material.regions.keys(train), [e.paragraphs for e in train]
    store, validation = material.regions.store, paragraph_validation(material)
    for (name, seed), writer in writers.items():
        start, about = run_folder(writer.about["run"]), {"writing": asdict(writer.writing)}
        policy = ParagraphPolicy(start, store, validation, writer.writing)
        run = SelfCriticalRun(_STAGE, policy, start, pictures, references, training, seed, about)
        chains[name, seed] = _keyed(run, place)
    return Planned(chains, open_writer)


def _keyed(run: SelfCriticalRun, place: Place) -> Chain:
    content = run.start.name, run.fingerprint(), run.about, run.training
    return {place.key(digest(*content, self_critical, policies, cider)): run}
