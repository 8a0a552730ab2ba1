#include "parts.h"

#include <string.h>

#define BOM "\xEF\xBB\xBF"

char *script_clean(const char *text) {
    if (text_starts_with(text, BOM))
        text += strlen(BOM);
    const char *first_word = text + strspn(text, " \t\r\n");
    if (text_starts_with(first_word, "#!"))
        text = first_word;
    char *clean = allocate(strlen(text) + 1);
    bool lines_end_with_cr = !strchr(text, '\n');
    for (char *end = clean; *text; text++) {
        if (*text == '\r' && lines_end_with_cr)
            *end++ = '\n';
        else if (*text != '\r' || (text[1] != '\n' && text[1] != '\0'))
            *end++ = *text;
    }
    return clean;
}

// As the kernel reads it: a path, and the rest of the line as one argument.
void script_interpreter(struct texts *words, const char *clean) {
    if (!text_starts_with(clean, "#!"))
        return;
    autofree char *line = text_trim(text_copy_bytes(clean + 2, strcspn(clean + 2, "\n")));
    char *argument = line;
    const char *path = strsep(&argument, " \t");
    if (*path)
        texts_append(words, path);
    if (argument)
        texts_append(words, text_trim(argument));
}
