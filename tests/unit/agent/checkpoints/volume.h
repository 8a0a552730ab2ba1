// A job's results on a real file system, for the tests of snapshots. They are the working folder, and the
// tests run as an ordinary user, whom modes can stop.
#pragma once

#include "testing.h"

#include "agent/checkpoints/operations.h"

#define SNAPSHOT(number) SNAPSHOTS_FOLDER "/" #number "/"
#define OUTPUTS LINKED_PATHS_FOLDER "/outputs" // the second root, after "checkpoints"

int enter_volume(void **state);
int leave_volume(void **state);
#define ON_VOLUME(test) cmocka_unit_test_setup_teardown(test, enter_volume, leave_volume)
void shrink_volume(const char *tmpfs_options); // or skips the test
void clear_volume(void);

extern struct file_request volume_request;
extern struct error last_error;
int perform(enum file_operation operation, int64_t number, int64_t earlier); // gives the failure, or 0
void keep(int64_t number, int64_t earlier);                                  // links and copies

// In place, if the file exists. Each write has a later time than the last.
void put(const char *path, const char *text);
void put_sized(const char *path, int64_t size, bool is_sparse);
void put_a_bit_of_everything(void);
struct stat stat_of(const char *path);
bool is_there(const char *path);
bool is_same_inode(const char *a, const char *b);
void assert_holds(const char *path, const char *text);
char *describe_roots(const char *top); // each node's path, owner, mode, time and bytes; "." for the live ones
void assert_roots_are(const char *top, const char *description);
