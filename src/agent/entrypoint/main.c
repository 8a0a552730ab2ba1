// Writes down the command line of its container's first process, and exits.
//
// Kubernetes does not tell an image's ENTRYPOINT, and its registry may want keys that only the node has. So
// an init container starts the image as it is, with this program mounted over the dynamic loader and /bin/sh:
// the kernel then runs it in place of the ENTRYPOINT. As a loader it can use no libc, and no data that needs
// relocating.
#include <ffdl/protocol/entrypoint.h>

#define AT_FDCWD (-100)
#define WRITE_ANEW 01101 // O_WRONLY | O_CREAT | O_TRUNC

#if defined(__x86_64__)
enum { OPENAT = 257, READ = 0, WRITE = 1, EXIT = 60 };
#define ENTRY __attribute__((force_align_arg_pointer))

static long call(long number, long first, long second, long third, long fourth) {
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
enum { OPENAT = 56, READ = 63, WRITE = 64, EXIT = 93 };
#define ENTRY

static long call(long number, long first, long second, long third, long fourth) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second,
                     x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
#elif defined(__powerpc64__)
enum { OPENAT = 286, READ = 3, WRITE = 4, EXIT = 1 };
#define ENTRY

static long call(long number, long first, long second, long third, long fourth) {
    register long r0 __asm__("r0") = number, r3 __asm__("r3") = first, r4 __asm__("r4") = second,
                     r5 __asm__("r5") = third, r6 __asm__("r6") = fourth;
    __asm__ volatile("sc; bns+ 1f; neg 3, 3; 1:"
                     : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6)
                     :
                     : "r7", "r8", "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
    return r3;
}
#else
#error "add this processor's system calls"
#endif

void record(void);

ENTRY void record(void) {
    long from = call(OPENAT, AT_FDCWD, (long)"/proc/1/cmdline", 0, 0);
    long to = call(OPENAT, AT_FDCWD, (long)(ENTRYPOINT_DIR "/" ENTRYPOINT_RECORD_NAME), WRITE_ANEW, 0644);
    char chunk[1024];
    long length;
    while ((length = call(READ, from, (long)chunk, sizeof chunk, 0)) > 0 &&
           call(WRITE, to, (long)chunk, length, 0) == length)
        continue;
    call(EXIT, length != 0, 0, 0, 0);
}
