"""The embedded stack: a private PostgreSQL, Redis and workers under BEE_HOME."""
