from bee.findings import Finding, FindingKind, sentences


def test_every_kind_can_be_put_into_words_and_site_text_stays_text():
    for kind in FindingKind:
        sentence = Finding(kind, "{count}", "{0}", 1234).sentence
        assert ("{0}" in sentence) == ("{cause}" in kind.problem + kind.remedy)


def test_what_is_broken_goes_first_and_then_the_cause_of_most_cold_pages():
    few, many = Finding(FindingKind.PRIVATE, count=2), Finding(FindingKind.SETS_COOKIE, count=90)
    detail, broken = Finding(FindingKind.DEFAULT_PACE), Finding(FindingKind.ORIGIN_BROKEN)
    again = Finding(FindingKind.PRIVATE, "/other", count=1)
    expected = [finding.sentence for finding in (broken, many, few, detail)]
    assert sentences([detail, few, again, many, broken]) == expected
