#include "testing.h"

#include <ffdl/import.h>

#include <json-c/json.h>
#include <string.h>

#define KEYS "user_name: reader, password: hunter2"
#define STORE(fields) "data_stores: [{type: s3_datastore, training_data: {container: in}, " fields "}]"
#define CONNECTION(fields) STORE("connection: {" KEYS ", " fields "}")
#define COMMAND(text) "framework: {name: custom, version: trainer, command: " text "}"
#define REGEX(groups) "evaluation_metrics: {type: regex_extractor, groups: " groups "}"
#define WATSON(framework, compute) \
    "model_definition: {name: birds, framework: " framework \
    ", execution: {command: python3 a.py, compute_configuration: " compute "}}"

static const char ffdl[] = "name: birds\n"
                           "cpus: 2\n"
                           "memory: 4GB\n"
                           "data_stores:\n"
                           "  - id: main\n"
                           "    type: s3_datastore\n"
                           "    training_data: {container: bird_songs}\n"
                           "    training_results: {container: bird_models}\n"
                           "    connection: {auth_url: 'http://minio:9000', " KEYS "}\n"
                           "framework: {name: tensorflow, version: 2.10, command: python3 train.py}\n";

static const char watson[] =
    "model_definition:\n"
    "  name: birds\n"
    "  framework: {name: tensorflow, version: '1.5', runtimes: {name: python, version: '3.5'}}\n"
    "  execution: {command: python3 a.py, compute_configuration: {name: p100x2, nodes: 1}}\n"
    "training_data_reference:\n"
    "  connection: {endpoint_url: 'https://a.example', access_key_id: reader, secret_access_key: hunter2}\n"
    "  source: {bucket: songs}\n"
    "  type: s3\n"
    "training_results_reference:\n"
    "  connection: {endpoint_url: 'https://b.example', access_key_id: writer, secret_access_key: hunter2}\n"
    "  target: {bucket: models}\n";

static json_object *parse(const char *yaml) {
    struct error error;
    autojson *documents = yaml_parse_documents(yaml, strlen(yaml), &error);
    if (!documents)
        fail_msg("%s in %s", error.message, yaml);
    return json_clone(json_item(documents, 0));
}

// The top-level fields of `change` replace those of `base`. Gives the error's message, or else the notes.
static char *convert(struct imported *result, const char *base, const char *change,
                     struct import_options options) {
    autojson *manifest = parse(base);
    autojson *changes = parse(text_or(change, "{}"));
    json_object_object_foreach (changes, key, value)
        json_object_object_add(manifest, key, json_object_get(value));
    options.has_code = true;
    struct error error;
    struct buffer said = {0};
    if (!import_manifest(result, manifest, &options, &error))
        buffer_printf(&said, "refused: %s", error.message);
    FOR_EACH (line, result->notes)
        buffer_printf(&said, "%s\n", *line);
    assert_false(text_contains(buffer_text(&said), "hunter2"));
    assert_false(text_contains(json_render(result->job), "hunter2"));
    return buffer_take(&said);
}

struct example {
    const char *change;
    const char *path;     // within the job
    const char *expected; // as JSON
    const char *noted;    // NULL if nothing is to be noted
    struct import_options options;
};

static void assert_converted(const char *base, const struct example *examples, size_t count) {
    for (const struct example *example = examples; example < examples + count; example++) {
        autoimported result = {0};
        autofree char *said = convert(&result, base, example->change, example->options);
        if (!result.job)
            fail_msg("%s is %s", example->change, said);
        assert_string_equal(json_render(json_at(result.job, example->path)), example->expected);
        if (example->noted)
            assert_contains(said, example->noted);
        else
            assert_string_equal(said, "");
    }
}

static void a_manifest_becomes_a_job_and_a_secret(void **state) {
    autoimported result = {0};
    autofree char *said = convert(&result, ffdl, NULL, (struct import_options){0});
    autojson *job = parse(
        "apiVersion: ffdl.dev/v1\n"
        "kind: TrainingJob\n"
        "metadata: {name: birds}\n"
        "spec:\n"
        "  framework: {name: tensorflow, version: '2.10', launcher: None}\n"
        "  learners: 1\n"
        "  resources: {cpu: 2, memory: 4000Mi}\n"
        "  data:\n"
        "    - {name: training, mountPath: /mnt/data/bird_songs, readOnly: false,\n"
        "       s3: {bucket: bird_songs, endpoint: 'http://minio:9000', secretName: birds-imported-keys}}\n"
        "  results: {s3: {bucket: bird_models, endpoint: 'http://minio:9000', secretName: "
        "birds-imported-keys}}\n"
        "  script: |\n"
        "    set +e # as in FfDL, only the last command's exit code counts\n"
        "    ln -sn \"$LOG_DIR\" \"$JOB_STATE_DIR/logs\" 2>/dev/null\n"
        "    python3 train.py\n"
        "  env:\n"
        "    - {name: DOWNWARD_API_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}\n"
        "    - {name: DOWNWARD_API_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}\n");
    assert_string_equal(said, "");
    if (!json_object_equal(result.job, job))
        fail_msg("%s", json_render(result.job));
    assert_string_equal(
        json_render(result.secrets),
        "[{\"apiVersion\":\"v1\",\"kind\":\"Secret\",\"metadata\":{\"name\":\"birds-imported-keys\"},"
        "\"stringData\":{\"AWS_ACCESS_KEY_ID\":\"reader\",\"AWS_SECRET_ACCESS_KEY\":\"hunter2\"}}]");
}

static void a_pod_gets_the_resources_that_ffdl_gave_it(void **state) {
    static const struct example examples[] = {
        {"memory: 1Gb", "spec.resources.memory", "\"1000Mi\""},
        {"memory: 500 mb", "spec.resources.memory", "\"500Mi\""},
        {"memory: 1000MiB", "spec.resources.memory", "\"1049Mi\""},
        {"memory: 1GiB", "spec.resources.memory", "\"1074Mi\""},
        {"memory: 1.5GB", "spec.resources.memory", "\"1500Mi\"", "FfDL could not read it"},
        {"memory: 8Gi", "spec.resources.memory", "\"8Gi\"", "FfDL could not read it"},
        {"memory: 0GB", "spec.resources.memory", "\"12Gi\"", "memory: none is given"},
        {"memory: ", "spec.resources.memory", "\"512Mi\"", "memory: none is given"},
        {"cpus: 0.25", "spec.resources.cpu", "\"250m\""},
        {"cpus: '.5'", "spec.resources.cpu", "\"500m\""},
        {"cpus: 0", "spec.resources.cpu", "5", "FfDL's default of 5"},
        {"gpus: 2.0", "spec.resources.gpus", "2"},
        {"gpus: 0.5", "spec.resources.gpus", "null", "gpus: 0.5 is rounded down to 0"},
        {"{gpus: 1, gpu_type: nvidia-TeslaV100}", "spec.resources.gpuType", "null", "nvidia-TeslaV100"},
        {"learners: -1", "spec.learners", "1"},
        {"learners: 3", "spec.workspace", "{\"size\":\"20Gi\"}", "ReadWriteMany"},
        {"storage: 90GB", "spec.workspace", "{\"size\":\"100Gi\"}"},
        {"", "spec.workspace", "{\"claimName\":\"big\"}", .options.claim_name = "big"},
        {"", "spec.workspace", "{\"size\":\"20Gi\",\"storageClassName\":\"nfs\"}",
         .options.storage_class = "nfs"},
        {"learners: 2", "spec.workspace", "null", "share no files", .options.no_workspace = true},
        {"storage: 5GB", "spec.resources.ephemeralStorage", "\"5000Mi\"", .options.no_workspace = true},
    };
    assert_converted(ffdl, examples, COUNT_OF(examples));
}

static void free_text_becomes_a_name(void **state) {
    static const struct example examples[] = {
        {"name: ' _My  Model_v2.1! '", "metadata",
         "{\"name\":\"my-model-v2-1\",\"annotations\":{\"ffdl.dev/manifest-name\":\"_My  Model_v2.1!\"}}",
         "the job is named my-model-v2-1"},
        {"name: Vögel Łódź", "metadata.name", "\"vogel-lodz\"", "the job is named"},
        {"name: \"Vo\\u0308gel\"", "metadata.name", "\"vogel\"", "the job is named"},
        {"name: 2024", "metadata.name", "\"2024\""},
        {"name: 鳥", "metadata.name", "\"job-8754cc62\"", "the job is named"},
        {"name: aaaaaaaaaabbbbbbbbbbccccccccccddddddddddeeeeeeeeeeffffffffffgg hh", "metadata.name",
         "\"aaaaaaaaaabbbbbbbbbbccccccccccddddddddddeeeeeeeeeeffffffffffgg\"", "the job is named"},
        {"name: ", "metadata", "{\"name\":\"mine\"}", .options.name = "mine"},
        {"version: 1.0", "metadata.annotations", "{\"ffdl.dev/manifest-version\":\"1.0\"}"},
        {"Description: Songs", "spec.description", "\"Songs\""},
        {"lerners: 4", "spec.learners", "1", "lerners: this field is not known"},
    };
    assert_converted(ffdl, examples, COUNT_OF(examples));
}

static void frameworks_keep_their_images(void **state) {
    static const struct example examples[] = {
        {"framework: {name: PyTorch, version: latest, command: x}", "spec.framework",
         "{\"name\":\"pytorch\",\"version\":\"latest\",\"launcher\":\"None\"}"},
        {"framework: {name: horovod, version: '0.13', command: x}", "spec.image",
         "\"docker.io/uber/horovod:0.13\""},
        {"framework: {name: custom, version: 'python:3.6', command: x}", "spec.image",
         "\"docker.io/library/python:3.6\""},
        {"framework: {name: custom, version: 'team/a:1.0', command: x}", "spec.image",
         "\"docker.io/team/a:1.0\""},
        {"framework: {name: custom, version: 'host:5000/a', command: x}", "spec.image", "\"host:5000/a\""},
        {"framework: {name: pytorchmpi, version: a, command: x}", "spec.framework", "{\"launcher\":\"MPI\"}"},
        {"framework: {name: custom, version: 'a/b:1', command: x, image_tag: c}", "spec.image",
         "\"docker.io/a/b:1\"", "framework.image_tag: this is left out"},
        {"framework: {name: mxnet, version: 1, command: x}", "spec.framework.name", "\"mxnet\"",
         "an entry mxnet"},
        {"learners: 2", "spec.completeOn", "\"Leader\"", "a minute after learner 1"},
        {"{learners: 2, " COMMAND("./launcher.py python3 a.py") "}", "spec.completeOn", "null",
         "ReadWriteMany"},
        {"{learners: 2, " COMMAND("python3 my_launcher.py") "}", "spec.completeOn", "\"Leader\"",
         "learner 1"},
        {COMMAND("ls $RESULT_BUCKET_DIR"), "spec.image", "\"docker.io/library/trainer\"",
         "RESULT_BUCKET_DIR is gone"},
        {COMMAND("\"cd a\\nmake\""), "spec.image", "\"docker.io/library/trainer\"", "its lines are joined"},
    };
    assert_converted(ffdl, examples, COUNT_OF(examples));
}

static void a_command_is_one_line(void **state) {
    static const char *const cases[][2] = {
        {COMMAND("\"a\\n  --b\\r\\n  --c\\n\""), "\na   --b   --c\n"},
        {COMMAND("\"a \\\\\\n--b\""), "\na --b\n"},
        {COMMAND("'echo \"$(id)\" %s'"), "\necho \"$(id)\" %s\n"},
        {"framework: {name: horovod, version: a, command: python x.py}", "true'\npython x.py\n"},
        {"{gpus: 2, framework: {name: horovod, version: a, command: python x.py}}", "\nmpirun python x.py\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoimported result = {0};
        autofree char *said = convert(&result, ffdl, cases[i][0], (struct import_options){0});
        assert_string_equal(said, "");
        assert_contains(json_text_at(result.job, "spec.script"), cases[i][1]);
    }
}

static void stores_become_sources(void **state) {
    static const struct example examples[] = {
        {STORE("training_results: {container: 's3://out/runs/'}, connection: {auth_url: s3.example/, region: "
               "eu, " KEYS "}"),
         "spec.results.s3",
         "{\"bucket\":\"out\",\"prefix\":\"runs\",\"endpoint\":\"https://s3.example\",\"region\":\"eu\","
         "\"secretName\":\"birds-imported-keys\"}"},
        {STORE("training_results: {container: out}, connection: {type: host_mount, path: /srv/}"),
         "spec.results", "{\"hostPath\":{\"path\":\"/srv/out\"}}", "refuses host folders"},
        {STORE("training_results: {container: out}, connection: {auth_url: x}"), "spec.results.s3.secretName",
         "\"mine\"", .options.secret_name = "mine"},
        {CONNECTION("auth_url: x, type: mount_cos"), "spec.results", "null", "copied, not mounted"},
        {STORE("training_results: {container: none}, connection: {auth_url: x, " KEYS "}"), "spec.results",
         "null", "no bucket for results"},
        {"data_stores: [&a {type: s3, training_data: {container: in}, connection: {auth_url: x, " KEYS
         "}}, *a]",
         "spec.results", "null", "data_stores[1].training_data.container: this is at $DATA_DIR_STORE2"},
    };
    assert_converted(ffdl, examples, COUNT_OF(examples));
}

static void collectors_become_readers(void **state) {
    static const struct example examples[] = {
        {"evaluation_metrics: {type: tensorboard, in: $JOB_STATE_DIR/logs/tb}", "spec.metrics", "null"},
        {"evaluation_metrics: {type: tensorboard, in: '${RESULT_DIR}/tb'}", "spec.metrics",
         "{\"tensorboard\":{\"paths\":[\"${RESULT_DIR}/tb\"]}}"},
        {"evaluation_metrics: {type: tensorboard, in: /tmp/tb}", "spec.metrics", "null",
         "in: this is left out"},
        {"evaluation_metrics: {type: emetrics_file}", "spec.metrics.file.paths",
         "[\"evaluation-metrics.txt\"]"},
        {"evaluation_metrics: {type: logger}", "spec.metrics", "null"},
        {"evaluation_metrics: {type: mine}", "spec.metrics", "null", "the collector mine is not run"},
        {REGEX("{test: {regex: '%{INT:i} %{INT:e} %{FLOAT:l} ', meta: {time: $i},"
               " etimes: {iteration: {type: INT, value: $i}, epoch: {type: INT, value: $e}},"
               " scalars: {Loss: {type: FLOAT, value: $l}, rate: {type: FLOAT, value: 0.10}}}}"),
         "spec.metrics.regex",
         "[{\"group\":\"test\",\"pattern\":\"^(?:%{INT:i} %{INT:e} %{FLOAT:l} )\",\"lines\":4,"
         "\"values\":{\"step\":\"$i\",\"Loss\":\"$l\",\"rate\":\"0.10\"},\"labels\":{\"epoch\":\"$e\"}}]"},
    };
    assert_converted(ffdl, examples, COUNT_OF(examples));
}

static void watson_manifests_are_read_too(void **state) {
    static const struct example examples[] = {
        {"", "spec.resources", "{\"cpu\":16,\"memory\":\"48000Mi\",\"gpus\":2}", "any GPU will do"},
        {"", "spec.framework.version", "\"1.5.0-gpu-py3\"", "the public image"},
        {"", "spec.results.s3",
         "{\"bucket\":\"models\",\"endpoint\":\"https://"
         "b.example\",\"secretName\":\"birds-imported-keys-2\"}",
         "GPU"},
        {WATSON("{name: tensorflow, version: 1.10, runtimes: [{version: 2.7}]}", "{name: K80}"),
         "spec.framework.version", "\"1.10.0-gpu\"", "are k80's"},
        {WATSON("{name: tensorflow, version: 2.4.1}", "{name: small}"), "spec.framework.version", "\"2.4.1\"",
         "\"small\" is not a known tier"},
        {WATSON("{name: caffe, version: 1.0}", "{name: v100}"), "spec.framework",
         "{\"name\":\"caffe\",\"launcher\":\"None\"}", "the chart's default version"},
        {WATSON("{name: pytorch}", "{name: k80, nodes: '4'}"), "spec.learners", "4", "ReadWriteMany"},
    };
    assert_converted(watson, examples, COUNT_OF(examples));
}

static void a_refusal_names_the_field(void **state) {
    static const char *const cases[][3] = {
        {"name: ", "name: this is required"},
        {"name: [a]", "name: give one value"},
        {"memory: 1024", "memory: 1024 is not a size"},
        {"memory: -1GB", "memory: -1GB is not a size"},
        {"memory: 1,5GB", "memory: 1,5GB is not a size"},
        {"storage: 9999999999999999999999GB", "storage: "},
        {"cpus: many", "cpus: many is not a number"},
        {"gpus: 1e30", "gpus: 1e30 is not a number from 0 to 1024"},
        {"learners: 1.5", "learners: 1.5 is not a whole number"},
        {"framework: tensorflow", "framework: give `key: value` lines"},
        {"framework: {name: caffe, version: cpu}", "framework.command: this is required"},
        {"framework: {name: caffe, version: 'a/b:1', command: x}",
         "framework.version: a/b:1 is not an image's tag"},
        {"framework: {name: custom, version: 'two words', command: x}",
         "framework.version: with the framework custom"},
        {CONNECTION("type: ftp"), "data_stores[0].connection.type: \"ftp\" is not a type of store"},
        {CONNECTION("auth_url: x, region: US East"),
         "data_stores[0].connection.region: US East is not a region"},
        {STORE("connection: {type: host_mount, path: a}"),
         "data_stores[0].connection.path: give a path that starts"},
        {"data_stores: []", "data_stores: give a list"},
        {CONNECTION("type: swift_datastore"), "data_stores[0].connection.type: Swift is not supported"},
        {CONNECTION("auth_url: 'https://me:hunter2@s3.example'"),
         "data_stores[0].connection.auth_url: give the"},
        {CONNECTION("auth_url: <the endpoint>"),
         "data_stores[0].connection.auth_url: this is still a <placeholder>"},
        {STORE("connection: {auth_url: x}"), "data_stores[0].connection.user_name: the store has no keys"},
        {STORE("connection: {auth_url: x, user_name: a, password:hunter2}"),
         "data_stores[0].connection.password: this is required"},
        {STORE("connection: {type: host_mount, path: /a/../b}"),
         "data_stores[0].connection.path: give a path"},
        {REGEX("{a: {scalars: {}}}"), "evaluation_metrics.groups.a.regex: give a regular expression"},
        {REGEX("[]"), "evaluation_metrics.groups: give 1 to 16"},
        {"kind: TrainingJob", "this is a Kubernetes object already"},
        {"{framework: , data_stores: }", "this is no FfDL manifest"},
        {"training_data_reference: {type: db2}", "training_data_reference.type: db2 is not supported",
         watson},
        {"training_data_reference: ", "training_data_reference.source.bucket: this is required", watson},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoimported result = {0};
        autofree char *said =
            convert(&result, text_or(cases[i][2], ffdl), cases[i][0], (struct import_options){0});
        autofree char *expected = text_format("refused: %s", cases[i][1]);
        assert_contains(said, expected);
        assert_null(result.job);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_becomes_a_job_and_a_secret),
        cmocka_unit_test(a_pod_gets_the_resources_that_ffdl_gave_it),
        cmocka_unit_test(free_text_becomes_a_name),
        cmocka_unit_test(frameworks_keep_their_images),
        cmocka_unit_test(a_command_is_one_line),
        cmocka_unit_test(stores_become_sources),
        cmocka_unit_test(collectors_become_readers),
        cmocka_unit_test(watson_manifests_are_read_too),
        cmocka_unit_test(a_refusal_names_the_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
