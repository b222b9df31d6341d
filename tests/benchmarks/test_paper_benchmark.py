from argparse import Namespace

import paper

import gcfagg


def test_a_branch_of_the_shared_pretraining_is_scored_both_ways(tmp_path, monkeypatch):
    views, classes = gcfagg.datasets.make_views(300, 3, noise=0.2, random_state=0)
    monkeypatch.setattr(paper, "labelled", lambda *_: gcfagg.Views(views, labels=classes))
    found = paper.run("Synthetic3d", "sgcl", Namespace(data=None, work=tmp_path, seed=0, quick=True))
    assert found["anchored"]["ACC"] > 0.9
    assert found["file_order"]["ACC"] > 0.9
