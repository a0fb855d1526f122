"""The stated limits. Each is well above what a real site needs."""

DEFAULT_LANES = 3
DEFAULT_COOLDOWN = 0.2
MAX_LANES = 100

_MIB = 2**20

# Common servers and CDNs refuse a request line longer than this.
MAX_URL_LENGTH = 8192

# Bodies are streamed, so this bounds time and traffic rather than memory.
MAX_BODY_BYTES = 256 * _MIB

# How much of a page or stylesheet is searched for links. The rest is still fetched.
MAX_PARSED_BYTES = 16 * _MIB

# Unpacked. The standard allows 50 MiB, and real sitemaps exceed it.
MAX_SITEMAP_BYTES = 512 * _MIB

# Indexes within indexes. The standard allows one level.
MAX_SITEMAP_DEPTH = 5

# For one job: twice what the standard lets one index list.
MAX_SITEMAPS = 100_000

# The rest is ignored. RFC 9309 asks for at least 500 KiB.
MAX_ROBOTS_BYTES = 1 * _MIB

# Hops from one URL. RFC 9309 asks for at least 5.
MAX_REDIRECTS = 10

# Distinct links taken from one page or stylesheet.
MAX_LINKS_PER_PAGE = 100_000
MAX_VARIANTS = 1000
"""Profiles times nodes. Stored tasks are numbered by it, so it never changes."""
