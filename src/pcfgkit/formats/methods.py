"""The methods of `Grammar` that read or write a format. `api` attaches them."""

from pcfgkit.formats import dense, editing, grammars, nltk_objects


class GrammarMethods:
    load = staticmethod(grammars.load)
    from_string = staticmethod(grammars.from_string)
    save = grammars.save
    check_save = grammars.check_save
    to_string = grammars.to_string
    from_nltk = staticmethod(nltk_objects.from_nltk)
    to_nltk = nltk_objects.to_nltk
    from_arrays = staticmethod(dense.from_arrays)
    to_arrays = dense.to_arrays

    find = editing.find
    rule = editing.rule
    reweighted = editing.reweighted
    with_frozen = editing.with_frozen
    with_tied = editing.with_tied
    with_free = editing.with_free
    with_rules = editing.with_rules
    without_rules = editing.without_rules
