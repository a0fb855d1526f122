"""Named sites: bee.toml, `bee apply`, schedules, alerts and webhooks."""
