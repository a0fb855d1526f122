"""What a page in Chromium is held to."""

from axe_playwright_python.sync_playwright import Axe


def fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    boxes = "[document.documentElement, ...document.querySelectorAll('section')]"
    fits = page.evaluate(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")
    page.set_viewport_size({"width": 1280, "height": 720})
    return fits


def violations(page):
    """What axe-core finds, in light and in dark."""
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        for one in Axe().run(page).response["violations"]:
            found.append((scheme, one["id"], [node["html"] for node in one["nodes"][:3]]))
    return found
