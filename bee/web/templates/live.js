// Keeps the page's main part current. Without it, everything still works by reloading.
async function refresh() {
  const live = document.getElementById("live");
  if (!live.dataset.source) return;
  if (!document.hidden) {
    try {
      const answer = await fetch(new URL(live.dataset.source, location.origin));
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const fresh = page.getElementById("live");
      document.getElementById("offline").hidden = Boolean(fresh);
      // Never from under a click or the keyboard.
      if (fresh && !live.matches(":active, :has(:focus-visible)")) live.replaceWith(fresh);
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
