"""Parameters and cookies that only count visitors, and never change what a page says.

The patterns are also written into nginx and Varnish configuration, so they keep to what PCRE and
Python share, and hold no quote, brace or space.
"""

import re

# By who adds them: Google; other advertisers; social networks; mailers; analytics; affiliates.
_PARAMETERS = r"""
    utm_\w+ gclid gclsrc dclid gbraid wbraid gad_\w+ gad gcl_\w+ gdffi gdfms gdftrk srsltid _ga _gl
    ga_campaign ga_content ga_medium ga_place ga_source ga_term gPromoCode gQT
    msclkid yclid ymclid ysclid _openstat ef_id s_kwcid mkwid pcrid tblci obOrigUrl dicbo
    hsa_\w+ wickedid wickedsource tw_adid tw_campaign tw_source cq_\w+ adgroupid
    fbclid fbadid fb_action_ids fb_action_types fb_ref fb_source mibextid igshid igsh twclid
    ttclid epik li_fat_id rdt_cid ScCid sccid qclid
    mc_\w+ _hsenc _hsmi __hsfp __hssc __hstc hsCtaTracking mkt_tok _kx _ke dm_i dm_t vero_id
    vero_conv ml_subscriber ml_subscriber_hash ck_subscriber_id oly_anon_id oly_enc_id elqTrackId
    elqTrack elqCampaignId elqaid elqat _bhlid _bta_c _bta_tid bsft_\w+ omnisendContactID vgo_ee
    trk_contact trk_module trk_msg trk_sid sms_click sms_source sms_uph ss_email_id sfmc_id
    sfmc_activityid mindbox-click-id
    mtm_\w+ pk_\w+ matomo_\w+ piwik_\w+ at_campaign at_medium s_cid adobe_mc adobe_mc_ref xtor
    wt_mc wt_zmc _branch_match_id _branch_referrer guccounter guce_referrer guce_referrer_sig
    irclickid irgwc cjevent cjdata sscid awc ranMID ranEAID ranSiteID zanpid rb_clickid rtid
"""
# The last line is of consent banners, whose scripts alone read them.
_COOKIES = r"""
    _ga _ga_\w+ _gid _gat\w* _gac_[\w-]+ _gcl_\w+ __utm[a-z] __gads __gpi __eoi _dc_gtm_[\w-]+
    _fbp _fbc _uetsid _uetvid _clck _clsk _hj\w+ _pk_[\w.]+ __hstc __hssc __hssrc hubspotutk
    _ttp _tt_enable_cookie _pin_unauth _scid _rdt_uuid _ym_\w+ ajs_anonymous_id _mkto_trk __kla_id
    sbjs_\w+ __cf_bm _cfuvid
    OptanonConsent OptanonAlertBoxClosed
"""
PARAMETERS = "|".join(_PARAMETERS.split())
COOKIES = "|".join(_COOKIES.split())
_is_parameter = re.compile(PARAMETERS).fullmatch


def is_tracking(pair: str) -> bool:
    """Of a parameter's name, or of `name=value`."""
    return bool(_is_parameter(pair.partition("=")[0]))


def is_for_many(pair: str) -> bool:
    """Whether a tracking parameter names a campaign, and not one click or one person."""
    return pair.startswith(("utm_", "mtm_", "pk_campaign", "pk_source", "pk_medium", "mc_cid"))
