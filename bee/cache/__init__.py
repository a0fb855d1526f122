"""What a cache's answers mean: headers, verdicts, visitors' profiles, and replacing a copy."""
