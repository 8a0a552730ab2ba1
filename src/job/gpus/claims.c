// Counts the GPUs in the DRA claims of a job's pod templates.
#include <ffdl/job/gpus.h>

#include <fnmatch.h>

#define MOST_DEVICES 1024 // of one request; Kubernetes allocates far fewer

struct range {
    int64_t least, most;
    bool is_unbounded;
};

static struct range count_alternative(const struct config *config, json_object *request) {
    const char *device_class = text_or(json_text_at(request, "deviceClassName"), "");
    int64_t count = GREATER(1, LESSER(json_integer_at(request, "count"), MOST_DEVICES));
    JSON_FOR_EACH (pattern, config->gpu.device_classes)
        if (fnmatch(json_text_at(pattern, ""), device_class, 0) == 0)
            return (struct range){count, count, text_equal(json_text_at(request, "allocationMode"), "All")};
    return (struct range){0};
}

static struct range count_request(const struct config *config, json_object *request) {
    struct range range = count_alternative(config, json_member(request, "exactly"));
    JSON_FOR_EACH (alternative, json_member(request, "firstAvailable")) {
        struct range next = count_alternative(config, alternative);
        range = (struct range){alternative_index == 0 ? next.least : LESSER(range.least, next.least),
                               GREATER(range.most, next.most), range.is_unbounded || next.is_unbounded};
    }
    return range;
}

// A container takes a whole claim, or one of its requests.
static bool is_used(json_object *of_container, const char *claim, const char *request) {
    JSON_FOR_EACH (use, of_container)
        if (text_equal(json_text_at(use, "name"), claim) &&
            text_equal(text_or(json_text_at(use, "request"), request), request))
            return true;
    return false;
}

static void count_group(struct claim_count *count, const struct view *view, const struct group *group,
                        struct texts *shared_so_far) {
    struct claimed_gpus *gpus = LIST_APPEND(count->roles);
    *gpus = (struct claimed_gpus){text_copy(group->role)};
    autojson *of_pod = json_parse_text(group->pod_claims);
    autojson *of_learner = json_parse_text(group->learner_claims);
    JSON_FOR_EACH (entry, of_pod) {
        const char *template_name = json_text_at(entry, "resourceClaimTemplateName");
        const char *name = text_or(template_name, json_text_at(entry, "resourceClaimName"));
        const struct device_claim *claim = find_device_claim(
            template_name ? &view->observed->claim_templates : &view->observed->shared_claims, name);
        bool is_new = claim && !template_name && !texts_contain(shared_so_far, name);
        if (is_new)
            texts_append(shared_so_far, name);
        autojson *requests = claim ? json_parse_text(claim->requests) : NULL;
        JSON_FOR_EACH (request, requests) {
            struct range range = count_request(view->config, request);
            gpus->own += template_name ? range.most : 0;
            gpus->shared += is_new ? range.most : 0;
            count->is_unbounded |= range.is_unbounded;
            if (!is_used(of_learner, json_text_at(entry, "name"), json_text_at(request, "name")))
                continue;
            gpus->visible += range.least;
            gpus->may_vary |= range.is_unbounded || range.least < range.most;
        }
    }
}

void count_claims(struct claim_count *count, const struct view *view) {
    autotexts shared = {0};
    count->template_digest = text_copy(view->job->template_digest);
    FOR_EACH (group, view->job->groups)
        if (group->pod_claims)
            count_group(count, view, group, &shared);
}
