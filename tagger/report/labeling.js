// The sections that only `tagger cv` reports: the learning curve and the suspect labels.

const MAX_TICK_INTERVALS = 5;

// Returns round tick values whose range includes `min` and `max`.
function computeTicks(min, max) {
  const minStep = Math.max(max - min, 1) / (MAX_TICK_INTERVALS - 1);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((candidate) => candidate >= minStep);
  const firstIndex = Math.floor(min / step);
  const lastIndex = Math.max(Math.ceil(max / step), firstIndex + 1);
  return range(firstIndex, lastIndex + 1).map((index) => index * step);
}

// A point is [tokenCount, score in percent].
function renderCurvePlot(points, metric) {
  const maxTokens = points.at(-1)[0];
  const unit = maxTokens > 5000 ? 1000 : 1;
  const scores = points.map(([, score]) => score);
  const xAxis = { name: unit > 1 ? "thousands of tokens" : "tokens", ticks: computeTicks(0, maxTokens / unit) };
  const yAxis = { name: metric, ticks: computeTicks(Math.min(...scores), Math.max(...scores)) };
  return renderPlot(`${metric} by the amount of training data`, xAxis, yAxis, (x, y) => {
    const vertices = points.map(([tokenCount, score]) => `${x(tokenCount / unit)},${y(score)}`).join(" ");
    const markers = points.map(([tokenCount, score]) =>
      createSvgElement("circle", { cx: x(tokenCount / unit), cy: y(score), r: 4, fill: "#1450a3" },
        createSvgElement("title", {}, `${formatNumber(tokenCount)} tokens: ${score.toFixed(2)}`)));
    return [createSvgElement("polyline", { points: vertices, fill: "none", stroke: "#1450a3" }), ...markers];
  });
}

function showCurve({ points, measure, table, verdict }) {
  getById("curve").hidden = false;
  getById("verdict").textContent = verdict;
  getById("curve").querySelector(".row").append(renderCurvePlot(points, measure), renderScoreTable(table, () => null));
}

const getWordsWithContext = ({ before, words, after }) => [...before, ...words, ...after];

function renderSuspect({ suspect, matchedWords }) {
  const words = getWordsWithContext(suspect);
  const { gold, suggested } = suspect;

  function renderWord(index) {
    const labelIndex = index - suspect.before.length;
    const isInSuspect = labelIndex >= 0 && labelIndex < gold.length;
    const isChanged = isInSuspect && gold[labelIndex] !== suggested[labelIndex];
    return createElement("span", { class: isChanged ? "token incorrect" : "token" },
      createElement(matchedWords.includes(index) ? "mark" : "span", { class: "word" }, words[index]),
      ...(isInSuspect ? [renderBar("gold", gold[labelIndex]), renderBar("predicted", suggested[labelIndex])] : []));
  }
  const renderLabels = (rowClass, labels) => createElement("span", { class: `key ${rowClass}` }, renderLabel(labels.join(" ")));
  const suggestion = createElement("span", {}, renderLabels("gold", gold), " may be ", renderLabels("predicted", suggested));
  const evidence = createElement("span", { class: "evidence" }, suspect.evidence);
  return createElement("div", { class: "sentence" },
    createElement("div", { class: "location" }, `${suspect.rank}. ${suspect.place}`),
    renderSentence(words, renderWord),
    createElement("ul", {}, createElement("li", {}, suggestion, " ", evidence)));
}

// Returns [goldLabel, suggestedLabel] for each token where the two differ.
function getLabelChanges({ gold, suggested }) {
  return gold.map((label, index) => [label, suggested[index]]).filter(([from, to]) => from !== to);
}

function createSuspectList(suspects) {
  function findItems({ about: query, from, to, file }) {
    const search = compileQuery(query);
    const matchesChange = ([gold, suggested]) => (!from || gold === from) && (!to || suggested === to);
    const matches = suspects.flatMap((suspect) => {
      if (file && suspect.file !== file) return [];
      if (!getLabelChanges(suspect).some(matchesChange)) return [];
      if (!search) return [{ suspect, matchedWords: [] }];
      suspect.searchIndex ??= buildSearchIndex(getWordsWithContext(suspect));
      const matchedWords = search(suspect.searchIndex);
      return matchedWords.length ? [{ suspect, matchedWords }] : [];
    });
    getById("suspect-count").textContent = `${formatNumber(matches.length)} of ${formatNumber(suspects.length)} suspects`;
    return matches;
  }
  const buildOptionGroups = (names) => [["", [...new Set(names)].sort().map((name) => [name, name])]];
  const changes = suspects.flatMap(getLabelChanges);
  const files = suspects.map(({ file }) => file);
  populateSelect(getById("from"), buildOptionGroups(changes.map(([gold]) => gold)));
  populateSelect(getById("to"), buildOptionGroups(changes.map(([, suggested]) => suggested)));
  populateSelect(getById("file"), buildOptionGroups(new Set(files).size > 1 ? files : []));
  const section = getById("suspects");
  section.hidden = false;
  getById("skip-to-suspects").hidden = false;
  return new FilteredList(section, findItems, renderSuspect);
}
