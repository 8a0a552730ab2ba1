#include <ffdl/agent/entrypoint.h>
#include <ffdl/protocol/entrypoint.h>

#include <string.h>

#define RECORD_LIMIT (2 * MIB)

extern const char recorder_start[], recorder_end[];
__asm__(".pushsection .rodata\n"
        "recorder_start: .incbin \"" RECORDER_FILE "\"\n"
        "recorder_end:\n"
        ".popsection");

bool entrypoint_install_recorder(const char *run_dir, struct error *error) {
    autofree char *path = text_format("%s/" ENTRYPOINT_RECORDER_NAME, run_dir);
    return file_replace(path, recorder_start, (uintptr_t)recorder_end - (uintptr_t)recorder_start, 0755,
                        error);
}

static bool is_prompt(const char *word) {
    // The last starts bash when it has no arguments.
    static char *prompts[] = {"sh", "bash", "python", "python3", "nvidia_entrypoint.sh"};
    return texts_contain(&(struct texts){prompts, COUNT_OF(prompts)}, basename(word));
}

// Base images have such a CMD, some behind an init or a script that sets things up. With no input it ends at
// once, and the job would be Completed with nothing done.
static bool ends_in_prompt(const struct texts *words) {
    if (words->count == 0 || !is_prompt(words->items[words->count - 1]))
        return false;
    const char *before = words->count > 1 ? words->items[words->count - 2] : "--";
    return text_equal(before, "--") || text_equal(before, "-c") || is_prompt(before) ||
           text_ends_with(before, ".sh");
}

bool entrypoint_read(struct texts *words, const char *run_dir, bool has_args, struct error *error) {
    autofree char *path = text_format("%s/" ENTRYPOINT_RECORD_NAME, run_dir);
    autobuffer record = {0};
    if (!file_read(&record, path, RECORD_LIMIT, error) || record.length == 0)
        return error_set(error, "cannot learn the image's ENTRYPOINT, which seems to be linked statically; "
                                "repeat it in spec.command");
    for (const char *word = record.data; word < record.data + record.length; word += strlen(word) + 1)
        if (!text_equal(word, ENTRYPOINT_ARGS_MARK))
            texts_append(words, word);
    if (!has_args && ends_in_prompt(words))
        return error_set(error,
                         "the image's own command is just \"%s\", which would train nothing; set "
                         "spec.command or spec.script",
                         words->items[words->count - 1]);
    return true;
}
