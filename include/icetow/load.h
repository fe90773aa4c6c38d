/* Loading CSV and Parquet files into a table, in one commit. */
#ifndef ICETOW_LOAD_H
#define ICETOW_LOAD_H

#include "icetow/arrow.h"
#include "icetow/create.h"
#include "icetow/plan.h"

/* What an empty field is in a string column. In any other it is NULL. */
typedef enum ice_empty_fields {
    ICE_EMPTY_BY_QUOTES, /* "" is an empty string, and a bare field is NULL */
    ICE_EMPTY_IS_NULL,
    ICE_EMPTY_IS_STRING,
} ice_empty_fields;

/* Zero is the default for every field. */
typedef struct ice_csv_options {
    const char *encoding;   /* an iconv name; UTF-8, or UTF-16 after its byte order mark */
    char separator;         /* else the one of comma, tab, semicolon and bar that fits */
    bool backslash_escapes; /* \" is a quote inside quotes */
    bool no_header;         /* columns then match by position */
    int64_t first_line;     /* the header's, or the first row's; else any title is passed over */
    ice_strings nulls;      /* texts that mean NULL, such as NA */
    ice_empty_fields empty;
    char decimal_mark;       /* '.' or ','; once it is set, the other may group thousands */
    const char *date_format; /* in Spark's letters, such as dd/MM/yyyy */
} ice_csv_options;

typedef struct ice_load_options {
    const char *table;
    /* Optional rows besides those of `files`. Borrowed until the plan is freed, and read once, by
     * one thread at a time. */
    struct ArrowArrayStream *stream;
    ice_strings files; /* paths or URIs, folders or wildcards; "-" is standard input */
    bool create;       /* if the table is missing, make it from the files' columns */
    ice_new_table new_table;
    const char *replace_where; /* remove the rows that match; every new row must match too */
    bool allow_empty;          /* let files without rows replace rows */
    bool by_position;          /* match columns by their order, not by their names */
    ice_strings skip_columns;  /* the files' columns to leave out */
    bool check_rows;           /* planning reads every row, to count and check them */
    const char *operation_id;
    ice_csv_options csv;
} ice_load_options;

/* The options are copied. The result has `rows`, `files`, `bytes` and `snapshot_id`. A value that
 * does not fit its column is ICE_BAD_VALUE, and nothing is committed. */
ICE_API ICE_MUST_CHECK ice_status ice_load_plan(ice_plan **out, ice_session *session,
                                                const ice_load_options *options, ice_error *err);

#endif
