// Tables and charts. Each renderer takes its data as arguments and returns an element.

const MAX_SHORT_LABEL_LENGTH = 20; // characters; longer labels get a different layout

// Renders a sortable table. `getRowAction(title, row)` returns the click handler of a row, or null.
function renderScoreTable({ header, rows, names: nameColumnCount }, getRowAction) {
  const getAttributes = (column) => ({ class: column < nameColumnCount ? "name" : "" });
  const entries = rows.map((row) => {
    const onClick = getRowAction(header[0], row);
    const cells = row.map((text, column) => {
      if (column >= nameColumnCount) return createElement("td", {}, text);
      if (column > 0 && header[0] !== "gold") return createElement("td", getAttributes(column), text);
      const name = renderLabel(text, header[0] === "gold" ? row[1 - column] : text); // highlights how a pair differs
      return createElement("td", getAttributes(column), onClick ? createButton(name, onClick) : name);
    });
    return { row, node: createElement("tr", {}, ...cells) };
  });
  const body = createElement("tbody", {}, ...entries.map(({ node }) => node));

  function sortByColumn(column) {
    const isAscending = headings[column].ariaSort !== "ascending";
    const parseNumber = (text) => parseFloat(text.replaceAll(",", "")) || 0;
    const compare = (a, b) => (column < nameColumnCount ? a.localeCompare(b) : parseNumber(a) - parseNumber(b));
    entries.sort((a, b) => (isAscending ? 1 : -1) * compare(a.row[column], b.row[column]));
    body.append(...entries.map(({ node }) => node));
    for (const heading of headings) heading.ariaSort = null;
    headings[column].ariaSort = isAscending ? "ascending" : "descending";
  }
  const headings = header.map((text, column) =>
    createElement("th", getAttributes(column), createButton(text, () => sortByColumn(column))));
  const table = createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...headings)), body);
  const hasLongNames = nameColumnCount === 1 && rows.some(([name]) => name.length > MAX_SHORT_LABEL_LENGTH);
  return createElement("div", { class: hasLongNames ? "scores long-names" : "scores" }, enableArrowKeys(table));
}

// Returns the labels in descending order of the token errors that involve them, as gold or predicted.
function rankConfusedLabels(confusions) {
  const totals = new Map();
  for (const [gold, predicted, count] of confusions) {
    for (const label of [gold, predicted]) totals.set(label, (totals.get(label) ?? 0) + count);
  }
  return [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
}

// `confusions` holds [gold, predicted, tokenCount], most frequent first.
// `correctCounts` maps each label to its number of correct tokens.
function renderHeatMap(confusions, correctCounts, maxLabels, getCellAction) {
  const confusedLabels = rankConfusedLabels(confusions);
  const labels = confusedLabels.slice(0, maxLabels).sort();
  const counts = new Map(labels.map((label) => [label, new Map()]));
  for (const [gold, predicted, count] of confusions) counts.get(gold)?.set(predicted, count);

  function renderCell(gold, predicted) {
    if (gold === predicted) return createElement("td", { class: "correct" }, correctCounts.get(gold));
    const count = counts.get(gold).get(predicted);
    if (!count) return createElement("td", {});
    const opacity = Math.sqrt(count / confusions[0][2]);
    // At 0.8, black and white both have a contrast of just over 4.5 with the background.
    const style = `background: rgb(179 38 30 / ${opacity}); color: ${opacity > 0.8 ? "#fff" : "#000"}`;
    const title = `${gold} mistaken for ${predicted}`;
    const button = createButton(count, getCellAction(gold, predicted), { "aria-label": `${title}: ${count}` });
    return createElement("td", { style, title }, button);
  }
  const isNumbered = labels.some((label) => label.length > MAX_SHORT_LABEL_LENGTH);
  const columnHeadings = labels.map((label, index) =>
    createElement("th", { scope: "col", title: label }, isNumbered ? index + 1 : createElement("div", {}, label)));
  const rows = labels.map((gold, index) => {
    const rowNumber = isNumbered ? createElement("b", {}, `\u00a0${index + 1}`) : "";
    const heading = createElement("th", { scope: "row" }, renderLabel(gold), rowNumber);
    return createElement("tr", {}, heading, ...labels.map((predicted) => renderCell(gold, predicted)));
  });
  const headerRow = createElement("tr", {}, createElement("td", { class: "corner" }), ...columnHeadings);
  const table = createElement("table", {}, headerRow, ...rows);
  if (labels.length < confusedLabels.length) {
    table.createCaption().append(`The ${labels.length} most confused of ${correctCounts.size} labels`);
  }
  return enableArrowKeys(table);
}

// Renders a square plot. An axis is { name, ticks }, and spans its first to its last tick.
// `renderMarks(x, y)` returns the SVG elements, given the scales from values to coordinates.
function renderPlot(title, xAxis, yAxis, renderMarks) {
  const normalize = ({ ticks }, value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const [left, right, top, bottom] = [45, 285, 25, 265];
  const x = (value) => left + (right - left) * normalize(xAxis, value);
  const y = (value) => bottom - (bottom - top) * normalize(yAxis, value);
  return createSvgElement("svg", { viewBox: "0 0 300 300", role: "img", "aria-label": title },
    ...xAxis.ticks.flatMap((tick) => [
      createSvgElement("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      createSvgElement("text", { x: x(tick), y: bottom + 15 }, formatNumber(tick)),
    ]),
    ...yAxis.ticks.flatMap((tick) => [
      createSvgElement("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      createSvgElement("text", { x: left - 13, y: y(tick) + 4 }, formatNumber(tick)),
    ]),
    ...renderMarks(x, y),
    createSvgElement("text", { x: (left + right) / 2, y: 12, "font-weight": "bold" }, title),
    createSvgElement("text", { x: (left + right) / 2, y: 296 }, xAxis.name),
    createSvgElement("text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }, yAxis.name));
}

function renderCalibrationPlot(unit, { error, bins }) {
  const ticks = [0, 0.2, 0.4, 0.6, 0.8, 1];
  const maxBinSize = Math.max(...bins.map((bin) => bin.answers));
  const title = `${unit}: expected error ${error.toFixed(3)}`;
  return renderPlot(title, { name: "probability", ticks }, { name: "fraction correct", ticks }, (x, y) => [
    createSvgElement("line", { x1: x(0), y1: y(0), x2: x(1), y2: y(1), stroke: "#8b94a3" }),
    ...bins.map(({ answers: binSize, probability, accuracy }) => {
      const radius = 2.5 + 6 * Math.sqrt(binSize / maxBinSize);
      const tooltip = `${binSize} ${unit}: probability ${probability.toFixed(3)}, correct ${accuracy.toFixed(3)}`;
      const attributes = { cx: x(probability), cy: y(accuracy), r: radius, fill: "#1450a3" };
      return createSvgElement("circle", attributes, createSvgElement("title", {}, tooltip));
    }),
  ]);
}
