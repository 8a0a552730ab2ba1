// What a command is put together from.
#pragma once

#include <ffdl/agent/command.h>

// ---- environment.c

#define WORD_LIMIT (128 * KIB) // the kernel's, for one argument or variable

bool environment_build(struct texts *environment, const char *run_dir, struct error *error);
// As Kubernetes does: $(NAME) becomes its value if it has one, and with `unescapes`, $$ becomes $.
char *references_replace(const char *text, const struct texts *environment, bool unescapes);

// ---- script.c

char *script_clean(const char *text);                            // no BOM, no CRLF, no blank lines before #!
void script_interpreter(struct texts *words, const char *clean); // from the #! line, if there is one

// ---- python_hooks.c

#define PYTHON_PATH "PYTHONPATH="

// Takes the hooks' folder and the container's own PYTHONPATH. Either may be NULL.
void python_add_paths(struct texts *environment, const char *hooks, const char *own);
