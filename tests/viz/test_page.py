"""The page, in Chromium. Its own script makes the sums, which must equal the chart's values."""

import math
import random
import shutil

import oracles
import pytest
from strategies import convergent_grammar, extreme_grammar, sentence_for

import pcfgkit as pk
from pcfgkit.viz import page as page_module

OWLS = """
S -> NP VP [1.0]
VP -> V NP [0.6] | VP PP [0.4]
NP -> NP PP [0.2] | 'owls' [0.3] | 'mice' [0.5]
PP -> 'with' NP [1.0]
V -> 'hunt' [1.0]
"""
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
TERMS_OF_EACH_CELL = """cells => cells.map(cell => {
    show(...cell);
    return ["inside", "outside"].map(kind =>
        [...document.querySelectorAll(`#${kind} tr.term`)].map(row => row.dataset.log));
})"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    page, problems, opened = browser.new_page(), [], []
    page.set_default_timeout(20_000)
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url in opened or problems.append(request.url))

    def open_chart(chart):
        path = tmp_path / f"{len(opened)}.html"
        path.write_text(pk.chart_html(chart), encoding="utf-8")
        opened.append(path.as_uri())
        page.goto(opened[-1])
        return page

    yield open_chart
    page.close()
    assert not problems


def log_sum(texts):
    logs = [float(text) for text in texts]
    high = max(logs, default=-math.inf)
    return high if math.isinf(high) else high + math.log(sum(math.exp(x - high) for x in logs))


def assert_terms_add_up(page, chart, cells):
    index = chart.grammar.table.nonterminal_index
    places = [[index[cell.symbol], cell.start, cell.end] for cell in cells]
    for cell, terms in zip(cells, page.evaluate(TERMS_OF_EACH_CELL, places), strict=True):
        expected = pytest.approx([cell.log_inside, cell.log_outside], rel=1e-10, abs=1e-10)
        assert list(map(log_sum, terms)) == expected, (cell, chart.words, chart.grammar.rules)


@pytest.mark.parametrize("make", [convergent_grammar, extreme_grammar])
def test_terms_add_up_through_long_unary_and_empty_rules(visit, make):
    checked = 0
    for rng in map(random.Random, range(25)):
        grammar = make(rng)
        words = sentence_for(rng, grammar)
        if oracles.is_refused(oracles.diverges(grammar), pk.chart, grammar, words):
            continue
        chart = pk.chart(grammar, words)
        cells = [cell for cell in chart.cells() if math.inf not in cell[3:5]]
        assert_terms_add_up(visit(chart), chart, cells)
        checked += len(cells)
    assert checked > 100


def test_terms_add_up_for_words_that_the_grammar_knows_by_a_stand_in(visit):
    grammar = pk.Grammar.from_string("S -> S S [0.5] | '<unk1>' [0.25] | 'caf\u00e9' [0.125]")
    chart = pk.chart(grammar, "unseen cafe\u0301")
    assert chart.inside("S", 0, 2) == 0.5 * 0.25 * 0.125
    assert_terms_add_up(visit(chart), chart, list(chart.cells()))


def test_pooled_splits_and_rules_add_up(visit):
    rules = [f"S -> {'S ' * size}[0.01]" for size in range(2, 18)]
    chart = pk.chart(pk.Grammar.from_string("\n".join([*rules, "S -> 'a' [0.5]"])), ["a"] * 18)
    page = visit(chart)
    assert "4 more rules" in page.inner_text("#inside")
    assert f"{math.comb(17, 4) - 8:,} more splits" in page.inner_text("#inside")
    assert_terms_add_up(page, chart, list(chart.cells())[::25])


def test_choosing_pointing_and_going_back(visit):
    page = visit(pk.chart(pk.Grammar.from_string(OWLS), "owls hunt mice with mice"))
    page.click('[data-start="1"][data-end="5"]')
    page.wait_for_selector('#inside h2:has-text("βVP(2,5) = 0.09")')
    assert [" ".join(row.split()) for row in page.locator("#inside tr").all_inner_texts()[1:]] == [
        "VP → VP PP 0.4 rule × 0.3 βVP(2,3) × 0.5 βPP(4,5) 0.06",
        "VP → V NP 0.6 rule × 1 βV(2,2) × 0.05 βNP(3,5) 0.03",
        "Sum 0.09",
    ]
    page.hover("#inside tr.term >> nth=0")
    lit = page.eval_on_selector_all("g.in", "all => all.map(g => g.dataset.start + g.dataset.end)")
    assert lit == ["13", "35"]
    page.click('#inside a:has-text("βNP(3,5)")')
    page.wait_for_selector('#posterior h2:has-text("= 0.333333")')
    page.go_back()
    page.wait_for_selector('#inside h2:has-text("βVP(2,5)")')
    page.press('[data-start="0"][data-end="1"]', "Enter")
    page.wait_for_selector("#inside td:has-text(\"NP → 'owls'\")")


def test_words_and_symbols_stay_text(visit):
    words, name = ["<script>", "</script><b>", "<!--", "$data&amp;", "น้ำ"], '<i x="'
    rule = pk.Rule(name, tuple(pk.Symbol(word, is_word=True) for word in words))
    page = visit(pk.chart(pk.Grammar.from_rules([rule]), words))
    assert page.locator("#sentence mark").all_text_contents() == words
    assert page.locator("[data-word]").all_text_contents() == words
    assert page.inner_text("#symbols") == name
    assert (page.locator("script").count(), page.locator("b, i").count()) == (2, 0)


@pytest.mark.parametrize("sentence", ["น้ำ ที่นี่ เย็นมาก", "私 は 東京都庁舎前駅", "הילד אכל תפוח!"])
def test_words_stand_under_their_cells(visit, sentence):
    words = sentence.split()
    rules = [pk.Rule("S", (pk.Symbol(word, is_word=True),)) for word in words]
    page = visit(pk.chart(pk.Grammar.from_rules(rules), words))
    lefts = []
    for place in range(3):
        word = page.locator(f'[data-word="{place}"]').bounding_box()
        cell = page.locator(f'[data-start="{place}"][data-end="{place + 1}"]').bounding_box()
        assert word["x"] + word["width"] / 2 == pytest.approx(cell["x"] + cell["width"] / 2, abs=3)
        assert word["width"] <= cell["width"]
        lefts.append(word["x"])
    assert lefts == sorted(lefts, reverse=sentence.startswith("ה"))


def test_limits(monkeypatch):
    grammar = pk.Grammar.from_string("S -> S S [0.5] | 'a' [0.25] | 'b' [0.25]")
    with pytest.raises(pk.LimitError, match="at most 40 words"):
        pk.chart_html(pk.chart(grammar, ["a"] * 41))
    monkeypatch.setattr(page_module, "MOST_RULES", 2)
    monkeypatch.setattr(page_module, "MOST_ENTRIES", 3)
    assert pk.chart_html(pk.chart(grammar, "a a"))
    with pytest.raises(pk.LimitError, match="at most 2 rules"):
        pk.chart_html(pk.chart(grammar, "a b"))
    with pytest.raises(pk.LimitError, match="at most 3 chart entries"):
        pk.chart_html(pk.chart(grammar, "a a a"))
