#include <ffdl/base/core/system.h>

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

// RFC 3339 has four digits for the year, and the API server refuses a whole object for one wrong time.
static int64_t writable_time(int64_t time) {
    const int64_t end_of_9999 = INT64_C(253402300799999);
    return GREATER(0, LESSER(time, end_of_9999));
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
}

int64_t time_now(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t time_monotonic(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t time_in_nanoseconds(struct timespec time) {
    return LESSER(GREATER(time.tv_sec, INT32_MIN), (int64_t)UINT32_MAX) * 1000000000 + time.tv_nsec;
}

struct timestamp time_format(int64_t time) {
    struct timestamp stamp = {0};
    time_t seconds = writable_time(time) / 1000;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return stamp;
}

struct timestamp time_format_micro(int64_t time) {
    struct timestamp stamp = time_format(time);
    size_t zone_at = strcspn(stamp.text, "Z");
    snprintf(stamp.text + zone_at, sizeof stamp.text - zone_at, ".%03d000Z",
             (int)(writable_time(time) % 1000));
    return stamp;
}

int64_t time_parse(const char *text) {
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest)
        return 0;
    int milliseconds = 0;
    if (*rest == '.' && isdigit((unsigned char)rest[1]))
        for (int worth = 100; isdigit((unsigned char)*++rest); worth /= 10)
            milliseconds += (*rest - '0') * worth;
    struct tm zone = {0};
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return 0;
    int day = parts.tm_mday;
    time_t seconds = timegm(&parts); // which moves 30 February into March
    return parts.tm_mday == day ? SECONDS(seconds - zone.tm_gmtoff) + milliseconds : 0;
}
