// Shows the page's cells as slides, following Jupyter's slide types. A step is one key press: it
// starts a slide, or adds a fragment to it.
const cells = [...document.querySelectorAll("main .cell")];
const steps = [];
for (const cell of cells) {
  const last = steps.at(-1);
  if (!last || ["slide", "subslide"].includes(cell.dataset.slide)) {
    steps.push({ slide: (last?.slide ?? 0) + 1, cells: [cell] });
  } else if (cell.dataset.slide === "fragment") {
    steps.push({ slide: last.slide, cells: [cell] });
  } else {
    last.cells.push(cell);
  }
}

let current = 0;

function show(index) {
  current = Math.max(0, Math.min(steps.length - 1, index));
  const { slide, cells: added } = steps[current];
  steps.forEach((step, at) => {
    const hidden = step.slide !== slide || at > current;
    step.cells.forEach((cell) => cell.classList.toggle("later", hidden));
  });
  if (steps[current - 1]?.slide !== slide) scrollTo(0, 0);
  else added[0].scrollIntoView({ block: "nearest" });
  document.getElementById("count").textContent = `${slide} / ${steps.at(-1).slide}`;
  history.replaceState(null, "", `#${current + 1}`);
}

const floor = () => document.querySelector("nav").getBoundingClientRect().top;

// Most of a screen, or less if that would pass a picture that has not yet been seen whole.
function stride() {
  const cut = steps[current].cells
    .flatMap((cell) => [...cell.querySelectorAll("img")])
    .map((picture) => picture.getBoundingClientRect())
    .find((box) => box.bottom > floor() && box.top > 16);
  return Math.min(floor() * 0.8, cut ? cut.top - 8 : Infinity);
}

// "Next" first scrolls to whatever is below the screen, so that a clicker misses nothing.
function next() {
  const below = steps[current].cells.map((cell) => cell.getBoundingClientRect().bottom);
  const before = scrollY;
  if (Math.max(...below) > floor()) scrollBy(0, stride());
  if (scrollY === before && current < steps.length - 1) show(current + 1);
}

// The address ends in a step's number, or in the anchor of a heading.
function followAddress() {
  const anchor = decodeURIComponent(location.hash.slice(1));
  const cell = document.getElementById(anchor)?.closest(".cell");
  show(cell ? steps.findIndex((step) => step.cells.includes(cell)) : (parseInt(anchor) || 1) - 1);
}

function fit() {
  const zoom = Math.max(1, Math.min(innerWidth / 1060, innerHeight / 660));
  document.body.style.setProperty("--zoom", zoom);
}

const back = () => show(current - 1);
const keys = {
  " ": next,
  ArrowRight: next,
  PageDown: next,
  ArrowLeft: back,
  PageUp: back,
  Home: () => show(0),
  End: () => show(steps.length - 1),
  n: () => document.body.classList.toggle("with-notes"),
};

addEventListener("keydown", (event) => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", followAddress);
addEventListener("resize", fit);
document.getElementById("next").onclick = next;
document.getElementById("back").onclick = back;
fit();
followAddress();
