// The list of sentences with errors. Token indices run through all the sentences of `data`.
// System 0 is the one that the page scores, and system 1 is the baseline, if there is one.

const SEGMENT_TOKENS = 200; // a longer sentence is listed in segments of about this length
const MAX_QUOTED_TOKENS = 12; // of one error
const ROW_CLASSES = ["gold", "predicted", "baseline"];
// For each outcome filter: the system whose errors are listed, and a condition on the other system.
const OUTCOMES = {
  "": { system: 0 },
  "only-a": { system: 1, otherHasError: false },
  "only-b": { system: 0, otherHasError: false },
  neither: { system: 0, otherHasError: true },
  "b-wrong": { system: 1 },
};

// Converts one system's parallel arrays into a map from start token to error.
function indexErrors({ starts, stops, places, kinds, probabilities, unmatched }) {
  return new Map(starts.map((start, index) => [start, {
    start,
    stop: stops[index],
    location: places[index],
    kinds: kinds?.[index] ?? [],
    probability: probabilities?.[index],
    unmatchedSpans: unmatched[index], // only if the error has nested spans
  }]));
}

// A segment has its words, each system's errors in it, and whether each errs in the whole sentence.
function splitIntoSegments(data) {
  const errorsByStart = data.mistakes.map(indexErrors);
  const segments = [];
  const spanGroups = groupSpans(data.rows);
  let token = 0;
  data.lengths.forEach((length, sentence) => {
    const sentenceStart = token;
    const sentenceStop = sentenceStart + length;
    const hasError = errorsByStart.map(() => false); // shared by the sentence's segments
    while (token < sentenceStop) {
      const start = token;
      const errors = errorsByStart.map(() => []);
      for (let stop = Math.min(start + SEGMENT_TOKENS, sentenceStop); token < stop; token++) {
        stop = Math.max(stop, spanGroups.get(token)?.stop ?? 0); // never split a span
        for (const [system, systemErrors] of errorsByStart.entries()) {
          const error = systemErrors.get(token);
          if (!error) continue;
          errors[system].push(error);
          hasError[system] = true;
          stop = Math.max(stop, error.stop); // never split an error
        }
      }
      const suffix = token - start < length ? `, tokens ${start - sentenceStart + 1} to ${token - sentenceStart}` : "";
      const words = data.words.slice(start, token).map((wordId) => data.vocabulary[wordId]);
      segments.push({ sentence, location: data.places[sentence] + suffix, start, words, errors, hasError, spanGroups });
    }
  });
  return segments;
}

// Returns a function from an error to those of its tokens that match the label filters.
// A filter is "", "label:NAME" or "type:NAME". A type also matches the correct tokens of an
// incorrect span, and the unmatched spans of an error with nested spans.
// `attribute` is "" or a key of `data.attributes`: the field or feature that must be incorrect.
function compileLabelFilter(data, { either, gold, predicted, attribute }, system) {
  const valueIds = data.attributes[attribute]?.ids;
  const valuesByLabel = data.labels.map((name, labelId) =>
    ["", `label:${name}`, `type:${data.types[data.labelTypes?.[labelId]]}`]);
  const requiresMismatch = [either, gold, predicted].some((value) => value.startsWith("label:"));
  const matchesFilters = (goldValues, predictedValues) =>
    goldValues.includes(gold) && predictedValues.includes(predicted)
    && (goldValues.includes(either) || predictedValues.includes(either));

  function matchesToken(token) {
    const goldId = data.rows[0].labels[token];
    const predictedId = data.rows[system + 1].labels[token];
    if (requiresMismatch && goldId === predictedId) return false;
    if (valueIds && valueIds[goldId] === valueIds[predictedId]) return false;
    return matchesFilters(valuesByLabel[goldId], valuesByLabel[predictedId]);
  }

  const getTypeValues = (types) => ["", ...types.map((type) => `type:${type}`)];
  return ({ start, stop, unmatchedSpans }) => {
    const tokens = range(start, stop);
    const matchesSpans = unmatchedSpans
      && matchesFilters(getTypeValues(unmatchedSpans.gold), getTypeValues(unmatchedSpans.predicted));
    return matchesSpans ? tokens : tokens.filter(matchesToken);
  };
}

// Returns the segments that match `filters`, each with its matching errors and tokens to highlight.
function filterSegments(data, segments, filters) {
  const { system, otherHasError } = OUTCOMES[filters.outcome];
  const getMatchingTokens = compileLabelFilter(data, filters, system);
  const search = compileQuery(filters.word);
  const hasErrorFilter = filters.kind || filters.either || filters.gold || filters.predicted || filters.attribute;
  const matches = segments.flatMap((segment) => {
    if (otherHasError !== undefined && segment.hasError[1 - system] !== otherHasError) return [];
    const errors = segment.errors[system].filter((error) =>
      (!filters.kind || error.kinds.includes(filters.kind)) && getMatchingTokens(error).length);
    if (!errors.length) return [];
    const matchedWords = search ? search(segment.searchIndex ??= buildSearchIndex(segment.words)) : [];
    if (search && !matchedWords.length) return [];
    const selectedTokens = hasErrorFilter ? errors.flatMap(getMatchingTokens) : [];
    return [{ segment, system, errors, matchedWords, selectedTokens, attribute: filters.attribute }];
  });
  if (filters.order && data.mistakes[system].probabilities) {
    const sign = filters.order === "surest" ? -1 : 1;
    const compareErrors = (a, b) => sign * (a.probability - b.probability);
    for (const { errors } of matches) errors.sort(compareErrors);
    matches.sort((a, b) => compareErrors(a.errors[0], b.errors[0]));
  }
  return matches;
}

// Returns the text of a label's bar: the label, or only its value for the selected `attribute`.
function getBarText(data, labelId, attribute) {
  if (!attribute) return data.labels[labelId];
  const { values, ids } = data.attributes[attribute];
  const prefix = attribute.startsWith("feature:") ? `${attribute.slice("feature:".length)}=` : "";
  return prefix + values[ids[labelId]];
}

// Renders one row's bars under a token: its lanes of spans, or else its label if the rows disagree.
function renderRowBars(data, { segment, system, attribute }, row, token, isDisputed) {
  const labelId = data.rows[row].labels[token];
  const label = data.labels[labelId];
  if (!data.rows[row].spans) return [renderBar(ROW_CLASSES[row], getBarText(data, labelId, attribute), label)];
  const group = segment.spanGroups.get(token);
  if (!group) return [renderBar("", label)];
  const otherRow = row ? 0 : system + 1;
  return renderSpanLanes(group, row, otherRow, token, data.types, isDisputed ? label : "");
}

// Shortens "test.txt, line 12" to "line 12" under a sentence from test.txt.
function shortenLocation(sentenceLocation, errorLocation) {
  const prefix = errorLocation.slice(0, errorLocation.lastIndexOf(", ") + 1);
  return sentenceLocation.startsWith(prefix) ? errorLocation.slice(prefix.length).trim() : errorLocation;
}

function renderError(data, { segment, system }, error) {
  const { start, stop, kinds, probability, unmatchedSpans } = error;
  const tokens = range(start, Math.min(stop, start + MAX_QUOTED_TOKENS));
  const ellipsis = stop - start > MAX_QUOTED_TOKENS ? " …" : "";
  const words = tokens.map((token) => segment.words[token - segment.start]);
  const getLabel = (row, token) => data.labels[data.rows[row].labels[token]];

  function renderLabels(row, otherRow) {
    const nodes = tokens.flatMap((token) => [" ", renderLabel(getLabel(row, token), getLabel(otherRow, token))]);
    return createElement("span", { class: `key ${ROW_CLASSES[row]}` }, ...nodes.slice(1), ellipsis);
  }
  const difference = unmatchedSpans
    ? [unmatchedSpans.text]
    : [renderLabels(0, system + 1), " taken for ", renderLabels(system + 1, 0)];
  return createElement("li", {},
    createElement("span", { class: "line", title: error.location }, shortenLocation(segment.location, error.location)), " ",
    createElement("bdi", { class: "quoted", dir: getBaseDirection(words) }, words.join(" ") + ellipsis), " ",
    createElement("span", {}, ...difference), " ",
    ...kinds.flatMap((kind) => [createElement("span", { class: "kind" }, kind), " "]),
    probability === undefined ? "" : createElement("span", { class: "probability" }, `probability ${probability.toFixed(3)}`));
}

function renderSegment(data, match) {
  const { segment, system } = match;
  const matchedWords = new Set(match.matchedWords);
  const selectedTokens = new Set(match.selectedTokens);
  const valueIds = data.attributes[match.attribute]?.ids; // if a field or feature is selected, only it is compared

  function renderWord(index) {
    const token = segment.start + index;
    const [gold, ...predictions] = data.rows.map((row) => valueIds?.[row.labels[token]] ?? row.labels[token]);
    const isDisputed = predictions.some((label) => label !== gold);
    const group = segment.spanGroups.get(token);
    const hasBars = isDisputed || group;
    const node = createElement("span", { class: "token" },
      createElement(matchedWords.has(index) ? "mark" : "span", { class: "word" }, segment.words[index]),
      ...(hasBars ? data.rows.flatMap((_, row) => renderRowBars(data, match, row, token, isDisputed)) : []));
    const isIncorrect = group?.isNested ? hasUnmatchedSpan(group, system + 1, token) : predictions[system] !== gold;
    node.classList.toggle("incorrect", isIncorrect);
    node.classList.toggle("selected", selectedTokens.has(token));
    return node;
  }
  return createElement("div", { class: "sentence" },
    createElement("div", { class: "location" }, segment.location),
    renderSentence(segment.words, renderWord),
    createElement("ul", {}, ...match.errors.map((error) => renderError(data, match, error))));
}

const countSentences = (segments) => new Set(segments.map((segment) => segment.sentence)).size;

function populateErrorFilters(data) {
  const buildOptions = (prefix, names) => [...names].sort((a, b) => a.localeCompare(b)).map((name) => [prefix + name, name]);
  for (const id of ["either", "gold", "predicted"]) {
    populateSelect(getById(id), [["span types", buildOptions("type:", data.types)], ["labels", buildOptions("label:", data.hasLabelFilters ? data.labels : [])]]);
  }
  const buildAttributeOptions = (prefix) =>
    Object.keys(data.attributes).filter((key) => key.startsWith(prefix)).map((key) => [key, key.slice(prefix.length)]);
  populateSelect(getById("attribute"), [["fields", buildAttributeOptions("field:")], ["features", buildAttributeOptions("feature:")]]);
  const errorKinds = new Set(data.mistakes.flatMap(({ kinds }) => kinds?.flat() ?? []));
  populateSelect(getById("kind"), [["", buildOptions("", errorKinds)]]);
  const orders = [["surest", "most confident first"], ["least-sure", "least confident first"]];
  const hasProbabilities = data.mistakes.some(({ probabilities }) => probabilities);
  populateSelect(getById("order"), [["", hasProbabilities ? orders : []]]);
  const outcomes = [["b-wrong", "B is wrong"], ["only-a", "only A is right"], ["only-b", "only B is right"], ["neither", "both are wrong"]];
  populateSelect(getById("outcome"), [["", data.comparison ? outcomes : []]]);
}

function createErrorList(data, segments) {
  function findItems(filters) {
    const matches = filterSegments(data, segments, filters);
    const { system } = OUTCOMES[filters.outcome];
    const matchCount = countSentences(matches.map(({ segment }) => segment));
    const totalCount = countSentences(segments.filter(({ hasError }) => hasError[system]));
    const suffix = data.comparison ? ` of ${"AB"[system]}` : "";
    getById("count").textContent = `${formatNumber(matchCount)} of ${formatNumber(totalCount)} wrong sentences${suffix}`;
    getById("no-matches").hidden = matchCount > 0 || totalCount === 0;
    getById("order").disabled = !data.mistakes[system].probabilities;
    return matches;
  }
  populateErrorFilters(data);
  return new FilteredList(getById("mistakes"), findItems, (match) => renderSegment(data, match));
}
