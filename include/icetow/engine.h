/* Where the copying of files runs. Planning, checks and commits stay in the calling process. */
#ifndef ICETOW_ENGINE_H
#define ICETOW_ENGINE_H

#include "icetow/session.h"

/* Zero is the default for every field. The session's spark.* settings reach Spark. */
typedef struct ice_engine_options {
    const char *name;         /* "local", which is this process, or "spark" */
    const char *master;       /* such as "yarn"; else spark.master */
    const char *spark_submit; /* else $SPARK_HOME/bin/spark-submit, else the one on PATH */
    const char *bundler;      /* icetow-bundle; else the one beside this program or on PATH */
    int64_t tasks;            /* how many shards to make; else chosen from the files' sizes */
} ice_engine_options;

#endif
