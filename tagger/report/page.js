// The entry point: renders each section of the page from the embedded data.

const NARROW_SCREEN = matchMedia("(max-width: 40rem)");
const MAX_HEAT_MAP_LABELS = { narrow: 7, wide: 25 };

const report = JSON.parse(getById("data").textContent);
const findSelectedLayer = () => report.layers.find(({ name }) => name === getFragmentParameters().get("layer")) ?? report.layers[0];
const data = findSelectedLayer(); // the page is reloaded to show another layer
const segments = splitIntoSegments(data);

// Returns a click handler that navigates to the error list with `filters`, and keeps its sort order.
function createFilterAction(filters) {
  return (originButton) => errorList.navigateTo({ order: errorList.getFilters().order, ...filters }, originButton);
}

function createConfusionAction(gold, predicted) {
  return createFilterAction({ gold: `label:${gold}`, predicted: `label:${predicted}` });
}

function getRowAction(title, [name, otherName]) {
  if (title === "span type") return createFilterAction({ either: `type:${name}` });
  if (title === "label") return createFilterAction({ either: `label:${name}` });
  if (Object.hasOwn(data.attributes, `${title}:${name}`)) return createFilterAction({ attribute: `${title}:${name}` });
  return title === "gold" ? createConfusionAction(name, otherName) : null;
}

const renderDefinition = (term, text) => [createElement("dt", {}, term), createElement("dd", {}, text)];

function showOverview() {
  document.title = report.title;
  document.querySelector("h1").textContent = report.title;
  getById("overview").append(...data.overview.flatMap(([term, text]) => renderDefinition(term, text)));
  getById("tables").append(...data.tables.map((table) => renderScoreTable(table, getRowAction)));
}

// Adds a history entry for the layer `name`, without the filters of the present layer.
function selectLayer(name, filters = {}) {
  history.pushState({ hasSelectedLayer: true }, "", `#${new URLSearchParams({ layer: name, ...filters })}`);
  location.reload();
}

function getLayerRowAction(title, [name]) {
  if (title === "layer") return () => selectLayer(name);
  const attribute = `field:${name}`;
  const joinedLayer = report.layers.find((layer) => Object.hasOwn(layer.attributes, attribute));
  if (joinedLayer) return () => selectLayer(joinedLayer.name, { attribute });
  return report.layers.some((layer) => layer.name === name) ? () => selectLayer(name) : null;
}

function showLayers() {
  const section = getById("layers");
  section.hidden = false;
  section.querySelector(".row").append(...report.tables.map((table) => renderScoreTable(table, getLayerRowAction)));
  const selectedRow = section.querySelector("tbody").rows[report.layers.indexOf(data)];
  selectedRow.ariaCurrent = "true";
  if (history.state?.hasSelectedLayer) selectedRow.querySelector("button").focus({ preventScroll: true });
  getById("layer-name").textContent = `Layer ${data.name}`;
  addEventListener("popstate", () => {
    if (findSelectedLayer() !== data) location.reload();
  });
}

function showComparison({ names, table }) {
  const outcomes = [
    { filter: "only-a", text: "only A is right", aHasError: false, bHasError: true },
    { filter: "only-b", text: "only B is right", aHasError: true, bHasError: false },
    { filter: "neither", text: "both are wrong", aHasError: true, bHasError: true },
  ];
  const rows = outcomes.map(({ text, aHasError, bHasError }) => {
    const matching = segments.filter(({ hasError }) => hasError[0] === aHasError && hasError[1] === bHasError);
    return [text, formatNumber(countSentences(matching))];
  });
  const getOutcomeAction = (_, row) => createFilterAction({ outcome: outcomes[rows.indexOf(row)].filter });
  const outcomeTable = renderScoreTable({ header: ["where", "sentences"], rows, names: 1 }, getOutcomeAction);
  const legend = ["gold", `A: ${names[0]}`, `B: ${names[1]}`].flatMap((text, row) =>
    [createElement("span", { class: `key ${ROW_CLASSES[row]}` }, text), " "]);
  getById("comparison").hidden = false;
  getById("systems").append(...names.flatMap((name, system) => renderDefinition("AB"[system], name)));
  getById("compared").append(table ? renderScoreTable(table, getRowAction) : "", outcomeTable);
  getById("legend").replaceChildren("Under the words: ", ...legend);
}

function showHeatMap() {
  const maxLabels = MAX_HEAT_MAP_LABELS[NARROW_SCREEN.matches ? "narrow" : "wide"];
  getById("confusion").hidden = data.confusions.length === 0;
  getById("heat-map").replaceChildren(renderHeatMap(data.confusions, new Map(data.correct), maxLabels, createConfusionAction));
}

function showCalibration() {
  const plots = Object.entries(data.calibration).map(([unit, calibration]) => renderCalibrationPlot(unit, calibration));
  getById("calibration").hidden = plots.length === 0;
  getById("calibration").append(...plots);
}

showOverview();
if (report.tables) showLayers();
if (data.comparison) showComparison(data.comparison);
showHeatMap();
NARROW_SCREEN.onchange = showHeatMap;
showCalibration();
if (report.curve) showCurve(report.curve);
if (data.suspects) createSuspectList(data.suspects);
else for (const id of ["suspects", "skip-to-suspects"]) getById(id).remove();
const errorList = createErrorList(data, segments);
if (history.state?.hasSelectedLayer && errorList.getFilters().attribute) focusSection(getById("mistakes"));

// Default navigation to an anchor would replace the filters in the URL fragment.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    focusSection(getById(link.hash.slice(1)));
  };
}
