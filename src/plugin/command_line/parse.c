// Reads words as kubectl does. getopt_long would take abbreviations, and must know the command beforehand.
#include <ffdl/plugin/command_line.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const struct flag global_flags[] = {
    {"namespace", 'n', FLAG_TEXT, "NAME", "The namespace, in place of the context's"},
    {"context", 0, FLAG_TEXT, "NAME", "The kubeconfig context"},
    {"kubeconfig", 0, FLAG_PATH, "FILE", "The kubeconfig, in place of $KUBECONFIG or ~/.kube/config"},
    {"as", 0, FLAG_TEXT, "USER", "A user to impersonate"},
    {"help", 'h', FLAG_SWITCH, NULL, "Show this help"},
    {0},
};

const struct flag *command_flag(const struct command *command, size_t index) {
    size_t own_lists = command ? COUNT_OF(command->flags) : 0;
    for (size_t list = 0; list <= own_lists; list++)
        for (const struct flag *flag = list < own_lists ? command->flags[list] : global_flags;
             flag && flag->name; flag++)
            if (index-- == 0)
                return flag;
    return NULL;
}

// Sets `value` to what is joined to the flag, as in --name=value, -nvalue and -n=value.
static const struct flag *find_flag(const struct command *command, const char *word, const char **value) {
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    *value = word[length] ? word + length + (word[length] == '=') : NULL;
    const struct flag *flag;
    for (size_t i = 0; (flag = command_flag(command, i)); i++)
        if (is_long ? strlen(flag->name) == length - 2 && text_starts_with(word + 2, flag->name)
                    : flag->letter == word[1])
            break;
    return flag;
}

static bool is_choice(const char *choices, const char *value) {
    autofree char *all = text_format("|%s|", choices);
    autofree char *one = text_format("|%s|", value);
    return !strchr(value, '|') && text_contains(all, one);
}

static bool check_value(const struct flag *flag, const char *value, struct error *error) {
    int64_t number;
    if (flag->kind == FLAG_SWITCH && !is_choice("true|false", value))
        return error_set(error, "--%s takes no value, and was given \"%s\"", flag->name, value);
    if (flag->kind == FLAG_NUMBER &&
        !(text_to_integer(value, &number) && number >= flag->least && number <= flag->most))
        return error_set(error, "--%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                         flag->name, flag->least, flag->most, value);
    bool is_left_out = flag->kind == FLAG_OPTIONAL_CHOICE && !*value;
    if (flag->kind >= FLAG_CHOICE && !is_left_out && !is_choice(flag->value, value))
        return error_set(error, "--%s must be one of %s, not \"%s\"", flag->name, flag->value, value);
    return true;
}

static const struct command *find_command(const struct command *const *commands, const char *name) {
    while (*commands && !text_equal((*commands)->name, name))
        commands++;
    return *commands;
}

bool command_line_parse(struct invocation *invocation, const struct command *const *commands, int count,
                        char **words, struct error *error) {
    for (int at = 0; at < count; at++) {
        const char *word = words[at], *value = NULL;
        if (text_equal(word, "--")) {
            bool is_trailing = invocation->command && invocation->command->takes_trailing;
            while (++at < count)
                texts_append(is_trailing ? &invocation->trailing : &invocation->operands, words[at]);
        } else if (word[0] == '-' && word[1]) {
            const struct flag *flag = find_flag(invocation->command, word, &value);
            if (!flag)
                return error_set(error, "unknown flag %.*s", (int)strcspn(word, "="), word);
            if (!value && (flag->kind == FLAG_SWITCH || flag->kind == FLAG_OPTIONAL_CHOICE))
                value = flag->kind == FLAG_SWITCH ? "true" : "";
            if (!value && at + 1 == count) {
                invocation->unfinished = flag;
                return error_set(error, "--%s needs a value: %s", flag->name, flag->value);
            }
            value = value ? value : words[++at];
            if (!check_value(flag, value, error))
                return false;
            *LIST_APPEND(invocation->settings) = (struct setting){flag, value};
        } else if (invocation->command) {
            texts_append(&invocation->operands, word);
        } else if (text_equal(word, "help")) {
            *LIST_APPEND(invocation->settings) = (struct setting){find_flag(NULL, "-h", &value), "true"};
        } else if (!(invocation->command = find_command(commands, word))) {
            return error_set(error, "unknown command \"%s\"", word);
        }
    }
    return true;
}

bool command_line_check(const struct invocation *invocation, struct error *error) {
    enum operands operands = invocation->command->operands;
    size_t most = operands == OPERANDS_NONE                               ? 0
                  : operands == OPERANDS_FILE || operands == OPERANDS_JOB ? 1
                                                                          : SIZE_MAX;
    if (operands >= OPERANDS_JOB && invocation->operands.count == 0)
        return error_set(error, "name a TrainingJob; `kubectl get trainingjobs` lists them");
    return invocation->operands.count <= most ||
           error_set(error, "unexpected argument \"%s\"%s", invocation->operands.items[most],
                     invocation->command->takes_trailing ? "; put -- before the command" : "");
}

void invocation_clear(struct invocation *invocation) {
    free(invocation->settings.items);
    texts_free(&invocation->operands);
    texts_free(&invocation->trailing);
}

const char *flag_text(const struct invocation *invocation, const char *name) {
    const char *value = NULL;
    FOR_EACH (setting, invocation->settings)
        if (text_equal(setting->flag->name, name))
            value = setting->flag->kind == FLAG_SWITCH && text_equal(setting->value, "false")
                        ? NULL
                        : setting->value;
    return value;
}

bool flag_is_set(const struct invocation *invocation, const char *name) {
    return flag_text(invocation, name) != NULL;
}

int64_t flag_number(const struct invocation *invocation, const char *name, int64_t fallback) {
    int64_t number;
    const char *text = flag_text(invocation, name);
    return text && text_to_integer(text, &number) ? number : fallback;
}

bool flags_exclude(const struct invocation *invocation, const char *one, const char *other,
                   struct error *error) {
    return !flag_is_set(invocation, one) || !flag_is_set(invocation, other) ||
           error_set(error, "give --%s or --%s, not both", one, other);
}
