"""All of Bee's SQL, one function for each transition."""
