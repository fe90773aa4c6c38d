/* Creating an empty table. */
#ifndef ICETOW_CREATE_H
#define ICETOW_CREATE_H

#include "icetow/session.h"

/* How a new table is laid out. Zero is the default for every field. */
typedef struct ice_new_table {
    const char *partition_by; /* as in Spark: "days(ts), bucket(16, id)" */
    const char *location;
    int format_version;
    ice_strings properties; /* KEY=VALUE */
} ice_new_table;

#endif
