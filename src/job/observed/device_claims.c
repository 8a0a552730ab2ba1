#include <ffdl/job/observed.h>

#include <stdlib.h>

void device_claim_read(struct device_claim *claim, json_object *object) {
    json_object *of_template = json_at(object, "spec.spec");
    record_read(&object_meta_type, &claim->meta, json_member(object, "metadata"));
    claim->job_uid =
        text_copy(json_text_at(json_member(json_at(object, "metadata.labels"), LABEL_JOB_UID), ""));
    claim->requests = text_copy(
        json_render(json_at(of_template ? of_template : json_member(object, "spec"), "devices.requests")));
}

void device_claim_clear(struct device_claim *claim) {
    record_clear(&object_meta_type, &claim->meta);
    free(STEAL(claim->job_uid));
    free(STEAL(claim->requests));
}

const struct device_claim *find_device_claim(const struct device_claims *claims, const char *name) {
    const struct device_claim **found = LIST_FIND(claim, *claims, text_equal((*claim)->meta.name, name));
    return found ? *found : NULL;
}
