import math
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from tables import BOX, assert_same_rows, crowded, iou, rows_of, table

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.errors import InputError
from fusion_heads.late import fuse, rule
from fusion_heads.late.registry import find_rule, plain_rules
from fusion_heads.metrics import Metric
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.names import Names

NEAR = [12, 10, 32, 70]


def slow_clusters(sources, threshold):
    """Lists of (source, row), best first, with one vote a source."""
    free = [(index, row) for index, source in enumerate(sources) for row in rows_of(source)]
    free.sort(key=lambda vote: (-vote[1][2], vote[1][3][::-1]))
    while free:
        lead = free[0][1]
        members = [vote for vote in free if vote[1][:2] == lead[:2] and iou(vote[1][3], lead[3]) > threshold]
        free = [vote for vote in free if vote not in members]
        yield [vote for n, vote in enumerate(members) if vote[0] not in [other[0] for other in members[:n]]]


def odds(p):
    return p / (1 - p)


def from_odds(value):
    return value / (1 + value)


SLOW_SCORES = {
    "nms": ({}, max),
    "average": ({}, lambda s: sum(s) / len(s)),
    "bayes": ({"prior": 0.1}, lambda s: from_odds(math.prod(map(odds, s)) / odds(0.1) ** (len(s) - 1))),
    "consensus": ({"power": 2, "sigma": math.inf}, lambda s: math.sqrt(sum(p * p for p in s) / 3)),
    "bayes-silence": (
        {"prior": 0.2, "miss": 0.5},
        lambda s: from_odds(odds(0.2) * math.prod(max(odds(p) / odds(0.2), 0.5) for p in s) * 0.5 ** (3 - len(s))),
    ),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("boxes", ["best", "mean", "score"])
@pytest.mark.parametrize("name", SLOW_SCORES)
def test_cluster_rules_equal_their_slow_versions(name, boxes, seed):
    rng = np.random.default_rng(seed)
    sources = [crowded(rng, count) for count in (40, 25, 3)]
    options, score = SLOW_SCORES[name]
    expected = []
    for votes in slow_clusters(sources, 0.5):
        rows = [row for _, row in votes]
        scores = [row[2] for row in rows]
        weights = {"best": [1] + [0] * (len(rows) - 1), "mean": None, "score": scores}[boxes]
        expected.append((*rows[0][:2], score(scores), np.average([row[3] for row in rows], 0, weights)))
    assert_same_rows(fuse(sources, name, iou=0.5, boxes=boxes, **options), expected)


@pytest.mark.parametrize("seed", range(5))
def test_wbf_equals_its_slow_version(seed):
    _, sources = simulate(12, [SimulatedDetector(jitter=0.12)] * 3, seed, classes=2)
    weights = [2, 1, 0.5]
    weighted = concatenate([replace(s, scores=s.scores * w) for s, w in zip(sources, weights, strict=True)])

    def mean_box(members):
        return np.average([row[3] for row in members], 0, [row[2] for row in members])

    groups = []
    for row in rows_of(weighted):
        near = [(iou(row[3], mean_box(g)), g) for g in groups if g[0][:2] == row[:2]]
        best, group = max(near, key=lambda pair: pair[0], default=(0, None))
        group.append(row) if best > 0.55 else groups.append([row])
    expected = [(*g[0][:2], min(1, np.mean([r[2] for r in g]) * min(len(g), 3) / 3.5), mean_box(g)) for g in groups]
    assert_same_rows(fuse(sources, "wbf", weights=weights), expected)


@pytest.mark.parametrize("seed", range(5))
def test_wbf_gives_the_same_bits_for_few_boxes_as_for_many(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    sources = [crowded(rng, 60), crowded(rng, 40)]
    one_by_one = rows_of(fuse(sources, "wbf"))
    monkeypatch.setattr("fusion_heads.late.running_clusters._FEW_BOXES", 0)
    monkeypatch.setattr("fusion_heads.structures.groups.batches.__defaults__", (30,))
    assert rows_of(fuse(sources, "wbf")) == one_by_one


@pytest.mark.parametrize("seed", range(5))
def test_soft_nms_equals_its_slow_version(seed):
    _, sources = simulate(12, [SimulatedDetector()] * 3, seed, classes=2)
    free, expected = rows_of(concatenate(sources)), []
    while free := sorted((row for row in free if row[2] > 0.001), key=lambda row: row[2]):
        expected.append(best := free.pop())
        free = [(i, k, s * math.exp(-((i, k) == best[:2]) * iou(b, best[3]) ** 2 / 0.5), b) for i, k, s, b in free]
    assert_same_rows(fuse(sources, "soft-nms"), expected)


def test_consensus_decays_a_neighbour_that_is_no_vote():
    fused = fuse([table((BOX, 0.9), ([20, 10, 40, 70], 0.6))], "consensus", iou=0.5, sigma=0.5)
    assert fused.scores == pytest.approx([0.9, 0.6 * math.exp(-((1 / 3) ** 2) / 0.5)])


def test_proben_drops_weak_boxes_and_multiplies_the_rest_with_no_prior():
    sources = [table((BOX, 0.8, 0), (BOX, 0.6, 1)), table((NEAR, 0.6, 0), (NEAR, 0.49, 1), (BOX, 0.3, 2))]
    mean_box = np.average([BOX, NEAR], 0, [0.8, 0.6])
    assert_same_rows(fuse(sources, "proben"), [(0, 1, 0.48 / 0.56, mean_box), (1, 1, 0.6, BOX)])


def test_proben_normalises_the_product_of_posteriors():
    first, second = np.array([0.1, 0.6, 0.3]), np.array([0.2, 0.7, 0.1])
    fused = fuse([table((BOX, 0.6), posteriors=[first]), table((BOX, 0.7), posteriors=[second])], "proben")
    np.testing.assert_allclose(fused.posteriors, [first * second / (first @ second)])


@pytest.mark.parametrize("seed", range(3))
def test_mocae_equals_its_slow_version(seed):
    _, sources = simulate(12, [SimulatedDetector()] * 2, seed, classes=2)
    voters = rows_of(concatenate([replace(source, scores=0.8 * source.scores) for source in sources]))
    free, expected = voters, []
    while free := sorted((row for row in free if row[2] > 0.001), key=lambda row: row[2]):
        best = free.pop()
        near = [row for row in voters if row[:2] == best[:2] and iou(row[3], best[3]) > 0]
        weights = [row[2] * math.exp(-((1 - iou(row[3], best[3])) ** 2) / 0.04) for row in near]
        expected.append((*best[:3], np.average([row[3] for row in near], 0, weights)))
        overlaps = [iou(row[3], best[3]) if row[:2] == best[:2] else 0 for row in free]
        free = [(i, k, s * (1 - o) if o >= 0.3 else s, b) for (i, k, s, b), o in zip(free, overlaps, strict=True)]
    fused = find_rule("mocae").run(sources, None, {}, {"curves": [[[0, 1], [0, 0.8]]] * 2})
    assert_same_rows(fused, expected)


def test_mocae_calibrates_a_score_to_the_iou_that_it_promises():
    labels, _ = simulate(50, [], seed=0)
    # The first copy of each object is exact, and the second covers half of it.
    halves = np.hstack([labels.boxes[:, :3], labels.boxes[:, 1::2].mean(axis=1, keepdims=True)])
    copies = [(labels.boxes, 0.4), (halves, 0.2)]
    source = concatenate([Detections(labels.frame, b, np.full(len(b), s), labels.labels) for b, s in copies])
    _, state = find_rule("mocae").fit(partial(Metric("coco").match, labels), [source], None, {})
    np.testing.assert_allclose(np.interp([0.2, 0.4], *state["curves"][0]), [0.5, 1])


def test_the_result_has_the_sources_names_and_frames_whatever_the_rule_returns():
    rule("bare")(lambda sources: table((BOX, 0.5)))
    names = Names({0: "a", 1: "b"}, {1: "person"})
    fused = fuse([table((BOX, 0.5), seen=np.array([image, 0]), names=names) for image in (0, 1)], "bare")
    assert (fused.names, fused.seen.tolist()) == (names, [0, 1])


def test_margins_need_a_calibration():
    with pytest.raises(InputError, match="Source 2 has scores outside"):
        fuse([table((BOX, 0.5)), table((BOX, -3))], "bayes")


def test_pool_keeps_everything():
    assert_same_rows(fuse([table((BOX, 0.5)), table((BOX, -3))], "pool"), [(0, 1, 0.5, BOX), (0, 1, -3, BOX)])


def test_bayes_multiplies_posteriors_across_classes_and_can_change_the_label():
    first, second = np.array([0.1, 0.5, 0.4]), np.array([0.5, 0.05, 0.45])
    sources = [table((BOX, 0.5, 0, 1), posteriors=[first]), table((NEAR, 0.45, 0, 2), posteriors=[second])]
    expected = first * second / [0.8, 0.1, 0.1]
    fused = fuse(sources, "bayes", prior=0.2)
    np.testing.assert_allclose(fused.posteriors, [expected / expected.sum()])
    assert_same_rows(fused, [(0, 2, expected[2] / expected.sum(), BOX)])


def test_bayes_is_finite_when_sources_are_certain_and_disagree():
    assert fuse([table((BOX, 1)), table((BOX, 0))], "bayes", prior=0.5).scores == pytest.approx([0.5])


def test_variance_fusion_follows_the_surer_source_side_by_side():
    sources = [table((BOX, 0.9), variances=[[1, 1, 3, 1]]), table((NEAR, 0.5), variances=[[3, 1, 1, 1]])]
    np.testing.assert_allclose(fuse(sources, "nms", boxes="variance").boxes, [[10.5, 10, 31.5, 70]])
    with pytest.raises(InputError, match="needs variances"):
        fuse([sources[0], table((NEAR, 0.5))], "nms", boxes="variance")


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("nms", {}, 0.6),
        ("average", {}, 0.65),
        ("consensus", {"power": 1}, 0.65),
        ("bayes", {"prior": 0.5}, from_odds(4 * 1.5**3)),
    ],
)
def test_source_weights(name, options, expected):
    fused = fuse([table((BOX, 0.8)), table((BOX, 0.6))], name, weights=[1, 3], **options)
    assert fused.scores == pytest.approx([expected])


@pytest.mark.parametrize("name", ["blend", "consensus", "bayes-silence", "wbf"])
def test_silence_lowers_a_score_and_absence_does_not(name):
    speaker, elsewhere = table((BOX, 0.8, 0)), table((BOX, 0.8, 1))

    def score(other):
        fused = fuse([speaker, other], name)
        return fused.scores[fused.image == 0][0]

    assert score(elsewhere) == score(replace(elsewhere, seen=np.array([0, 1]))) < 0.75
    assert score(replace(elsewhere, seen=np.array([1]))) == pytest.approx(0.8)


@pytest.mark.parametrize("name", plain_rules())
def test_string_ids_and_batch_boundaries_change_nothing(name, monkeypatch):
    _, sources = simulate(30, [SimulatedDetector()] * 2, seed=3, classes=2)
    expected = rows_of(fuse(sources, name))
    monkeypatch.setattr("fusion_heads.structures.groups.batches.__defaults__", (7,))
    fused = fuse([replace(source, image=source.image.astype(str)) for source in sources], name)
    assert_same_rows(replace(fused, image=fused.image.astype(int)), expected)


@pytest.mark.parametrize("name", ["nms", "wbf", "soft-nms"])
def test_one_crowded_frame_needs_no_matrix_of_overlaps(name):
    rng, count = np.random.default_rng(0), 3000
    corner = rng.uniform(0, 500, (count, 2))
    source = Detections(np.zeros(count, int), np.hstack([corner, corner + 40]), rng.random(count), np.ones(count))
    tracemalloc.start()
    fuse([source], name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count * 1000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nope", {}, "Unknown rule"),
        ("nms", {"prior": 0.1}, "no option 'prior'"),
        ("nms", {"iou": "high"}, "must be a number"),
        ("nms", {"iou": 50}, "from 0 to 1"),
        ("nms", {"boxes": "median"}, "Unknown box fusion"),
        ("bayes", {"prior": 0}, "between 0 and 1"),
        ("wbf", {"weights": [1, 2]}, "one for each source"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        fuse([table((BOX, 0.5))], name, **options)
