from dataclasses import replace

import pytest
import torch

from paragen_lite.rtt_gan.inference import ParagraphSettings, write_paragraphs
from paragen_lite.rtt_gan.planner import Memory
from paragen_lite.rtt_gan.settings import VideoSettings
from paragen_lite.rtt_gan.timed_encoder import follow
from paragen_lite.rtt_gan.timed_inputs import TimedRegions, spread_evenly

MOTION = {"network": "made up", "width": 5}
FRAMES = VideoSettings(8, context=True)
POOLED = replace(FRAMES, motion=MOTION)
BY_SECOND = replace(POOLED, motion_by_second=True)
H_RNN = replace(BY_SECOND, h_rnn=True)
each_kind = pytest.mark.parametrize("video", [FRAMES, POOLED, BY_SECOND, H_RNN, VideoSettings(8)])


@pytest.fixture
def videos():
    """Of three seconds and of two. The second video's last two regions are padding."""
    second = torch.tensor([[0, 0, 1, 2, 2], [0, 1, 1, 0, 0]])
    rank = torch.tensor([[0, 1, 0, 0, 1], [0, 0, 1, 0, 0]])
    phrases, corners = torch.randint(4, 12, (2, 5, 2)), torch.rand(2, 5, 2) / 2
    phrases[1, 3:] = 0
    time = (second + 0.5) / torch.tensor([[3], [2]])
    pictures = torch.randn(2, 5, 4), torch.cat([corners, corners + 0.4], 2), phrases
    return TimedRegions(*pictures, second, rank, time, torch.randn(2, 5, 5), torch.randn(2, 5))


def build(tiny, video):
    return tiny(region=8, video=video, guidance=float(not video.h_rnn)).eval()


@each_kind
def test_a_video_scores_the_same_alone_and_padded_in_a_batch(tiny, videos, paragraphs, video):
    generator = build(tiny, video)
    *regions, mean = vars(videos[1:]).values()
    alone = TimedRegions(*(part[:, :3] for part in regions), mean)
    logits, _ = generator(alone, paragraphs[1:])
    torch.testing.assert_close(generator(videos, paragraphs)[0][-len(logits) :], logits)


@pytest.mark.parametrize(
    ("video", "seen"),
    [
        (FRAMES, {"time"}),
        (POOLED, {"time", "mean_motion"}),
        (BY_SECOND, {"time", "mean_motion", "motion"}),
        (H_RNN, {"time", "motion"}),
    ],
)
def test_each_row_of_table_4_sees_what_its_name_says(tiny, videos, paragraphs, video, seen):
    generator = build(tiny, video)
    before = generator(videos, paragraphs)[0]
    others = {
        n: replace(videos, **{n: 1 - vars(videos)[n]}) for n in ("time", "motion", "mean_motion")
    }
    assert {n for n, v in others.items() if not generator(v, paragraphs)[0].equal(before)} == seen


def test_the_mean_motion_enters_every_step_of_visual_attention(tiny, videos, paragraphs):
    generator, mean = build(tiny, POOLED), videos.mean_motion.requires_grad_()
    (_, turn), memory = generator.look(videos), Memory()
    for _ in range(3):
        plan, memory = turn(torch.ones(2, 6), memory)
        assert torch.autograd.grad(plan.attention[0, 0], mean, retain_graph=True)[0][0].all()
        # Cut off from the steps before, so that only this step's own use of it counts.
        memory = Memory(*(tuple(part.detach() for part in cell) for cell in memory))


def test_h_rnn_reads_no_phrase_and_its_plans_attend_evenly(tiny, videos, paragraphs):
    generator = build(tiny, H_RNN)
    logits, plans = generator(videos, paragraphs)
    renamed = replace(videos, phrases=torch.where(videos.phrases > 0, 4, 0))
    assert generator(renamed, paragraphs)[0].equal(logits)
    torch.testing.assert_close(plans.attention[1, 0], torch.tensor([1, 1, 1, 0, 0]) / 3)


def test_a_region_follows_its_like_and_finds_nothing_past_the_end():
    dog, cat, car = torch.eye(3)
    looks = torch.stack([dog, cat, cat, car]).view(1, 2, 2, 3)
    values, there = torch.tensor([1.0, 2, 3, 4]).view(1, 2, 2, 1), torch.ones(1, 2, 2, dtype=bool)
    assert follow(looks, values, there, 1).flatten().tolist() == pytest.approx(
        [0, 3, 0, 0], abs=0.15
    )
    assert follow(looks, values, there, -1).flatten().tolist() == pytest.approx(
        [0, 0, 2, 0], abs=0.15
    )


def test_a_long_video_is_seen_evenly():
    assert spread_evenly(3, 8) == [0, 1, 2] and spread_evenly(100, 4) == [12, 37, 62, 87]


def test_a_video_may_have_more_sentences_than_a_picture(tiny, videos):
    generator = build(tiny, BY_SECOND)
    generator.planner.stop.bias.data.fill_(-50)
    assert write_paragraphs(generator, videos, ParagraphSettings(most_sentences=9)).size(1) == 9
