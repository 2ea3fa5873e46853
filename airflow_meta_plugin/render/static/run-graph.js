// A run as a graph, whose task groups fold.
(function () {
  "use strict";

  const figure = document.querySelector('[data-diagram="run"]');
  const diagram = new DiagnosticsDiagram(figure);
  const onlyPath = figure.querySelector("[data-only-path]");
  const [groups, tasks] = ["group", "task"].map((kind) => new Map(
    [...figure.querySelectorAll(`[data-${kind}]`)].map((element) => [element.dataset[kind], { name: element.dataset[kind], element }]),
  ));
  const nodes = [...groups.values(), ...tasks.values()];
  const listed = (node, key, among) => JSON.parse(node.element.dataset[key] || "[]").map((name) => among.get(name));
  for (const node of nodes) {
    node.within = listed(node, "in", groups);
    node.parent = node.within[node.within.length - 1];
    node.cause = node.element.dataset.cause;
  }

  const isWanted = (node) => node.cause || !onlyPath?.checked;
  const drawnAs = (node) => node.within.find((group) => !group.open) || node;

  // Edges into and out of a folded group are merged. Those on the path come last, to be drawn on top.
  function visibleEdges() {
    const edges = new Map();
    for (const task of [...tasks.values()].filter(isWanted)) {
      const heldBy = listed(task, "heldBy", tasks);
      for (const upstream of listed(task, "after", tasks).filter(isWanted)) {
        const [from, to] = [drawnAs(upstream), drawnAs(task)];
        const key = JSON.stringify([from.name, to.name]);
        if (from === to) continue;
        if (heldBy.includes(upstream)) edges.set(key, { from, to, kind: "path", weight: 4 });
        else if (!edges.has(key)) edges.set(key, { from, to, kind: "", weight: 1 });
      }
    }
    return [...edges.values()].sort((one, other) => one.weight - other.weight);
  }

  function draw() {
    for (const { element, open } of groups.values()) {
      element.classList.toggle("open", Boolean(open));
      element.querySelector("button").setAttribute("aria-expanded", Boolean(open));
    }
    const visible = nodes.filter((node) => isWanted(node) && drawnAs(node) === node);
    return diagram.draw(visible, visibleEdges(), { ranksep: 64, edgesep: groups.size ? 22 : 10 });
  }

  const root = ["failed", "waiting"].map((cause) => [...tasks.values()].find((task) => task.cause === cause)).find(Boolean);

  function drawAroundRoot() {
    const drawn = draw();
    if (drawn) diagram.show(drawnAs(root || tasks.values().next().value).element);
    document.querySelector("[data-instead-of-diagram]").open = !drawn;
  }

  for (const group of groups.values()) {
    const button = group.element.querySelector("button");
    button.addEventListener("click", () => {
      group.open = !group.open;
      if (draw()) diagram.show(button);
    });
  }
  for (const button of figure.querySelectorAll("[data-fold-all]")) {
    button.addEventListener("click", () => {
      groups.forEach((group) => (group.open = button.dataset.foldAll === "false"));
      drawAroundRoot();
    });
  }
  if (onlyPath) onlyPath.addEventListener("change", drawAroundRoot);
  if (root) root.within.forEach((group) => (group.open = true));
  drawAroundRoot();
})();
