import pytest

from pcfgkit.model.tokenizer import Tokenizer

TREEBANK = (
    "The the dog did n't 's it it's no no. Mr. U.S. can not well known - -- `` '' , . ... $ 5"
)
TREEBANK += " -LRB- -RRB- café"


@pytest.mark.parametrize(
    ("vocabulary", "text", "tokens"),
    [
        (TREEBANK, "The dog didn’t, Mr. Smith.", "The|dog|did n't ,|Mr.|Smith ."),
        (TREEBANK, "“It's no.”", "`` it 's|no . ''"),
        (TREEBANK, '" the dog "', "``|the|dog|''"),
        (TREEBANK, "no. 5 (the U.S.)", "no.|5|-LRB- the|U.S. -RRB-"),
        (TREEBANK, "well-known—cannot… $5", "well - known -- can not ...|$ 5"),
        (TREEBANK, "the Dog's ill-known\xa0cafe\u0301", "the|Dog 's|ill-known|café"),
        (TREEBANK, "(Mr. dog)", "-LRB- Mr.|dog -RRB-"),
        ("the dog didn't", "The Dog — didn’t!", "the|dog||didn't"),
        ("<unk1> I 's , .", "I didn’t, they've won't.", "I|did n't ,|they 've|wo n't ."),
        ("<unk1> I 's . can't", "I can't, e.g. U.S. men", "I|can't ,|e.g.|U.S.|men"),
        ("<unk1> I . it's", "I didn't.", "I|didn't ."),
        ("I 's . did", "I didn't.", "I|didn't ."),
        ("it 's ’s \" “", "“it’s", "\" it 's"),
        ("กิน ข้าว .", "กิน\u200bข้าว.", "กิน|ข้าว ."),
    ],
)
def test_tokens_follow_the_vocabulary(vocabulary, text, tokens):
    words = Tokenizer(set(vocabulary.split())).split(text)
    assert "|".join(" ".join(word.tokens) for word in words) == tokens
