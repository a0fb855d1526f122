"""Jobs: their options, their states, their tasks and their results."""
