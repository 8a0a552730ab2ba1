// The copy of the output that is kept with the results.
#pragma once

#include <ffdl/protocol/agent.h>

struct log_file {
    char *folder;
    int descriptor;
    int64_t lost_bytes; // since the last write that worked
    bool is_mid_line;
};

bool log_file_append(struct log_file *log, const char *data, size_t length, struct error *error);
bool log_file_append_line(struct log_file *log, const char *line, struct error *error);
bool log_file_close(struct log_file *log, struct error *error);
