"use strict";
// DOM construction and keyboard navigation.

const getById = (id) => document.getElementById(id);
const range = (start, stop) => Array.from({ length: stop - start }, (_, offset) => start + offset);
const formatNumber = (number) => number.toLocaleString("en");

// String children become text nodes, so corpus text is never parsed as markup.
function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function createElement(tag, attributes, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

function createSvgElement(tag, attributes, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function createButton(content, onClick, attributes = {}) {
  const node = createElement("button", attributes, content);
  node.onclick = () => onClick(node);
  return node;
}

// Renders a label such as NOUN+Case=Nom|Number=Sing, which may wrap between its components.
// The components that `otherLabel` lacks are bold.
function renderLabel(label, otherLabel = label) {
  const components = label.split(/([+|])/); // odd indices hold the delimiters
  const shared = new Set([...otherLabel.split(/[+|]/), "+", "|"]);
  const node = createElement("bdi", {});
  for (const [index, component] of components.entries()) {
    const isDifferent = components.length > 1 && !shared.has(component);
    node.append(isDifferent ? createElement("b", {}, component) : component);
    if (index % 2) node.append(createElement("wbr", {}));
  }
  return node;
}

// Makes `table` a single tab stop (a roving tabindex); the arrow keys move among its buttons.
function enableArrowKeys(table) {
  const getButtons = (parent) => [...parent.querySelectorAll("button")];
  const getColumnIndex = (node) => node.parentElement.cellIndex;

  function setTabStop(target) {
    for (const node of getButtons(table)) node.tabIndex = node === target ? 0 : -1;
  }

  function findInAdjacentRow(current, step) {
    const rows = [...table.rows].filter((row) => row.querySelector("button"));
    const row = rows[rows.indexOf(current.closest("tr")) + step];
    if (!row) return null;
    const getDistance = (node) => Math.abs(getColumnIndex(node) - getColumnIndex(current));
    return getButtons(row).sort((a, b) => getDistance(a) - getDistance(b))[0];
  }

  table.addEventListener("focusin", ({ target }) => setTabStop(target));
  table.onkeydown = (event) => {
    const buttons = getButtons(table);
    const index = buttons.indexOf(event.target);
    const findTarget = {
      ArrowLeft: () => buttons[index - 1],
      ArrowRight: () => buttons[index + 1],
      ArrowUp: () => findInAdjacentRow(event.target, -1),
      ArrowDown: () => findInAdjacentRow(event.target, 1),
      Home: () => buttons[0],
      End: () => buttons.at(-1),
    }[event.key];
    if (!findTarget || event.altKey || event.metaKey) return; // Alt or Meta + arrow is Back or Forward
    event.preventDefault();
    findTarget()?.focus();
  };
  setTabStop(getButtons(table)[0]);
  return table;
}

function focusSection(section) {
  section.querySelector("h2").focus({ preventScroll: true });
  section.scrollIntoView();
}
