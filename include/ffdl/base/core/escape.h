// A terminal's escape sequences, as in ECMA-48. A byte that cannot be part of one ends it.
#pragma once

#include <ffdl/base/core/memory.h>

#define ESCAPE '\033'

// ESCAPE_STRING is a title or a hyperlink's address, up to a bell or the next escape.
enum escape { ESCAPE_NONE, ESCAPE_BEGUN, ESCAPE_CONTROL, ESCAPE_STRING };

bool escape_take(enum escape *within, char byte); // whether the byte belongs to a sequence
// Of the sequence that begins here, or 1 if none does. A string that never ends counts as text.
size_t escape_length(const char *data, size_t length);
