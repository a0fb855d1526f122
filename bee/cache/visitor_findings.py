"""What samples have found, as findings: who misses, and the change that would fix it."""

from collections.abc import Iterator, Mapping, Sequence

from bee.cache.visitors import BROWSERS, LABELS, Sharing, Visitor
from bee.findings import Finding, FindingKind

_KINDS = {
    (Visitor.RETURNING, Sharing.MISS): FindingKind.RETURNING_MISS,
    (Visitor.RETURNING, Sharing.OWN_COPY): FindingKind.RETURNING_APART,
    (Visitor.CAMPAIGN, Sharing.MISS): FindingKind.CAMPAIGNS_MISS,
    (Visitor.OTHER_LANGUAGE, Sharing.MISS): FindingKind.LANGUAGES_APART,
    (Visitor.OTHER_LANGUAGE, Sharing.OWN_COPY): FindingKind.LANGUAGES_APART,
}


def findings_of(samples: Sequence[tuple[str, Mapping[Visitor, Sharing]]]) -> Iterator[Finding]:
    """Each sample is a URL, with what the cache did for each visitor there."""

    def example(visitor: Visitor, sharing: Sharing) -> str | None:
        return next((url for url, found in samples if found.get(visitor) == sharing), None)

    for sharing, kind in (
        (Sharing.MISS, FindingKind.BROWSERS_MISS),
        (Sharing.OWN_COPY, FindingKind.BROWSERS_APART),
    ):
        if urls := {LABELS[one]: url for one in BROWSERS if (url := example(one, sharing))}:
            *most, last = urls
            names = f"{', '.join(most)} and {last}" if most else last
            yield Finding(kind, urls[last], names)
    for (visitor, sharing), kind in _KINDS.items():
        if url := example(visitor, sharing):
            yield Finding(kind, url)
