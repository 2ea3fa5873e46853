// The entity-relationship diagram.
(function () {
  "use strict";

  const figure = document.querySelector('[data-diagram="schema"]');
  const diagram = new DiagnosticsDiagram(figure);
  const all = (selector, within = figure) => [...within.querySelectorAll(selector)];
  const tables = new Map(all("[data-table]").map((element) => [element.dataset.table, { name: element.dataset.table, element }]));
  const edges = all("[data-join]")
    .map((element) => JSON.parse(element.dataset.join))
    .filter((join) => join.from !== join.to)
    .map((join) => ({
      ...join,
      from: tables.get(join.from),
      to: tables.get(join.to),
      kind: join.declared ? "" : "dashed",
      weight: join.declared ? 2 : 1,
      title: `${join.from} (${join.columns.join(", ")}) → ${join.to} (${join.referred.join(", ")})`,
    }));

  function light(lit) {
    all(".lit").forEach((element) => element.classList.remove("lit"));
    figure.classList.toggle("has-lit", lit.length > 0);
    for (const edge of lit) {
      edge.element.classList.add("lit");
      for (const [{ element }, columns] of [[edge.from, edge.columns], [edge.to, edge.referred]]) {
        const joined = all("[data-column]", element).filter((row) => columns.includes(row.dataset.column));
        [element, ...joined].forEach((each) => each.classList.add("lit"));
      }
    }
  }

  function lightAround({ target }) {
    light(edges.filter((edge) => [edge, edge.from, edge.to].some(({ element }) => element.contains(target))));
  }

  const current = figure.querySelector("[aria-current]");
  // Right to left puts what is referred to first: a DAG, then its runs, then their tasks.
  const layout = { rankdir: "RL", ranksep: 130, edgesep: 10, nodesep: current ? 8 : 16 };
  if (!diagram.draw([...tables.values()], edges, layout)) return;
  diagram.show(current || figure.querySelector('[data-table="task_instance"]'));
  ["pointerover", "focusin"].forEach((type) => diagram.view.addEventListener(type, lightAround));
  ["pointerleave", "focusout"].forEach((type) => diagram.view.addEventListener(type, () => light([])));
})();
