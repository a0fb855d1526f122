"""Keeping a site warm: lifetimes, renewals, spot checks and rescans."""
