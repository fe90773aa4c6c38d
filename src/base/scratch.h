/* Local temporary files, which have no name and so go with the process. */
#ifndef ICE_BASE_SCRATCH_H
#define ICE_BASE_SCRATCH_H

/* $TMPDIR, or else /tmp. */
const char *ice_scratch_folder(void);

/* A descriptor for reading and writing, or -1 with errno set. */
int ice_scratch_open(void);

#endif
