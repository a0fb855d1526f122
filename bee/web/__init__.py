"""The HTTP API, the dashboard, health and metrics."""
