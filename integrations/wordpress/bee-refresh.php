<?php
/**
 * Plugin Name: Bee refresh
 * Description: Tells Bee which pages were edited. Needs BEE_URL and BEE_KEY in wp-config.php.
 */

namespace Bee;

defined('ABSPATH') || exit;

const RETRIES = 8;

/** Collects this request's URLs, so that a bulk edit makes one call. */
function edited($url = null): array
{
    static $urls = [];
    if (is_string($url)) {
        $urls[$url] = true;
    }
    return array_keys($urls);
}

function note_post($post): void
{
    if (is_post_publicly_viewable($post)) {
        edited(get_permalink($post));
    }
}

function note_comment($comment): void
{
    $comment = get_comment($comment);
    if ($comment) {
        note_post($comment->comment_post_ID);
    }
}

function note_term($term, $taxonomy): void
{
    if (is_taxonomy_viewable($taxonomy)) {
        edited(get_term_link((int) $term, $taxonomy));
    }
}

/** A call that Bee could not take is tried again by WP-Cron, each time twice as much later. */
function send(array $urls, int $tries = 0): void
{
    if (!defined('BEE_URL') || !defined('BEE_KEY')) {
        return;
    }
    $answer = wp_remote_post(rtrim(BEE_URL, '/') . '/v1/refresh', [
        'timeout' => 5,
        'headers' => ['Authorization' => 'Bearer ' . BEE_KEY, 'Content-Type' => 'application/json'],
        'body' => wp_json_encode(['page' => $urls]),
    ]);
    $status = (int) wp_remote_retrieve_response_code($answer);
    if ($status === 202) {
        return;
    }
    $cause = is_wp_error($answer) ? $answer->get_error_message() : wp_remote_retrieve_body($answer);
    error_log('Bee refresh failed: ' . substr($cause, 0, 300));
    if (($status === 0 || $status === 429 || $status >= 500) && $tries < RETRIES) {
        wp_schedule_single_event(time() + 30 * 2 ** $tries, 'bee_refresh', [$urls, $tries + 1]);
    }
}

/** The editor gets its answer first. Where PHP cannot do that, WP-Cron makes the call. */
function send_all(): void
{
    if (!edited()) {
        return;
    }
    $can_wait = PHP_SAPI === 'cli';
    foreach (['fastcgi_finish_request', 'litespeed_finish_request'] as $finish) {
        $can_wait = $can_wait || (function_exists($finish) && $finish() !== false);
    }
    foreach (array_chunk(edited(), 500) as $urls) {
        $can_wait ? send($urls) : wp_schedule_single_event(time(), 'bee_refresh', [$urls, 0]);
    }
    if (!$can_wait) {
        spawn_cron();
    }
}

// A page is noted before a change too, for the address that it had.
add_action('pre_post_update', 'Bee\note_post');
add_action('wp_trash_post', 'Bee\note_post');
add_action('before_delete_post', 'Bee\note_post');
add_action('wp_after_insert_post', 'Bee\note_post');
add_action('wp_update_comment_count', 'Bee\note_post');
add_action('edit_comment', 'Bee\note_comment');
add_action('edit_terms', 'Bee\note_term', 10, 2);
add_action('pre_delete_term', 'Bee\note_term', 10, 2);
add_action('edited_term', fn($term, $_, $taxonomy) => note_term($term, $taxonomy), 10, 3);
add_action('bee_refresh', 'Bee\send', 10, 2);
add_action('shutdown', 'Bee\send_all', PHP_INT_MAX);
