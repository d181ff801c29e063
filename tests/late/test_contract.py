from dataclasses import replace

import numpy as np
import pytest

from fusion_heads.errors import InputError
from fusion_heads.late import check_rule, cluster, fuse, rule
from fusion_heads.late.registry import RULES, find_rule
from fusion_heads.structures.detections import concatenate


@pytest.mark.parametrize("name", RULES)
def test_built_in_rules_keep_the_contract(name):
    assert not any(check_rule(name).values())


def by_votes(score):
    def function(sources):
        clusters = cluster(sources)
        return clusters.fused(score(clusters.scores))

    return function


def mutating(sources):
    sources[0].scores[:] *= 0.5
    return fuse(sources, "nms")


def normalising(sources):
    fused = fuse(sources, "nms")
    return replace(fused, scores=fused.scores / fused.scores.max(initial=1e-9))


@pytest.mark.parametrize(
    ("promise", "function"),
    [
        ("score range", by_votes(lambda scores: scores.sum(axis=1))),
        ("empty input", by_votes(lambda scores: np.minimum(scores.max(axis=1), scores.max()))),
        ("order of sources", by_votes(lambda scores: scores[:, 0])),
        ("order of rows", lambda sources: concatenate([source[:1] for source in sources])),
        ("no mutation", mutating),
        ("images apart", normalising),
        ("one vote a source", concatenate),
    ],
)
def test_each_broken_promise_is_caught(promise, function):
    rule("broken")(function)
    assert check_rule("broken")[promise]


def test_a_class_that_cannot_store_its_state_is_refused():
    with pytest.raises(InputError, match="needs the method state_dict"):
        rule("forgetful")(type("Forgetful", (), {"fit": None, "__call__": None}))


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(InputError, match="is taken"):
        rule("nms")(concatenate)


def test_an_installed_package_adds_rules_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab_rules.py").write_text("from fusion_heads.late import rule\nrule('first')(lambda s: s[0])\n")
    info = tmp_path / "lab_rules-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: lab-rules\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[fusion_heads.rules]\nlab = lab_rules\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert find_rule("first").function.__module__ == "lab_rules"
