/* What the library sees while it is fuzzed, by way of the linker's --wrap: files in memory, servers
 * that say what the input says, one thread, and a clock and random bytes that repeat. Every CRC is
 * 0, so that a mutation gets past it. Nothing reaches a disk or a network. */
#ifndef TESTS_FUZZ_SANDBOX_H
#define TESTS_FUZZ_SANDBOX_H

#include "storage/storage.h"

/* Forgets the environment, and with it the user's own settings. */
void sandbox_enter(void);

/* Makes the present state the one that sandbox_reset() returns to. */
void sandbox_keep(void);
void sandbox_reset(void);

typedef struct sandbox_file {
    const char *path;
    ice_slice bytes;
} sandbox_file;

/* The files in the order in which they were first written; NULL past the last. */
const sandbox_file *sandbox_file_at(size_t index);

/* `bytes` are borrowed until the next reset. */
void sandbox_put(const char *uri, ice_slice bytes);

/* Lasts as long as the process. */
ice_storage *sandbox_storage(void);

/* Each new connection receives the next part of `replies`, up to a SANDBOX_HANG_UP. */
#define SANDBOX_HANG_UP "<hang up>"
void sandbox_serve(ice_slice replies);

#endif
