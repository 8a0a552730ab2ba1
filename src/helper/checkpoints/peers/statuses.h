// How an answer travels in HTTP.
#pragma once

#include <ffdl/helper/checkpoints/peers/http.h>

#define COPY_HEADER "Ffdl-Copy"
#define STATUS_OF_STRANGER 401

static const int status_of_answer[] = {[PEER_FAILED] = 400,
                                       [PEER_SENDS] = 200,
                                       [PEER_NOT_YET] = 503,
                                       [PEER_LACKS] = 410,
                                       [PEER_STARTED_OVER] = 409};
