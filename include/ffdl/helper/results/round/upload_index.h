// This pod's list of results, and which version of each file is stored. The ledger is a file, so that it
// outlives the process and takes little memory. It has one writer at a time.
#pragma once

#include <ffdl/export/result_list.h>

struct ledger;

// Makes the file if it is missing. A damaged one is cut off at the damage, which only costs uploads.
struct ledger *ledger_open(int folder, const char *name, struct error *error);
void ledger_close(struct ledger **ledger);
#define autoledger CLEANUP(ledger_close) struct ledger
int ledger_descriptor(const struct ledger *ledger);

bool ledger_find(struct ledger *ledger, const char *path, struct result_entry *entry);
bool ledger_put(struct ledger *ledger, const struct result_entry *entry, struct error *error);
// Visits all but the forgotten. Start *cursor at 0. ledger_put may be called meanwhile.
bool ledger_next(struct ledger *ledger, int64_t *cursor, struct result_entry *entry);

// Marks last until the ledger is closed.
void ledger_mark(struct ledger *ledger, const char *path);
bool ledger_is_marked(const struct ledger *ledger, const char *path);
