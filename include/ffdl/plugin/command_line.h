// Commands and their flags, described once for parsing, help and completion.
#pragma once

#include <ffdl/base.h>

#include <stdio.h>

enum flag_kind {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_PATH,
    FLAG_NUMBER,          // from `least` to `most`
    FLAG_CHOICE,          // one of `choices`
    FLAG_OPTIONAL_CHOICE, // only as --flag=choice; alone, it means the first
};

// A list of them ends with one that has no name.
struct flag {
    const char *name;
    char letter;
    enum flag_kind kind;
    const char *value; // its name in help; for a choice, the choices joined by "|"
    const char *help;
    int64_t least, most;
};

struct invocation;

enum operands {
    OPERANDS_NONE,
    OPERANDS_ANY,
    OPERANDS_FILE,
    OPERANDS_JOB,
    OPERANDS_JOBS,
    OPERANDS_JOB_AND_MORE
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; // what follows the name
    const char *description;
    const char *examples;
    enum operands operands;
    bool takes_trailing; // words after "--"
    const struct flag *flags[5];
    bool (*run)(struct invocation *invocation, struct error *error);
};

struct setting {
    const struct flag *flag;
    const char *value;
};

struct invocation {
    const struct command *command; // NULL if none was named
    LIST_OF(struct setting) settings;
    struct texts operands;
    struct texts trailing;
    const struct flag *unfinished; // the last word, if it is a flag that lacks its value
    int exit_code;                 // of a command that ran well, and has bad news
};

extern const struct flag global_flags[];

// `commands` ends with NULL. The settings point into `words`.
bool command_line_parse(struct invocation *empty_invocation, const struct command *const *commands, int count,
                        char **words, struct error *error);
bool command_line_check(const struct invocation *invocation, struct error *error); // the number of operands
void invocation_clear(struct invocation *invocation);

// The flag at `index` among the command's and then the global ones, or NULL. The command may be NULL.
const struct flag *command_flag(const struct command *command, size_t index);

// The last one given wins.
const char *flag_text(const struct invocation *invocation, const char *name); // NULL if it is not given
bool flag_is_set(const struct invocation *invocation, const char *name);
int64_t flag_number(const struct invocation *invocation, const char *name, int64_t fallback);
bool flags_exclude(const struct invocation *invocation, const char *one, const char *other,
                   struct error *error);

void help_print(FILE *stream, const struct command *const *commands, const struct command *command_or_null);
