"""What a shared Bee needs: organisations, rate limits, schedules and webhooks."""
