"""`make demo`: warm a sample site behind a real cache."""
