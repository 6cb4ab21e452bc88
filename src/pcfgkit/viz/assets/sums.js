// Takes a chart's value apart into its terms. Every weight is a natural log, so none underflows.
"use strict";

const ZERO = -Infinity;
// A sum that diverges is infinite, and still gives 0 when multiplied by 0.
const logTimes = (a, b) => (a === ZERO || b === ZERO ? ZERO : a + b);

function logPlus(a, b) {
  const high = Math.max(a, b);
  return Number.isFinite(high) ? high + Math.log1p(Math.exp(-Math.abs(a - b))) : high;
}

// A long rule has too many splits to list, so a sum names its largest terms and pools the rest.
class Sum {
  constructor(keep, terms = [], rest = ZERO, count = terms.length) {
    terms.sort((a, b) => b.log - a.log);
    this.keep = keep;
    this.count = count;
    this.terms = terms.slice(0, keep);
    this.rest = terms.slice(keep).reduce((sum, term) => logPlus(sum, term.log), rest);
    this.named = this.terms.reduce((sum, term) => logPlus(sum, term.log), ZERO);
    this.log = logPlus(this.named, this.rest);
  }

  static of(keep, log, ...factors) {
    return new Sum(keep, log === ZERO ? [] : [{ log, factors }]);
  }

  plus(other) {
    const terms = [...this.terms, ...other.terms];
    return new Sum(this.keep, terms, logPlus(this.rest, other.rest), this.count + other.count);
  }

  times(other) {
    const terms = this.terms.flatMap((a) =>
      other.terms.map((b) => ({ log: a.log + b.log, factors: [...a.factors, ...b.factors] })));
    const rest = logPlus(logTimes(this.rest, other.log), logTimes(this.named, other.rest));
    return new Sum(this.keep, terms, rest, this.count * other.count);
  }
}

// A rule is [parent, children, log weight, text]; a child is a symbol's number, or a word's
// negative code.
class Chart {
  constructor({ words, codes, symbols, start, rules, empty, cells }) {
    Object.assign(this, { words, codes, symbols, start, rules, empty });
    this.cells = new Map(cells.map(([symbol, from, to, inside, outside]) =>
      [this.key(symbol, from, to), { inside, outside }]));
  }

  key(symbol, from, to) {
    const places = this.words.length + 1;
    return (symbol * places + from) * places + to;
  }

  value(kind, symbol, from, to) {
    if (symbol < 0) return to === from + 1 && this.codes[from] === symbol ? 0 : ZERO;
    if (from === to) return kind === "inside" ? Number(this.empty[symbol]) : ZERO;
    return Number(this.cells.get(this.key(symbol, from, to))?.[kind] ?? ZERO);
  }

  factor(keep, kind, symbol, from, to) {
    const log = this.value(kind, symbol, from, to);
    return symbol < 0 ? Sum.of(keep, log) : Sum.of(keep, log, { kind, symbol, from, to, log });
  }

  // For each place up to `limit`, the ways for the children to cover the words from `origin` to it.
  covers(keep, children, origin, limit, step) {
    let reached = new Map([[origin, Sum.of(keep, 0)]]);
    for (const child of step > 0 ? children : [...children].reverse()) {
      const next = new Map();
      for (const [near, sum] of reached) {
        for (let far = near; far !== limit + step; far += step) {
          const [from, to] = step > 0 ? [near, far] : [far, near];
          if (this.value("inside", child, from, to) === ZERO) continue;
          const factor = this.factor(keep, "inside", child, from, to);
          const longer = step > 0 ? sum.times(factor) : factor.times(sum);
          next.set(far, next.get(far)?.plus(longer) ?? longer);
        }
      }
      reached = next;
    }
    return reached;
  }

  // What one rule adds to β.
  inside(keep, [parent, children, weight], symbol, from, to) {
    const splits = parent === symbol && this.covers(keep, children, from, to, 1).get(to);
    return splits ? Sum.of(keep, weight).times(splits) : null;
  }

  // What one rule adds to α, over each place of the symbol among its children.
  outside(keep, [parent, children, weight], symbol, from, to) {
    let sum = null;
    children.forEach((child, place) => {
      if (child !== symbol) return;
      const lefts = this.covers(keep, children.slice(0, place), from, 0, -1);
      if (!lefts.size) return;
      const rights = this.covers(keep, children.slice(place + 1), to, this.words.length, 1);
      for (const [first, left] of lefts) {
        for (const [last, right] of rights) {
          if (this.value("outside", parent, first, last) === ZERO) continue;
          const above = Sum.of(keep, weight).times(this.factor(keep, "outside", parent, first, last));
          const terms = above.times(left).times(right);
          sum = sum?.plus(terms) ?? terms;
        }
      }
    });
    return sum;
  }

  // Each rule that adds to a value, with how much, largest first.
  shares(kind, symbol, from, to) {
    return this.rules
      .map((rule) => ({ rule, log: this[kind](0, rule, symbol, from, to)?.log ?? ZERO }))
      .filter(({ log }) => log !== ZERO)
      .sort((a, b) => b.log - a.log);
  }
}
