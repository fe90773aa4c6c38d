#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *ice_scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int ice_scratch_open(void)
{
    char *path;

    if (asprintf(&path, "%s/icetow-XXXXXX", ice_scratch_folder()) < 0)
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    bool failed = fd < 0 || unlink(path) != 0;
    int problem = errno;
    if (failed && fd >= 0)
        close(fd);
    free(path);
    errno = problem;
    return failed ? -1 : fd;
}
