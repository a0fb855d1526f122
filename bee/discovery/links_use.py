"""How an element fetches what it names."""

from selectolax.lexbor import LexborNode

from bee.http.messages import Use

_BY_TAG = {tag: tag for tag in ("script", "video", "audio", "track", "embed", "object")}
_BY_REL = {"stylesheet": "style", "manifest": "manifest", "modulepreload": "script"}
_PRELOADED = {"script", "style", "font", "fetch", "video", "audio", "track"}


def use_of(node: LexborNode, attribute: str) -> Use:
    if node.tag == "source" and (parent := node.parent):
        if parent.tag in ("video", "audio"):
            node = parent
        elif parent.tag == "picture":
            node = parent.css_first("img") or node
    words = {name: (value or "").strip().lower() for name, value in node.attributes.items()}
    rels = words.get("rel", "").split()
    destination = _BY_TAG.get(node.tag or "", "image")
    if attribute == "poster":
        return Use("image")
    if node.tag == "link":
        wanted = words["as"] if words.get("as") in _PRELOADED else "image"
        destination = next((_BY_REL[rel] for rel in rels if rel in _BY_REL), wanted)
    if destination in ("embed", "object"):
        return Use(destination, "navigate")
    if node.tag == "track" and node.parent and "crossorigin" in node.parent.attributes:
        return Use(destination, "cors")
    if node.tag in ("track", "use"):
        return Use(destination, "same-origin")
    is_module = words.get("type") == "module" or "modulepreload" in rels
    is_cors = "crossorigin" in words or is_module or destination in ("font", "manifest")
    return Use(destination, "cors" if is_cors else "no-cors")
