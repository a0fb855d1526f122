"""Which request goes next: the frontier in Redis, with lanes, shares, scaling and pace."""
