"""Questions about a video's paragraph that only the drawn clips can answer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from paragen_lite.data.clips.checker import read_events
from paragen_lite.data.clips.world import Clip
from paragen_lite.metrics.intervals import Score, ratio_score


def event_scores(texts: Sequence[str], clips: Sequence[Clip]) -> dict[str, Score]:
    """Shares of the stated facts, of the clips' events, and of the pairs among those told.

    The speed and direction of an event that did not happen are false. An event that is told
    twice stands where it is told first. "speed" and "direction" ask of the true events only, so
    a guess gets half of them.
    """
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for text, clip in zip(texts, clips, strict=True):
        tellings, true = read_events(text), clip.facts()
        stated = {fact for telling in tellings for fact in telling.facts}
        motion = {fact for telling in tellings for fact in telling.motion}
        places = {event.fact: place for place, event in enumerate(clip.events)}
        told = dict.fromkeys(places[t.event] for t in tellings if t.event and t.event in places)
        pairs = [first < second for first, second in combinations(told, 2)]
        counts["truth"].append((len(stated & true), len(stated)))
        counts["motion_truth"].append((len(motion & true), len(motion)))
        counts["events_told"].append((len(told), len(places)))
        counts["events_in_order"].append((sum(pairs), len(pairs)))
        for kind in ("speed", "direction"):
            said = {fact for fact in motion if fact[0] == kind and fact[1:-1] in places}
            counts[kind].append((len(said & true), len(said)))
    return {name: ratio_score(*zip(*rows, strict=True)) for name, rows in counts.items()}
