// Shows the sums of the chosen cell. The grammar's text reaches the page only as text nodes.

const MOST_RULES = 12;
const MOST_SPLITS = 8;
const SIGNS = { inside: "β", outside: "α" };
const COLOURS = { inside: "in", outside: "out" };

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const chart = new Chart(data);
const length = chart.words.length;
const boxes = [...document.querySelectorAll("[data-start]")];

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const text = (words) => element("bdi", {}, words);
const address = (symbol, from, to) => `#${symbol},${from},${to}`;
const boxOf = (from, to) => find(`[data-start="${from}"][data-end="${to}"]`);
const counted = (count, noun) => `${count.toLocaleString("en")} more ${noun}${count > 1 ? "s" : ""}`;

function figure(log) {
  if (!Number.isFinite(log)) return log > 0 ? "∞" : "0";
  if (log > -11 && log < 13) return String(Number(Math.exp(log).toPrecision(6)));
  const exponent = Math.floor(log / Math.LN10 + 1e-7);
  return `${Number(Math.exp(log - exponent * Math.LN10).toPrecision(6))}e${exponent}`;
}

function named(sign, symbol, from, to) {
  const span = from === to ? "ε" : `${from + 1},${to}`;
  return [sign, element("sub", {}, text(chart.symbols[symbol])), `(${span})`];
}

function factorLink({ kind, symbol, from, to, log }) {
  const attributes = { class: `factor ${COLOURS[kind]}`, href: address(symbol, from, to) };
  return element("a", attributes, figure(log), element("small", {}, ...named(SIGNS[kind], symbol, from, to)));
}

function row(classes, rule, product, log) {
  const cells = [rule, product, [figure(log)]].map((content) => element("td", {}, ...content));
  return element("tr", { class: classes, "data-log": log }, ...cells);
}

function termRow([, , weight, pieces], { log, factors }, isFirst) {
  const product = [
    element("span", { class: "factor" }, figure(weight), element("small", {}, "rule")),
    ...factors.flatMap((factor) => [" × ", factorLink(factor)]),
  ];
  const rule = isFirst ? pieces.flatMap((piece) => [text(piece), " "]) : [];
  const made = row(isFirst ? "term first" : "term", rule, product, log);
  const light = (on) => () =>
    factors.forEach(({ kind, from, to }) => boxOf(from, to)?.classList.toggle(COLOURS[kind], on));
  for (const event of ["mouseenter", "focusin"]) made.addEventListener(event, light(true));
  for (const event of ["mouseleave", "focusout"]) made.addEventListener(event, light(false));
  return made;
}

function showSum(kind, symbol, from, to) {
  const shares = chart.shares(kind, symbol, from, to);
  const rows = [];
  if (kind === "outside" && symbol === chart.start && to - from === length) {
    rows.push(row("term first", ["start symbol"], ["nothing is outside the whole sentence"], 0));
  }
  for (const { rule } of shares.slice(0, MOST_RULES)) {
    const { terms, rest, count } = chart[kind](MOST_SPLITS, rule, symbol, from, to);
    rows.push(...terms.map((term, place) => termRow(rule, term, place === 0)));
    if (rest !== ZERO) rows.push(row("term", [], [counted(count - terms.length, "split")], rest));
  }
  const others = shares.slice(MOST_RULES);
  if (others.length) {
    rows.push(row("term first", [counted(others.length, "rule")], [], new Sum(0, others).log));
  }
  const total = rows.reduce((sum, each) => logPlus(sum, Number(each.dataset.log)), ZERO);
  const titles = ["Rule", "Product", "Term"].map((title) => element("th", {}, title));
  find(`#${kind} table`).replaceChildren(
    element("tr", {}, ...titles), ...rows, row("total", [rows.length ? "Sum" : "No rule fits"], [], total));
  find(`#${kind} h2`).replaceChildren(
    kind === "inside" ? "Inside: " : "Outside: ", ...named(SIGNS[kind], symbol, from, to),
    ` = ${figure(chart.value(kind, symbol, from, to))}`);
}

function showPosterior(symbol, from, to) {
  const [alpha, beta] = ["outside", "inside"].map((kind) => chart.value(kind, symbol, from, to));
  const whole = chart.value("inside", chart.start, 0, length);
  const ratio = `${figure(alpha)} × ${figure(beta)} / ${figure(whole)}`;
  find("#posterior h2").replaceChildren(
    "Posterior: ", ...named("γ", symbol, from, to),
    whole === ZERO ? " = 0, as the sentence has no parse"
      : ` = α × β / Z = ${ratio} = ${figure(logTimes(alpha, beta) - whole)}`);
}

// The span's symbols that have any weight: those in a parse first, then those that derive it.
function symbolsAt(from, to) {
  return chart.symbols
    .map((_, symbol) => [symbol, ...["inside", "outside"].map((kind) => chart.value(kind, symbol, from, to))])
    .filter(([, beta, alpha]) => beta !== ZERO || alpha !== ZERO)
    .sort(([, b, a], [, d, c]) => logTimes(c, d) - logTimes(a, b) || d - b || c - a)
    .map(([symbol]) => symbol);
}

function show(symbol, from, to) {
  for (const box of boxes) box.classList.remove("chosen", "in", "out");
  const box = boxOf(from, to);
  box?.classList.add("chosen");
  box?.scrollIntoView({ block: "nearest", inline: "nearest" });
  find("#sentence").replaceChildren(...chart.words.flatMap((word, place) =>
    [element("mark", { class: from <= place && place < to ? "in" : "out" }, text(word)), " "]));
  find("#symbols").replaceChildren(...symbolsAt(from, to).map((each) => {
    const link = element("a", { href: address(each, from, to) }, text(chart.symbols[each]));
    link.classList.toggle("underived", chart.value("inside", each, from, to) === ZERO);
    if (each === symbol) link.setAttribute("aria-current", "true");
    return link;
  }));
  showSum("inside", symbol, from, to);
  find("#outside").hidden = find("#posterior").hidden = from === to;
  if (from < to) {
    showSum("outside", symbol, from, to);
    showPosterior(symbol, from, to);
  }
  find("main").hidden = false;
}

// The choice lives in the address, so that Back works and a link can name a cell.
function showAddressed() {
  const [symbol, from, to] = (/^#(\d+),(\d+),(\d+)$/.exec(location.hash) ?? []).slice(1).map(Number);
  if (symbol < chart.symbols.length && from <= to && to <= length) show(symbol, from, to);
  else show(chart.start, 0, length);
}

for (const box of boxes) {
  const [from, to] = [box.dataset.start, box.dataset.end].map(Number);
  const choose = ({ target }) => {
    const chosen = target.closest("[data-symbol]")?.dataset.symbol;
    const symbol = symbolsAt(from, to).find((each) => !chosen || data.rows[each] === Number(chosen));
    location.hash = address(symbol ?? chart.start, from, to);
  };
  box.setAttribute("tabindex", 0);
  box.setAttribute("role", "button");
  box.addEventListener("click", choose);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose(event);
  });
}
addEventListener("hashchange", showAddressed);
showAddressed();
find(".chosen")?.scrollIntoView({ block: "nearest", inline: "center" });
