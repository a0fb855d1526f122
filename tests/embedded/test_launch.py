from pathlib import Path

from bee.embedded.launch import environment_for
from bee.settings import load_settings


def test_workers_read_back_the_settings_of_the_starter(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("overrides.py").touch()
    settings = load_settings(
        tier_weights="5,3,0",
        allow_networks="10.0.0.0/8, fd00::/8",
        profiles={"tablet": {"User-Agent": 'A "quoted" tablet'}},
        retention_days=1.5,
        celery_config="overrides.py",
        auth="user:secret",
    )
    for name, value in environment_for(settings).items():
        monkeypatch.setenv(name, value)

    differences = {
        "auth": None,
        "worker_group": "embedded",
        "celery_config": Path.cwd() / "overrides.py",
    }
    assert load_settings().model_dump() == settings.model_dump() | differences


def test_variables_that_name_other_servers_stay_behind(monkeypatch):
    settings = load_settings()
    foreign = {"PGPORT", "CELERY_BROKER_URL", "BEE_CONFIG"}
    for name in foreign:
        monkeypatch.setenv(name, "theirs")
    assert not foreign & set(environment_for(settings))
