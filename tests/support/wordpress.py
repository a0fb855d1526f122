"""Debian's WordPress on MariaDB and PHP-FPM, with its own outbound calls switched off."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.caches import Cache, program
from tests.support.waiting import eventually

_CONFIG = """<?php
define('DB_NAME', 'blog'); define('DB_USER', 'root'); define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{home}/db.sock'); $table_prefix = 'wp_';
define('WP_HOME', 'http://' . $_SERVER['HTTP_HOST']); define('WP_SITEURL', WP_HOME);
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('WP_HTTP_BLOCK_EXTERNAL', true); define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
"""
_PLUGIN = """<?php
add_filter('pre_http_request', fn($_, $args, $url) =>
    defined('BEE_URL') && str_starts_with($url, BEE_URL) ? false : new WP_Error('off'), 10, 3);
add_filter('pre_wp_mail', '__return_false');
add_action('wp_footer', fn() => print('<p>build-{release} '));
"""
_INSTALL = """
define('WP_INSTALLING', true); $_SERVER['HTTP_HOST'] = '127.0.0.1';
require 'wp-load.php'; require 'wp-admin/includes/upgrade.php';
wp_install('Blog', 'admin', 'admin@blog.test', true, '', 'password');
$wp_rewrite->set_permalink_structure('/%postname%/');
update_option('show_avatars', 0); update_option('default_pingback_flag', 0);
foreach (range(1, getenv('POSTS')) as $n) wp_insert_post([
    'post_title' => "Post $n", 'post_content' => "Text $n", 'post_status' => 'publish',
    'post_author' => 1, // WordPress lists posts of the same second in any order.
    'post_date' => date('Y-m-d H:i:s', gmmktime(12, 0, $n, $n % 4 + 1, $n % 28 + 1, 2024)),
    'post_category' => [wp_create_category('Topic ' . $n % 3)], 'tags_input' => ['tag' . $n % 5]]);
update_option('widget_archives', [2 => ['title' => 'Archives'], '_multiwidget' => 1]);
update_option('widget_recent-posts', [2 => ['number' => 5], '_multiwidget' => 1]);
update_option('sidebars_widgets', ['sidebar-1' => ['archives-2', 'recent-posts-2'],
                                   'array_version' => 3]);
delete_option('rewrite_rules');
"""
_BEES_PLUGIN = Path(__file__).parents[2] / "integrations/wordpress/bee-refresh.php"
_EDITOR = """<?php
require 'wp-load.php';
$post = json_decode(file_get_contents('php://input'), true);
$old = get_page_by_path($post['slug'], OBJECT, 'post');
if ($old) $post['ID'] = $old->ID;
echo $old ? wp_update_post($post) : wp_insert_post($post);
"""
_NGINX = """
daemon off; master_process off; pid {home}/nginx.pid; error_log stderr; user {user};
events {{}}
http {{
    include /etc/nginx/mime.types;
    access_log off;
    client_body_temp_path {home}/body; proxy_temp_path {home}/proxy; scgi_temp_path {home}/scgi;
    fastcgi_temp_path {home}/fastcgi; uwsgi_temp_path {home}/uwsgi;
    fastcgi_cache_path {home}/cache keys_zone=WORDPRESS:16m inactive=60m;
    {http}
    server {{
        listen {domain};
        root {root};
        index index.php;
        {server}
        location / {{ try_files $uri $uri/ /index.php?$args; }}
        location ~ \\.php$ {{
            include /etc/nginx/fastcgi.conf;
            fastcgi_param HTTP_HOST $http_host;
            fastcgi_pass unix:{socket};
            {location}
        }}
    }}
}}
"""
# The recipe that most guides to WordPress on nginx give.
RECIPE = {
    "http": 'fastcgi_cache_key "$scheme$request_method$host$request_uri";',
    "server": """
        set $skip_cache 0;
        if ($request_method = POST) { set $skip_cache 1; }
        if ($query_string != "") { set $skip_cache 1; }
        if ($request_uri ~* "/wp-admin/|/xmlrpc.php|wp-.*.php|/feed/|index.php|sitemap") {
            set $skip_cache 1;
        }
        if ($http_cookie ~* "comment_author|wp-postpass|wordpress_logged_in") { set $skip_cache 1; }
    """,
    "location": """
        fastcgi_cache WORDPRESS;
        fastcgi_cache_valid 200 60m;
        fastcgi_cache_bypass $skip_cache;
        fastcgi_no_cache $skip_cache;
    """,
}


class WordPress:
    def __init__(self, posts=60):
        self._posts = posts

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.home = home = Path(tempfile.mkdtemp(prefix="bee-wordpress-"))
            self._cleanup.callback(shutil.rmtree, home, ignore_errors=True)
            self.root, self.socket = home / "site", home / "php.sock"
            shutil.copytree("/usr/share/wordpress", self.root, ignore_dangling_symlinks=True)
            (self.root / "wp-config.php").write_text(_CONFIG.format(home=home))
            (self.root / "wp-content/mu-plugins").mkdir()
            self.deploy(1)
            self._start_database()
            subprocess.run(
                ["php", "-r", _INSTALL],
                cwd=self.root,
                check=True,
                env=os.environ | {"POSTS": str(self._posts)},
            )
            pool = f"[global]\nerror_log = {home}/php.log\n[www]\nlisten = {self.socket}\n"
            pool += "pm = static\npm.max_children = 4\nphp_value[opcache.revalidate_freq] = 0\n"
            (home / "php.conf").write_text(pool)
            fpm = next(Path("/usr/sbin").glob("php-fpm*"))
            self._start([fpm, "-F", "-R", "-y", home / "php.conf"], self.socket)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def deploy(self, release):
        (self.root / "wp-content/mu-plugins/release.php").write_text(
            _PLUGIN.format(release=release)
        )

    def tell_bee(self, url, key):
        """Install the plugin that Bee ships, and a page through which a test edits."""
        shutil.copy(_BEES_PLUGIN, self.root / "wp-content/mu-plugins")
        lines = f"<?php define('BEE_URL', '{url}'); define('BEE_KEY', '{key}');"
        (self.root / "wp-content/mu-plugins/0.php").write_text(lines)
        (self.root / "edit.php").write_text(_EDITOR)

    def _start_database(self):
        home = self.home
        shared = ["--no-defaults", f"--datadir={home}/db", f"--user={getpass.getuser()}"]
        subprocess.run([program("mariadb-install-db"), *shared], capture_output=True, check=True)
        (home / "init.sql").write_text("CREATE DATABASE blog;\n")
        options = ["--skip-networking", "--skip-grant-tables", f"--init-file={home}/init.sql"]
        self._start(
            [program("mariadbd"), *shared, *options, f"--socket={home}/db.sock"], home / "db.sock"
        )

    def _start(self, command, listens_at):
        process = self._cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self._cleanup.callback(process.terminate)
        with socket.socket(socket.AF_UNIX) as probe:
            eventually(lambda: probe.connect_ex(str(listens_at)) == 0, 60)


class PhpNginx(Cache):
    """nginx before PHP-FPM. With no lines of configuration, it caches nothing."""

    def __init__(self, wordpress, http="", server="", location=""):
        super().__init__("", False, "http")
        self._parts = {"http": http, "server": server, "location": location}
        self._parts |= {"root": wordpress.root, "socket": wordpress.socket}

    def _configure(self):
        own = {"home": self._home, "domain": self.domain, "user": getpass.getuser()}
        (config := self._home / "nginx.conf").write_text(_NGINX.format(**self._parts, **own))
        return [program("nginx"), "-e", "stderr", "-p", str(self._home), "-c", str(config)]
