// Preloaded, makes any folder behave as some network mounts do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Fails with the error number in FLOCK_ERROR.
int flock(int file, int operation) {
    int (*real)(int, int) = dlsym(RTLD_NEXT, "flock");
    const char *error = getenv("FLOCK_ERROR");
    if (!error) return real(file, operation);
    errno = atoi(error);
    return -1;
}

// Files whose names end in HIDDEN seem to be missing the first 30 times that they are there.
static int is_hidden(const char *path) {
    static int misses = 30;
    const char *ending = getenv("HIDDEN");
    if (!ending || !path || strlen(path) < strlen(ending) || misses == 0) return 0;
    struct stat found;
    if (strcmp(path + strlen(path) - strlen(ending), ending) || lstat(path, &found)) return 0;
    misses--;
    errno = ENOENT;
    return 1;
}

int open64(const char *path, int flags, ...) {
    int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return is_hidden(path) ? -1 : real(path, flags, mode);
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
    int (*real)(int, const char *, int, unsigned, struct statx *) = dlsym(RTLD_NEXT, "statx");
    return is_hidden(path) ? -1 : real(folder, path, flags, mask, found);
}
