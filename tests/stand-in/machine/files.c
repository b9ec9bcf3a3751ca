// For LD_PRELOAD: shows a program the /dev and /sys/bus/pci under the folder STAND_IN_ROOT. A file there that its owner
// cannot write is refused even to root.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *moved(const char *path, char *room) {
    const char *const prefixes[] = {"/sys/bus/pci", "/dev/nvidia", "/dev/kfd", "/dev/dri"};
    int is_moved = !strcmp(path, "/dev");
    for (int i = 0; i < 4; i++) is_moved |= !strncmp(path, prefixes[i], strlen(prefixes[i]));
    return is_moved ? (snprintf(room, PATH_MAX, "%s%s", getenv("STAND_IN_ROOT"), path), room) : path;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = va_arg(rest, int);
    va_end(rest);
    char room[PATH_MAX];
    struct stat file;
    path = moved(path, room);
    if (path == room && flags & O_RDWR && !stat(path, &file) && !(file.st_mode & S_IWUSR)) return errno = EACCES, -1;
    return openat(AT_FDCWD, path, flags, mode);
}

DIR *opendir(const char *path) {
    char room[PATH_MAX];
    return ((DIR * (*)(const char *)) dlsym(RTLD_NEXT, "opendir"))(moved(path, room));
}
