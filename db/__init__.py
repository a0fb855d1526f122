"""The ledger in PostgreSQL. All of Bee's SQL is here, one function for each transition."""
