"""The leader's round: record, feed, allocate and recover."""
