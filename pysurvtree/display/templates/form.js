"use strict";
// Sends the values in the form down the tree. All text goes into the page as text, never as markup.
const tree = JSON.parse(document.getElementById("tree").textContent);
const functions = {
  I: (x) => x, "(": (x) => x, log: Math.log, log2: Math.log2, log10: Math.log10, log1p: Math.log1p,
  exp: Math.exp, sqrt: Math.sqrt, abs: Math.abs, "*": (x, y) => x * y, "/": (x, y) => x / y, "^": Math.pow,
  "+": (x, y = 0) => x + y, "-": (x, y) => (y === undefined ? -x : x - y),
};

function compute(steps, x) {
  if (!Array.isArray(steps)) return steps === "x" ? x : steps;
  return functions[steps[0]](...steps.slice(1).map((part) => compute(part, x)));
}

function outcome() {
  let number = 0;
  while ("field" in tree.nodes[number]) {
    const node = tree.nodes[number];
    const name = tree.fields[node.field].name;
    const entered = document.getElementById(`field-${node.field}`).value.trim();
    let left;
    if (document.getElementById(`unknown-${node.field}`)?.checked) {
      left = node.missing_left;
    } else if (entered === "") {
      return { title: `Enter ${name}.`, lines: [] };
    } else if (node.choices_left) {
      left = node.choices_left[Number(entered)];
    } else {
      // A comma may be a decimal mark or part thousands, so it is not guessed at.
      if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(entered)) {
        return { title: `Enter ${name} as a number such as 1200 or 1.5, without a comma or a unit.`, lines: [] };
      }
      const value = compute(node.steps, Number(entered));
      if (!Number.isFinite(value)) return { title: `That value of ${name} is not possible.`, lines: [] };
      if (value < node.range[0] || value > node.range[1]) {
        return { title: `That value of ${name} is outside those of the study. Check its unit.`, lines: [] };
      }
      left = node.up_to === null || value <= node.up_to;
    }
    number = left ? number + 1 : node.right;
  }
  return tree.nodes[number];
}

function show() {
  tree.fields.forEach((_, index) => {
    document.getElementById(`field-${index}`).disabled = Boolean(document.getElementById(`unknown-${index}`)?.checked);
  });
  const { title, lines } = outcome();
  const parts = [title, ...lines].map((text, index) => {
    const part = document.createElement(index ? "div" : "strong");
    part.textContent = text;
    return part;
  });
  document.getElementById("outcome").replaceChildren(...parts);
}

document.getElementById("patient").addEventListener("input", show);
window.addEventListener("pageshow", show);
