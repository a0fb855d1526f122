VERSION = "0.3.0"

SCHEMA_REVISION = "0011"
"""The newest migration. Revisions are numbered, so that a newer one is known as newer."""
