// The files of the page, as web/embed.c puts them into the program.
#pragma once

struct page_file {
    const char *path;
    const char *content_type;
    const char *start;
    const char *end;
};

extern const struct page_file page_files[]; // ends with an empty one
