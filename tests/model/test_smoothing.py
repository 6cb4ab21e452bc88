from pcfgkit.model.smoothing import large_classes
from pcfgkit.model.unknown import classes_of


def test_a_class_needs_five_words_and_follows_the_wider_one():
    words = ["ab", "cb", "db", "eb", "fb", "A", "B", "C", "D"]
    assert [*large_classes({word: classes_of(word) for word in words})] == [
        ("<unk1>", "", words),
        ("<unk1/a>", "<unk1>", words[:5]),
        ("<unk1/a/a>", "<unk1/a>", words[:5]),
        ("<unk1/a/a/b>", "<unk1/a/a>", words[:5]),
    ]
