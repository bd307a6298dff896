// The layout of spans under the words. Spans of one row may be nested, crossing or coextensive.

const getSpanKey = ({ start, stop, typeId }) => `${start} ${stop} ${typeId}`;

// Returns a map from each token in a span to its group: the spans of all rows that are connected by
// overlaps. `group.lanes[row]` is a list of lanes, and a lane is a list of disjoint spans.
function groupSpans(rows) {
  const spans = rows.flatMap((row, rowIndex) =>
    (row.spans ?? []).map(([start, stop, typeId]) => ({ start, stop, typeId, row: rowIndex })));
  spans.sort((a, b) => a.start - b.start || b.stop - a.stop || a.typeId - b.typeId); // outer spans first
  const groupByToken = new Map();
  let group = { stop: 0 };
  for (const span of spans) {
    if (span.start >= group.stop) {
      group = { stop: span.start, lanes: rows.map(() => [[]]), keys: rows.map(() => new Set()), isNested: false };
    }
    for (; group.stop < span.stop; group.stop++) groupByToken.set(group.stop, group);
    const lanes = group.lanes[span.row];
    const freeLane = lanes.find((lane) => !lane.length || lane.at(-1).stop <= span.start);
    if (freeLane) freeLane.push(span);
    else lanes.push([span]);
    group.isNested ||= lanes.length > 1;
    group.keys[span.row].add(getSpanKey(span));
  }
  return groupByToken;
}

const findSpanAt = (lane, token) => lane.find(({ start, stop }) => start <= token && token < stop);

// Returns whether `token` is in a span that only one of the gold row and `row` has.
function hasUnmatchedSpan(group, row, token) {
  const isUnmatched = (span, otherRow) => span !== undefined && !group.keys[otherRow].has(getSpanKey(span));
  return group.lanes[0].some((lane) => isUnmatched(findSpanAt(lane, token), row))
    || group.lanes[row].some((lane) => isUnmatched(findSpanAt(lane, token), 0));
}

// Renders a bar for each lane of `row` under `token`. A span that `otherRow` also has is lighter.
// `outsideText` is shown if the token is outside the spans of a group without nesting.
function renderSpanLanes(group, row, otherRow, token, types, outsideText) {
  return group.lanes[row].map((lane) => {
    const span = findSpanAt(lane, token);
    if (!span) return renderBar("", group.isNested ? "" : outsideText);
    const isStart = span.start === token;
    const bar = renderBar(`span ${ROW_CLASSES[row]}`, isStart ? types[span.typeId] : "", types[span.typeId]);
    bar.classList.toggle("continued", !isStart);
    bar.classList.toggle("matched", group.keys[otherRow].has(getSpanKey(span)));
    return bar;
  });
}
