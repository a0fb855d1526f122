import pytest

from bee import InvalidInput
from bee.settings import load_settings

pytestmark = pytest.mark.unit


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_arguments_win_over_variables_and_variables_over_the_file(tmp_path, monkeypatch):
    (tmp_path / "bee.toml").write_text("max_consumers = 1\nmax_retries = 1\nhttp_limit = 1")
    monkeypatch.setenv("BEE_MAX_CONSUMERS", "2")
    monkeypatch.setenv("BEE_MAX_RETRIES", "2")
    settings = load_settings(max_consumers=3)
    assert (settings.max_consumers, settings.max_retries, settings.http_limit) == (3, 2, 1)


def test_a_variable_may_be_in_any_case_or_empty_and_profiles_are_json(monkeypatch):
    monkeypatch.setenv("bee_max_retries", "1")
    monkeypatch.setenv("BEE_HTTP_LIMIT", "")
    monkeypatch.setenv("BEE_PROFILES", '{"eu": {"Cookie": "a=b"}}')
    settings = load_settings()
    assert (settings.max_retries, settings.http_limit) == (1, 50)
    assert settings.profiles == {"eu": {"Cookie": "a=b"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_may_be_saved_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "bee.toml").write_text("max_retries = 1\r\nauth = 'é:€'", encoding=encoding)
    assert (load_settings().max_retries, load_settings().auth) == (1, "é:€")


@pytest.mark.parametrize(
    "text", ["6,3,1", "6/3/1", "low=1,high=6,medium=3", '{"high": 6, "medium": 3, "low": 1}']
)
def test_weights_may_be_listed_or_named(monkeypatch, text):
    monkeypatch.setenv("BEE_TIER_WEIGHTS", text)
    assert load_settings().tier_weights == {"high": 6, "medium": 3, "low": 1}


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("BEE_TIER_WEIGHTS", "70,-20,10", "BEE_TIER_WEIGHTS: should be greater than or equal to 0"),
        ("BEE_TIER_WEIGHTS", "0,0,0", "cannot all be zero"),
        ("BEE_TIER_WEIGHTS", "70,20", "three weights"),
        ("BEE_DATABASE_URL", "postgres://db/bee", "BEE_REDIS_URL is missing"),
        ("BEE_REDIS_URL", "http://cache", "must start with redis://"),
        ("BEE_REDIS_URL", "redis://cache?dbb=1", "option dbb: no such name; use db"),
        ("BEE_REDIS_URL", "redis://cache/one", "option db: should be a valid integer"),
        ("BEE_REDIS_URL", "redis://:a/b@cache/0", "each part escaped"),
        ("BEE_REDIS_URL", "redis://cache?ssl_cert_reqs=none", "must start with rediss://"),
        ("BEE_REDIS_URL", "rediss://cache?ssl_cert_reqs=no", "should be 'none', 'optional' or"),
        ("BEE_PROFILES", "eu", "BEE_PROFILES is not valid JSON"),
        ("BEE_EMBEDDED", "never", "forbids the embedded stack"),
        ("BEE_ALLOW_NETWORKS", "office", "BEE_ALLOW_NETWORKS"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInput, match=message):
        load_settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_consumer = 3", "key max_consumer: no such name; use max_consumers"),
        ("max_retries = 'many'", "key max_retries: should be a valid integer"),
        ("[profiles.eu]\nCookie = 3", "key profiles.eu.Cookie"),
        ("max_retries = ", "not valid TOML"),
    ],
)
def test_an_error_in_the_file_names_its_key(tmp_path, text, message):
    (tmp_path / "bee.toml").write_text(text)
    with pytest.raises(InvalidInput, match=message):
        load_settings()
