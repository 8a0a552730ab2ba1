#include "yaml_job.h"

#include <string.h>

json_object *yaml_job(struct job *job, const char *text) {
    struct error error;
    autojson *documents = yaml_parse_documents(text, strlen(text), &error);
    if (!documents)
        fail_msg("%s", error.message);
    job_from_object(job, json_item(documents, 0));
    return json_clone(json_item(documents, 0));
}
