// Addresses, names and paths that users, stores and browsers give. The input is up to four lines. Nothing
// here connects to anything or opens a file.
#include "dashboard/guard.h"
#include "plugin/results/reader.h"
#include "plugin/submit/submission.h"
#include "require.h"
#include <ffdl/job/spec/sources.h>
#include <ffdl/store/s3/auth.h>

#include <ffdl/store/s3.h>
#include <ffdl/store/web.h>

#include <json-c/json.h>
#include <regex.h>
#include <string.h>

#define PASSWORD "hunter2"

static bool matches(const regex_t *pattern, const char *text) {
    return regexec(pattern, text, 0, NULL, 0) == 0;
}

// A request goes to the host that it was signed for, and a key can add no query to it.
static void check_bucket(const char *bucket, const char *endpoint, const char *region, const char *key) {
    autofree char *prefix = folder_prefix(key);
    autofree char *again = folder_prefix(prefix);
    REQUIRE(text_equal(prefix, again) && *prefix != '/');

    CLEANUP(s3_address_free) struct s3_address address = {0};
    struct error error;
    if (!s3_address_parse(&address, &(struct s3_options){bucket, endpoint, region}, &error))
        return;
    autofree char *host = s3_address_host(&address);
    autofree char *path = s3_address_path(&address, key);
    REQUIRE(*host && !strpbrk(host, "/?#@ \t\r\n") && *path == '/' && !strpbrk(path, "?# \t\r\n"));
    REQUIRE(s3_region_is_valid(address.region));
    autofree char *origin = text_format("%s://%s", address.scheme, host);
    autofree char *url = text_format("%s%s", origin, path);
    REQUIRE(url_same_origin(url, origin));
}

static void check_url(const char *url) {
    autofree char *shown = url_without_secrets(url);
    autofree char *password = url_part(shown, CURLUPART_PASSWORD, 0);
    autofree char *query = url_part(shown, CURLUPART_QUERY, 0);
    REQUIRE(!password && !query);
    autofree char *name = web_file_name(url);
    REQUIRE(*name && !strchr(name, '/') && path_is_clean(name));

    autofree char *service = NULL;
    autofree char *namespace = NULL;
    endpoint_is_in_cluster(url, &service, &namespace);
    REQUIRE(!service == !namespace && !strpbrk(text_or(service, ""), "./") &&
            !strpbrk(text_or(namespace, ""), "./"));
}

// Whatever stands before the "@", the host is what follows, and messages leave the rest out.
static void check_user(const char *user) {
    if (strpbrk(user, "/?#"))
        return;
    autofree char *url = text_format("http://%s:" PASSWORD "@other.test/a?key=" PASSWORD, user);
    REQUIRE(!s3_agent_is_trusted(url));
    autofree char *shown = url_without_secrets(url);
    autojson *source = JSON_OBJECT({"http", JSON_OBJECT({"url", json_text(url)})});
    autofree char *location = source_location(source);
    REQUIRE(!text_contains(shown, PASSWORD) && text_equal(location, "http://other.test/a"));
}

static void check_source(const char *address) {
    static const struct command command = {"submit", .flags = {job_flags}};
    struct error error;
    autojson *source = source_from_address(address, &(struct invocation){&command}, &error);
    autofree char *location = source ? source_location(source) : NULL;
    REQUIRE(!source || (json_object_object_length(source) == 1 && text_contains(location, "://")));
}

static void check_dashboard(const char *host, const char *origin) {
    static regex_t loopback, name;
    static bool is_compiled;
    if (!is_compiled)
        REQUIRE(regcomp(&loopback, "^(127\\.0\\.0\\.1|localhost|\\[::1])(:[0-9]+)?$",
                        REG_EXTENDED | REG_ICASE) == 0 &&
                regcomp(&name, "^[a-z0-9][a-z0-9.-]*$", REG_EXTENDED) == 0);
    is_compiled = true;
    REQUIRE(host_is_loopback(host) == matches(&loopback, host));
    REQUIRE(name_is_valid(host) == (matches(&name, host) && strlen(host) <= 253));
    REQUIRE(!host_is_loopback(host) || !origin_is_host(origin, host) ||
            (text_starts_with(origin, "http://") && matches(&loopback, origin + strlen("http://"))));
}

struct walk {
    int depth, least_depth;
    bool has_name, climbs, climbs_after_name;
};

static struct walk walk_along(const char *path, int depth) {
    struct walk walk = {depth, depth};
    autofree char *names = text_copy(path);
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        bool is_up = text_equal(name, ".."), is_name = !is_up && *name && !text_equal(name, ".");
        walk.depth += is_name - is_up;
        walk.least_depth = LESSER(walk.least_depth, walk.depth);
        walk.climbs |= is_up;
        walk.climbs_after_name |= is_up && walk.has_name;
        walk.has_name |= is_name;
    }
    return walk;
}

static void check_paths(const char *path, const char *target) {
    autofree char *joined = path_join(path, target);
    autofree char *again = path_join(joined, "");
    REQUIRE(text_equal(joined, again));
    struct walk to_link = walk_along(path, 0);
    REQUIRE(to_link.has_name + to_link.climbs == 0 || path_is_within(joined, path));
    REQUIRE(!path_is_clean(path) || (!to_link.climbs && to_link.has_name && *path != '/'));

    struct error error;
    if (to_link.climbs) {
        REQUIRE(tree_open_folder(-1, path, false, &error) < 0 && error.code == STORE_INVALID);
    } else if (to_link.has_name) {
        struct walk beyond = walk_along(target, to_link.depth - 1);
        REQUIRE(link_stays_inside(path, target) ==
                (*target != '/' && beyond.least_depth >= 0 && !beyond.climbs_after_name));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    autofree char *text = text_copy_bytes(data, size);
    char *rest = text;
    const char *lines[4];
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        lines[i] = text_or(i + 1 < COUNT_OF(lines) ? strsep(&rest, "\n") : rest, "");
    check_bucket(lines[0], lines[1], lines[2], lines[3]);
    check_url(lines[1]);
    check_user(lines[0]);
    check_source(lines[0]);
    check_dashboard(lines[0], lines[1]);
    check_paths(lines[0], lines[1]);
    return 0;
}
