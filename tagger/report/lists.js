// A paginated list with a form of filters.
//
// The URL fragment is the only state of the filters: a change writes it, and the form and the list
// are rendered from it. They therefore agree after Back, Forward and reload, and in a shared link.

const PAGE_SIZE = 50;

const getFragmentParameters = () => new URLSearchParams(location.hash.slice(1));
const updateHistoryState = (changes) => history.replaceState({ ...history.state, ...changes }, "");

// `section` holds an h2, a form with a .clear button, .items and a .more button. The form's field
// names must differ from those of other lists.
// `findItems(filters)` returns the items to list, and `renderItem(item)` the element for one.
class FilteredList {
  constructor(section, findItems, renderItem) {
    Object.assign(this, { section, findItems, renderItem });
    this.form = section.querySelector("form");
    this.container = section.querySelector(".items");
    this.moreButton = section.querySelector(".more");
    this.fields = [...this.form.querySelectorAll("[name]")];
    this.visibleCountKey = `${section.id} shown`;
    this.originButtons = []; // those passed to `navigateTo`
    this.isTyping = false;

    for (const field of this.fields) {
      if (field.type === "search") field.oninput = () => this.onInput();
      else field.onchange = () => this.setFilters(this.getFilters());
    }
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.addEventListener("focusout", () => { this.isTyping = false; });
    this.form.querySelector(".clear").onclick = () => this.setFilters({});
    this.moreButton.onclick = () => this.onShowMore();
    addEventListener("popstate", () => this.onPopState());
    new ResizeObserver(() => section.style.setProperty("--form-height", `${this.form.offsetHeight}px`)).observe(this.form);

    this.render();
    const isFromLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
    if (isFromLink && this.fields.some((field) => field.value)) focusSection(section);
  }

  getFilters() {
    return Object.fromEntries(this.fields.map((field) => [field.name, field.value]));
  }

  // Replaces the filters and moves the focus to the list. Back returns it to `originButton`.
  navigateTo(filters, originButton) {
    const originIndex = this.originButtons.push(originButton) - 1;
    updateHistoryState({ origin: [this.section.id, originIndex] });
    this.setFilters(filters);
    focusSection(this.section);
  }

  setFilters(filters, replacesHistoryEntry = false) {
    const parameters = getFragmentParameters();
    const previousFragment = `${parameters}`;
    for (const { name } of this.fields) {
      if (filters[name]) parameters.set(name, filters[name]);
      else parameters.delete(name);
    }
    if (replacesHistoryEntry || `${parameters}` === previousFragment) history.replaceState({}, "", `#${parameters}`);
    else history.pushState({}, "", `#${parameters}`);
    const isScrolledPastTop = this.section.getBoundingClientRect().top < 0;
    this.render();
    if (isScrolledPastTop) this.section.scrollIntoView();
  }

  // All the keystrokes of one search share a history entry.
  onInput() {
    this.setFilters(this.getFilters(), this.isTyping);
    this.isTyping = true;
  }

  onPopState() {
    this.isTyping = false;
    this.render();
    const [sectionId, originIndex] = history.state?.origin ?? [];
    if (sectionId === this.section.id) this.originButtons[originIndex]?.focus({ preventScroll: true });
  }

  onShowMore() {
    const previousCount = this.container.childElementCount;
    this.showItems(previousCount + PAGE_SIZE);
    updateHistoryState({ [this.visibleCountKey]: this.container.childElementCount });
    const firstNewItem = this.container.children[previousCount];
    firstNewItem.tabIndex = -1;
    firstNewItem.focus();
  }

  render() {
    const parameters = getFragmentParameters();
    for (const field of this.fields) {
      const value = parameters.get(field.name) ?? "";
      if (field.value !== value) field.value = value;
      if (field.selectedIndex === -1) field.selectedIndex = 0; // a value from another report's URL
    }
    this.items = this.findItems(this.getFilters());
    this.container.replaceChildren();
    this.showItems(history.state?.[this.visibleCountKey] ?? PAGE_SIZE);
  }

  // Extends the visible items to the first `count`.
  showItems(count) {
    const newItems = this.items.slice(this.container.childElementCount, count);
    this.container.append(...newItems.map((item) => this.renderItem(item)));
    this.moreButton.hidden = count >= this.items.length;
  }
}

// `groups` holds [title, [[value, text], ...]] for each option group. An empty select is hidden.
function populateSelect(select, groups) {
  for (const [label, options] of groups) {
    if (!options.length) continue;
    const parent = label ? select.appendChild(createElement("optgroup", { label })) : select;
    parent.append(...options.map(([value, text]) => new Option(text, value)));
  }
  select.closest("label").hidden = select.length < 2;
}
