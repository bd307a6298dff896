// Sentences: text direction, rendering with label bars, and search.

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const UNSPACED_SCRIPT = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

// Returns the direction of the first letter of `word`, or null if it has no letter.
function getWordDirection(word) {
  const letter = word.match(/\p{L}/u)?.[0];
  if (!letter) return null;
  return RIGHT_TO_LEFT.test(letter) ? "rtl" : "ltr";
}

// The first word alone is not enough: a Hebrew sentence may start with a Latin name.
function getBaseDirection(words) {
  const directions = words.map(getWordDirection).filter(Boolean);
  const rtlFraction = directions.filter((direction) => direction === "rtl").length / directions.length;
  return directions[0] === "rtl" || rtlFraction >= 0.5 ? "rtl" : "ltr";
}

// Browsers do not reorder inline boxes by their content, so this applies Unicode's bidirectional
// algorithm to words. A number takes the direction of the previous word, and a closing bracket that
// of its opening bracket. Other neutrals follow their neighbors if those agree, or else the sentence.
function resolveWordDirections(words, baseDirection) {
  let lastStrongDirection = baseDirection;
  const strongDirections = words.map((word) => {
    lastStrongDirection = getWordDirection(word) ?? lastStrongDirection;
    return /[\p{L}\p{N}]/u.test(word) ? lastStrongDirection : null;
  });
  const directions = [];
  const bracketStack = [];
  words.forEach((word, index) => {
    const previous = directions.at(-1) ?? baseDirection;
    const resolveNeutral = () => (previous === strongDirections.slice(index).find(Boolean) ? previous : baseDirection);
    const bracketDirection = /^\p{Pe}$/u.test(word) ? bracketStack.pop() : null;
    directions.push(strongDirections[index] ?? bracketDirection ?? resolveNeutral());
    if (/^\p{Ps}$/u.test(word)) bracketStack.push(directions[index]);
  });
  return directions;
}

// The word boxes are inline and separated by real spaces, so a copied sentence is one line of words.
function renderSentence(words, renderWord) {
  const baseDirection = getBaseDirection(words);
  const line = createElement("p", { class: "tokens", dir: baseDirection });
  let run; // the element of the current run of words with one direction
  resolveWordDirections(words, baseDirection).forEach((direction, index) => {
    const continuesRun = direction === run?.dir;
    if (index) (continuesRun ? run : line).append(" ");
    if (!continuesRun) run = line.appendChild(createElement("span", { dir: direction }));
    run.append(renderWord(index));
  });
  return line;
}

// The style sheet renders `text` from an attribute, which keeps it out of the clipboard.
function renderBar(classes, text = "", title = text) {
  return createElement("span", { class: `bar ${classes}`, "data-text": text, title, "aria-hidden": true });
}

// Removes case, accents, and the optional vowel signs of Hebrew and Arabic.
function normalizeForSearch(text) {
  return text.normalize("NFKD").toLowerCase().replaceAll("ς", "σ")
    .replace(/[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f]/g, "").normalize("NFC");
}

// Joins `words` into one normalized text, and returns it with the [start, stop] offsets of each word.
// Words in scripts without spaces are joined without one, so a query can be typed as it is written.
function buildSearchIndex(words) {
  let text = "";
  let previous = "";
  const offsets = words.map(normalizeForSearch).map((word) => {
    if (text && !(UNSPACED_SCRIPT.test(previous) && UNSPACED_SCRIPT.test(word))) text += " ";
    previous = word;
    text += word;
    return [text.length - word.length, text.length];
  });
  return { text, offsets };
}

// Returns a function from a search index to the indices of the words that `query` overlaps,
// or null if `query` is empty. A query in double quotes matches only whole words.
function compileQuery(query) {
  const quoted = query.trim().match(/^["“](.+)["”]$/)?.[1];
  const pattern = buildSearchIndex((quoted ?? query).trim().split(/\s+/)).text;
  if (!pattern) return null;
  return ({ text, offsets }) => {
    const matchedWords = [];
    for (let start = text.indexOf(pattern); start >= 0; start = text.indexOf(pattern, start + 1)) {
      const stop = start + pattern.length;
      const overlapping = range(0, offsets.length).filter((index) => offsets[index][0] < stop && offsets[index][1] > start);
      const isWholeWords = () => offsets[overlapping[0]][0] === start && offsets[overlapping.at(-1)][1] === stop;
      if (!quoted || isWholeWords()) matchedWords.push(...overlapping);
    }
    return matchedWords;
  };
}
