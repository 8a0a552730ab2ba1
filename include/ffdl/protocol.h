// The sync call, which takes an order to a pod's helper and brings back a report. Pods outlive operators, so
// fields are only ever added.
#pragma once

#include <ffdl/protocol/report.h>

#define SYNC_VERSION 1
#define SYNC_PORT 7707
#define SHELL_PORT 7708 // between the helpers of an MPI job
#define SYNC_PATH "/v1/sync"
// From rank 0's helper, with its own key: the roster, the callee's rank and its directive.
#define CUT_PATH "/v1/cut"
// From any helper of the attempt, with its own key: a request for checkpoint files.
#define FILES_PATH "/v1/files"
#define CALLER_KEY_HEADER "Ffdl-Key"
#define SYNC_SIGNATURE_HEADER "Ffdl-Signature" // base64 of the Ed25519 signature of the body
#define SYNC_CALL_LIMIT (1 * MIB)
#define SYNC_HOLD_LIMIT SECONDS(60)
#define SYNC_PROGRESS_INTERVAL SECONDS(5) // between revisions for progress alone

struct sync_call {
    int64_t version;
    char *pod_uid;
    int64_t sequence; // above that of every call that this pod has accepted
    struct order order;
    char *seen;             // the revision of the caller's latest report
    int64_t hold;           // milliseconds for which the reply may wait while the revision is still `seen`
    int64_t progress_delay; // milliseconds to add to SYNC_PROGRESS_INTERVAL
};

extern const struct record_type sync_call_type;

// A call is a POST of sync_call_type's JSON. The reply is 200 with report_type's; or 401 for a bad
// signature, 421 for another pod's UID, 400 for an unknown version, or 409 with {"sequence": N}, the
// last one accepted. A newer call makes the helper answer the one that it holds.
