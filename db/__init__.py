"""The connection to PostgreSQL, the tables and the migrations. Each subject has its own SQL."""
