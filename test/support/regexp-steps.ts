// V8 does not say how much work a regular expression did. So this small backtracking engine repeats the search, and
// reports each step. It keeps no captures, and has no backreferences.

/** A lookaround's opening, a group's opening, a class, an escape or a character. Then its quantifier. */
const TOKEN =
  /(\(\?<?[=!]|\((?:\?:|\?<\w+>)?|\[(?:\\.|[^\]\\])*\]|\\(?:[pPu]\{[^}]+\}|u\w{4}|x\w\w|.)|.)(?:([*+?]|\{\d+,?\d*\})(\??))?/gsu;
const QUANTIFIERS = { "*": "{0,}", "+": "{1,}", "?": "{0,1}" };
const MATCHED = {};

/** Alternatives, each a list of terms. A term with a `group` has alternatives of its own. */
function parse(source) {
  const open = [{ group: [[]] }];
  for (const [, text, quantifier = "{1}", lazy] of source.matchAll(TOKEN)) {
    if (/^\\[1-9k]/.test(text))
      throw new Error(`Cannot count the steps of the backreference in /${source}/.`);
    if (text === "|") open.at(-1).group.push([]);
    else if (text.startsWith("(")) open.push({ text, group: [[]] });
    else {
      const term = text === ")" ? open.pop() : { text };
      const [min, max = min] = (QUANTIFIERS[quantifier] ?? quantifier).slice(1, -1).split(",");
      const sequence = open.at(-1).group.at(-1);
      sequence.push({ ...term, min: Number(min), max: Number(max || Infinity), lazy });
    }
  }
  return open[0].group;
}

/** A graph whose nodes take a character, test a position, or offer a choice: `next` first, and `otherwise` later. */
function compile({ source, flags }) {
  const tests = new Map();
  function testOf(text) {
    if (!tests.has(text))
      tests.set(text, { pattern: new RegExp(text, `${flags.replace(/[gy]/g, "")}y`), known: new Map() });
    return tests.get(text);
  }

  function alternatives(group, next, isBackwards) {
    const starts = group.map((terms) =>
      (isBackwards ? terms : terms.toReversed()).reduce(
        (rest, term) => repeated(term, rest, isBackwards),
        next,
      ),
    );
    return starts.reduceRight((otherwise, first) => ({ next: first, otherwise }));
  }

  /** Each further turn is built when it is first reached, since nested counts such as `{0,60}` multiply. */
  function repeated(term, next, isBackwards, turn = 0) {
    if (turn === term.max) return next;
    const isLoop = turn >= term.min && term.max === Infinity;
    const later =
      turn + 1 === term.max
        ? next
        : { build: () => (isLoop ? node : repeated(term, next, isBackwards, turn + 1)) };
    const more = once(term, later, isBackwards);
    if (turn < term.min) return more;
    const node = term.lazy ? { next, otherwise: more } : { next: more, otherwise: next };
    return node;
  }

  function once({ text, group }, next, isBackwards) {
    if (/^(\^|\$|\\b)$/i.test(text)) return { next, position: testOf(text).pattern };
    if (!group) return { next, character: testOf(text), isBackwards };
    if (!/[=!]$/.test(text)) return alternatives(group, next, isBackwards);
    return {
      next,
      lookaround: alternatives(group, MATCHED, text.includes("<")),
      mustMatch: text.endsWith("="),
    };
  }

  return alternatives(parse(source), MATCHED, false);
}

const { exec } = RegExp.prototype;
function matchesAt(stickyPattern, text, index) {
  stickyPattern.lastIndex = index;
  return exec.call(stickyPattern, text) !== null;
}

const graphs = new Map();

/** Calls `step` for each step of `pattern.exec(text)`. */
export function traceSearch(pattern, text, step) {
  const key = String(pattern);
  if (!graphs.has(key)) graphs.set(key, compile(pattern));
  const graph = graphs.get(key);
  const isAstral = (index) => pattern.unicode && text.codePointAt(index) > 0xffff;

  /** The index after `node`, or -1 if it does not match. */
  function advance({ character, isBackwards, position, lookaround, mustMatch }, index) {
    if (position) return matchesAt(position, text, index) ? index : -1;
    if (lookaround) return matches(lookaround, index) === mustMatch ? index : -1;
    if (!character) return index;
    const width = isAstral(isBackwards ? index - 2 : index) ? 2 : 1;
    const start = isBackwards ? index - width : index;
    if (start < 0 || start >= text.length) return -1;
    const code = text.codePointAt(start);
    if (!character.known.has(code)) character.known.set(code, matchesAt(character.pattern, text, start));
    if (!character.known.get(code)) return -1;
    return isBackwards ? start : start + width;
  }

  function matches(start, from) {
    let [node, index, choice] = [start, from, undefined];
    while (node !== MATCHED) {
      if (node.build) {
        node.built ??= node.build();
        node = node.built;
        continue;
      }
      step();
      if (node.otherwise) choice = { node: node.otherwise, index, choice };
      index = advance(node, index);
      if (index !== -1) node = node.next;
      else if (choice) ({ node, index, choice } = choice);
      else return false;
    }
    return true;
  }

  const first = pattern.global || pattern.sticky ? pattern.lastIndex : 0;
  const isAnchored = pattern.sticky || (graph.position?.source === "^" && !pattern.multiline);
  const last = isAnchored ? first : text.length;
  for (let index = first; index <= last; index += 1) if (matches(graph, index)) return;
}
