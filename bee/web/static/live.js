// Keeps each [data-live] part current, from the URL that it names. All else works without it.
const EVERY = 2000;
// On a touch screen, what was tapped last counts as hovered for good.
const IN_USE = `${matchMedia("(hover: none)").matches ? ":active" : ":hover"}, :has(:focus-visible)`;
const page = document.documentElement;

// A list keeps its rows and their order while someone is pointing at it or working in it.
function holdRows(part, fresh) {
  let isHeld = false;
  for (const list of part.querySelectorAll("[data-rows]")) {
    const twin = fresh.querySelector(`#${list.id}`);
    if (!twin || !(list.matches(IN_USE) || isSelected(list))) continue;
    const rows = new Map([...twin.children].map((row) => [row.id, row]));
    twin.replaceChildren(...[...list.children].map((row) => rows.get(row.id) ?? row.cloneNode(true)));
    isHeld = true;
  }
  return isHeld;
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

function morph(part, fresh) {
  // The last update may be held back in part, so it must not be the last yet.
  if (holdRows(part, fresh) || isSelected(part)) fresh.dataset.live = part.dataset.live;
  const pointedAt = [...document.querySelectorAll("[data-rows] > :hover")].pop();
  const before = pointedAt?.getBoundingClientRect().top;
  Idiomorph.morph(part, fresh, {
    callbacks: {
      beforeNodeMorphed: (old) => !(old.nodeType === Node.TEXT_NODE && isSelected(old)),
      beforeAttributeUpdated: (name) => name !== "style" && name !== "open",
    },
  });
  if (pointedAt?.isConnected) keepInPlace(pointedAt, before);
}

// What is above it may have grown or shrunk. Where scrolling cannot make up for that, padding does.
function keepInPlace(row, top) {
  const moved = () => Math.round(row.getBoundingClientRect().top - top);
  scrollBy(0, moved());
  if (!moved()) return;
  const side = moved() > 0 ? "paddingBottom" : "paddingTop";
  const room = moved() > 0 ? moved() + Math.max(innerHeight - page.offsetHeight, 0) : -moved();
  page.style[side] = `${(parseFloat(page.style[side]) || 0) + room}px`;
  scrollBy(0, moved());
}

async function refresh(url) {
  const parts = () => [...document.querySelectorAll("[data-live]")].filter((one) => one.dataset.live === url);
  const started = performance.now();
  if (!document.hidden) {
    let isCurrent = false;
    try {
      const answer = await fetch(new URL(url, location.origin));
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      isCurrent = answer.ok;
      for (const part of isCurrent ? parts() : []) morph(part, fresh.getElementById(part.id));
    } catch {
      isCurrent = false;
    }
    document.getElementById("offline").hidden = isCurrent;
  }
  // What is slow to work out is asked for less often.
  if (parts().length) setTimeout(refresh, Math.max(EVERY, 10 * (performance.now() - started)), url);
}

const waits = new Map();
for (const part of document.querySelectorAll("[data-live]")) {
  if (part.dataset.live) waits.set(part.dataset.live, "lazy" in part.dataset ? 0 : EVERY);
}
for (const [url, wait] of waits) setTimeout(refresh, wait, url);

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
