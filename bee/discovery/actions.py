"""What a URL that nobody named says of itself: that it acts, or that it is one visitor's."""

import re
from urllib.parse import unquote

from bee.urls import target_of

# Whole segments and whole names only: /blog/how-to-logout and /icons/logout.svg are ordinary.
_acting_path = re.compile(
    r"""
      /(?:customer-)?(?:log|sign)[-_]?(?:out|off)(?:\.(?:php|aspx?|jsp|do))?/?$
    | /(?:cart|basket|wishlist|compare|product_compare)(?:/index)?              # Shopify, Magento
      /(?:add|change|update|remove|delete|clear)(?:/|$)
    | /add[-_]?to[-_]?(?:cart|basket|wishlist)(?:/\d+)?/?$ | /cart/\d+:\d+
    | /(?:uenc|form_key)/
    | /wp-(?:admin|json)(?:/|$) | /(?:wp-(?:login|cron|comments-post)|xmlrpc)\.php$  # WordPress
    | /flag/(?:un)?flag/ | /comment/reply/                                      # Drupal
    | /Special:(?:UserLog(?:in|out)|CreateAccount|Random\w*)(?:/|$)             # MediaWiki
    | ^/cdn-cgi/(?!image/|imagedelivery/|media/)                                # Cloudflare
    """,
    re.IGNORECASE | re.VERBOSE,
).search
_acting_pair = re.compile(
    r"""
      (?: (?:add|remove)[-_](?:to|from)[-_](?:cart|wishlist|compare) | (?:remove|undo)_item
        | wc-ajax | _wpnonce | replytocom                                       # WordPress
        | (?:my)?logout | form_key | _?csrf(?:[-_]?token)? | sesskey | veaction
      )(?:=.*)?
    | (?:action|act|do|op|task|mode)=
      (?: (?:user\.)?(?:log|sign)[-_]?(?:out|off) | add(?:[-_]?(?:to[-_]?cart|product))? | buy_now
        | remove(?:_product)? | delete | edit | submit | purge | (?:un)?watch | rollback
        | (?:un)?subscribe | vote | yith-woocompare-add-product )
    """,
    re.IGNORECASE | re.VERBOSE,
).fullmatch
_CART_VERBS = {"add", "delete", "update"}
_PATHS_IN_QUERIES = ("route", "title", "q")
"""Where OpenCart, MediaWiki and Drupal put the path, when URLs are not rewritten."""

_SESSION_IN_PATH = re.compile(
    r";(?:jsessionid|phpsessid)=[^/;]*|/\((?:[A-Z]\([\w-]{20,}\))+\)(?=/)", re.IGNORECASE
)
_session_pair = re.compile(
    r"""
      (?:phpsessid|jsessionid|aspsessionid\w*|oscsid|zenid|xtcsid|modsid|force_sid|cftoken)=.*
    # These also name stories, talks and searches, so the value must look random.
    | (?:sid|sess(?:ion)?(?:[-_]?id)?)=(?=.*\d)(?=.*[a-z])[a-z0-9]{16,}
    """,
    re.IGNORECASE | re.VERBOSE,
).fullmatch


def is_action(url: str) -> bool:
    """Whether a request for it would do something, such as fill a cart, or get no page."""
    path, _, query = target_of(url).partition("?")
    if _acting_path(unquote(path)):
        return True
    pairs = [unquote(pair) for pair in query.split("&") if pair]
    values = dict(pair.partition("=")[::2] for pair in pairs)
    routes = (values.get(name, "") for name in _PATHS_IN_QUERIES)
    return (
        any(map(_acting_pair, pairs))
        or any(_acting_path(f"/{route}") for route in routes if "/" in route or ":" in route)
        # PrestaShop translates its cart's path, but not these.
        or bool(values.keys() & _CART_VERBS and values.keys() & {"id_product", "token"})
    )


def without_session(url: str) -> str:
    """The URL as a visitor who keeps cookies has it. All its other bytes stay."""
    path, mark, query = url.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not _session_pair(pair)]
    if "cftoken=" in query.lower():  # ColdFusion's id comes in two halves.
        kept = [pair for pair in kept if not pair.lower().startswith("cfid=")]
    return _SESSION_IN_PATH.sub("", path) + (mark + "&".join(kept) if kept else "")
