// Sorts a table's rows by a click, or Enter, on a column's name, and labels its cells for a narrow window.
(function () {
  "use strict";

  const page = document.querySelector(".diag");
  const collator = new Intl.Collator(page.lang, { numeric: true });

  function key(cell) {
    const marked = cell.querySelector("[data-time], [data-sort]");
    if (marked) return marked.dataset.time ? Date.parse(marked.dataset.time) : Number(marked.dataset.sort);
    const text = cell.textContent.trim();
    return /^-?[\d,.]+$/.test(text) && !isNaN(text.replaceAll(",", "")) ? Number(text.replaceAll(",", "")) : text;
  }

  function compare(one, other) {
    return typeof one === "number" && typeof other === "number" ? one - other : collator.compare(one, other);
  }

  function sortBy(header) {
    const table = header.closest("table");
    const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const keyed = [...table.tBodies[0].rows].map((row) => [key(row.cells[header.cellIndex]), row]);
    // Empty cells go last either way.
    keyed.sort(([one], [other]) => (one === "") - (other === "") || direction * compare(one, other));
    table.tBodies[0].append(...keyed.map(([, row]) => row));
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  }

  // In a narrow window a row wraps, so each cell must show the name of its column.
  const narrow = matchMedia("(max-width: 760px)");
  function labelCells() {
    if (!narrow.matches) return;
    for (const cell of page.querySelectorAll("table.data:not(.timeline) td:not([data-label])")) {
      cell.dataset.label = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex]?.textContent.trim() ?? "";
    }
  }

  labelCells();
  narrow.addEventListener("change", labelCells);
  new MutationObserver(labelCells).observe(page, { childList: true });
  for (const table of page.querySelectorAll("table.data:not(.timeline)")) {
    if (!table.tHead || table.tBodies.length !== 1 || table.tBodies[0].rows.length < 2) continue;
    for (const header of table.tHead.querySelectorAll("th:not(.onward)")) {
      if (!header.textContent.trim()) continue;
      const button = Object.assign(document.createElement("button"), { type: "button", title: page.dataset.sortHint });
      button.append(...header.childNodes);
      button.addEventListener("click", () => sortBy(header));
      header.append(button);
    }
  }
})();
