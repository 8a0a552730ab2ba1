#include <ffdl/protocol/sharing.h>

#include <ffdl/protocol/files.h>

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"
#define ACL_LIMIT 64

bool is_environment_or_cache(int parent, const char *name) {
    static const char *const signs[] = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        autofree char *sign = text_join(name, '/', signs[i]);
        if (faccessat(parent, sign, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    }
    return false;
}

struct acl {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[ACL_LIMIT + 2]; // by tag, then by user or group
    size_t count;
};

// Adds the entry if it is missing. Returns whether that changes anything.
static bool allow(struct acl *acl, uint16_t tag, uint32_t id, mode_t access) {
    struct posix_acl_xattr_entry *at = acl->entries, *end = at + acl->count;
    while (at < end && (le16toh(at->e_tag) < tag || (le16toh(at->e_tag) == tag && le32toh(at->e_id) < id)))
        at++;
    if (at == end || le16toh(at->e_tag) != tag || le32toh(at->e_id) != id) {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = (struct posix_acl_xattr_entry){htole16(tag), 0, htole32(id)};
        acl->count++;
    }
    uint16_t before = at->e_perm;
    at->e_perm |= htole16(access & S_IRWXO);
    return at->e_perm != before;
}

static bool read_acl(struct acl *acl, const char *path, mode_t mode) {
    *acl = (struct acl){{htole32(POSIX_ACL_XATTR_VERSION)}};
    ssize_t length =
        getxattr(path, ACL_ATTRIBUTE, acl, sizeof acl->header + ACL_LIMIT * sizeof *acl->entries);
    if (length > (ssize_t)sizeof acl->header) {
        acl->count = ((size_t)length - sizeof acl->header) / sizeof *acl->entries;
        return true;
    }
    if (length < 0 && errno != ENODATA)
        return false;
    allow(acl, ACL_USER_OBJ, (uint32_t)ACL_UNDEFINED_ID, mode >> 6);
    allow(acl, ACL_GROUP_OBJ, (uint32_t)ACL_UNDEFINED_ID, mode >> 3);
    allow(acl, ACL_OTHER, (uint32_t)ACL_UNDEFINED_ID, mode);
    return true;
}

static void record_mode(const char *path, mode_t now, mode_t widened) {
    char text[32] = "", *rest = text;
    bool has_record = getxattr(path, MODE_ATTRIBUTE, text, sizeof text - 1) > 0;
    mode_t own = has_record ? (mode_t)strtoul(text, &rest, 8) : now;
    own = strtoul(rest, NULL, 8) == now ? own : now;
    size_t length = (size_t)snprintf(text, sizeof text, "%o %o", own, widened);
    // Even the owner needs leave to write, to set an attribute.
    if (setxattr(path, MODE_ATTRIBUTE, text, length, 0) != 0 && errno == EACCES &&
        chmod(path, widened | S_IWUSR) == 0) {
        setxattr(path, MODE_ATTRIBUTE, text, length, 0);
        chmod(path, widened);
    }
}

bool let_user_in(int descriptor, uid_t user, mode_t access) {
    struct stat found;
    if (fstat(descriptor, &found) != 0)
        return false;
    mode_t mode = found.st_mode & ALLPERMS;
    if (found.st_uid == user || (mode & mode >> 3 & access) == access)
        return true;
    autofree char *path = text_format("/proc/self/fd/%d", descriptor);
    struct acl acl;
    if (!read_acl(&acl, path, mode))
        return false;
    bool is_changed = allow(&acl, ACL_USER, user, access);
    is_changed |= allow(&acl, ACL_MASK, (uint32_t)ACL_UNDEFINED_ID, access | mode >> 3);
    if (!is_changed)
        return true;
    if (setxattr(path, ACL_ATTRIBUTE, &acl, sizeof acl.header + acl.count * sizeof *acl.entries, 0) != 0)
        return false;
    record_mode(path, mode, mode | access << 3);
    return true;
}
