/* Starting from a bundle, which has a C library of its own: see packaging/icetow-bundle. */
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* glibc learns where its converters are from GCONV_PATH, once. The variable must then go, or a
 * child such as a credential_process would load our converters into the machine's C library. */
__attribute__((constructor)) static void find_converters(void)
{
    const char *folder = getenv("ICETOW_GCONV_PATH");
    if (!folder)
        return;

    const char *given = getenv("GCONV_PATH");
    char *before = given ? strdup(given) : NULL;
    setenv("GCONV_PATH", folder, 1);
    iconv_t converter = iconv_open("UTF-8", "ASCII");
    if ((intptr_t)converter != -1)
        iconv_close(converter);
    if (before)
        setenv("GCONV_PATH", before, 1);
    else
        unsetenv("GCONV_PATH");
    unsetenv("ICETOW_GCONV_PATH");
    free(before);
}
