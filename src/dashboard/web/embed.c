#include <ffdl/dashboard/web.h>

#define EMBED(name, file) \
    extern const char name##_start[], name##_end[]; \
    __asm__(".pushsection .rodata\n" #name "_start:\n.incbin \"" PAGE_FOLDER "/" file "\"\n" #name \
            "_end:\n.popsection")

EMBED(markup, "index.html");
EMBED(script, "main.js");
EMBED(styles, "main.css");
EMBED(icon, "icon.svg");

const struct page_file page_files[] = {
    {"/", "text/html; charset=utf-8", markup_start, markup_end},
    {"/main.js", "text/javascript; charset=utf-8", script_start, script_end},
    {"/main.css", "text/css; charset=utf-8", styles_start, styles_end},
    {"/icon.svg", "image/svg+xml", icon_start, icon_end},
    {0},
};
