// What the container's runtime has granted: limits, which the command inherits, and devices.
#include <ffdl/agent/container.h>

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// The hard limit can be a billion, and some programs close every descriptor below the soft one.
#define WANTED_DESCRIPTORS 65536
#define GPU_DEVICE "/dev/nvidiactl"

static void raise_limit(int resource, rlim_t wanted) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = LESSER(wanted, limit.rlim_max);
    setrlimit(resource, &limit);
}

void container_raise_limits(void) {
    raise_limit(RLIMIT_NOFILE, WANTED_DESCRIPTORS);
    raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
}

// The device cgroup refuses with EPERM. Unlike open, access never enters the driver, which may hang.
bool container_is_denied_gpus(void) {
    return access(GPU_DEVICE, R_OK | W_OK) != 0 && errno == EPERM;
}

bool container_overrides_modes(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE));
}
