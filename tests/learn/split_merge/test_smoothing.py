import numpy as np
import pytest

from pcfgkit.formats.penn import trees_from_text
from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.smoothing import Smoother
from pcfgkit.learn.split_merge.subcategories import Subcategories


def smoothed(text, paths, counts):
    """The weights of X's first rules, as [rule, subcategory], given their counts."""
    backbone = Backbone(trees_from_text(text))
    model = Subcategories(backbone, [paths if c == "X" else [""] for c in backbone.categories])
    category, weights = backbone.categories.index("X"), np.zeros_like(model.counts)
    model.of_parent(model.counts, category)[: len(counts)] = counts
    Smoother(backbone, (0.01, 0.1)).set_weights(model, weights)
    return model.of_parent(weights, category)[: len(counts)]


def test_smoothing_stays_on_one_side_of_the_first_split():
    weights = smoothed("(S (X (A a)) (X (B b)))", ["00", "01", "1"], [[1, 0, 0], [0, 1, 1]])
    assert weights[0] == pytest.approx([0.99, 0.01, 0])


@pytest.mark.parametrize(("uses", "is_shared"), [(100, True), (101, False)])
def test_only_rare_words_share_their_subcategories(uses, is_shared):
    weights = smoothed("(S (X a) (X b))" * uses, ["0", "1"], uses * np.eye(2))
    assert (weights[0, 1] > 0) == is_shared
