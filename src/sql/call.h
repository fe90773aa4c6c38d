/* CALL: Iceberg's procedures, with Spark's parameters and output columns. */
#ifndef ICE_SQL_CALL_H
#define ICE_SQL_CALL_H

#include "sql/execution.h"

/* Each list ends with an empty one. */
#define ICE_MAX_PARAMETERS 12

typedef enum ice_parameter_kind {
    ICE_PARAMETER_TEXT,
    ICE_PARAMETER_NUMBER,
    ICE_PARAMETER_FLAG,
    ICE_PARAMETER_TIME,
    ICE_PARAMETER_NUMBERS, /* array(1, 2) */
    ICE_PARAMETER_MAP,     /* map('key', 'value') */
    ICE_PARAMETER_REFUSED,
} ice_parameter_kind;

typedef struct ice_parameter {
    const char *name;
    ice_parameter_kind kind;
    bool required;
} ice_parameter;

/* All zero if it was left out or is NULL. */
typedef struct ice_argument {
    const char *text; /* of any single value; a time has a zone */
    int64_t number;   /* a time is in microseconds */
    ice_words items;  /* an array's elements, or a map's keys and values in turn */
} ice_argument;

typedef struct ice_procedure_call {
    ice_execution *run;
    ice_place table;
    const struct ice_procedure *procedure;
    ice_argument arguments[ICE_MAX_PARAMETERS];
} ice_procedure_call;

typedef struct ice_procedure {
    const char *name; /* NULL ends the table */
    /* Adds the result's rows to the listing, which has `columns`. */
    ice_status (*run)(const ice_procedure_call *call, ice_error *err);
    const char *columns;
    ice_parameter parameters[ICE_MAX_PARAMETERS]; /* in order, from `table` */
} ice_procedure;

extern const ice_procedure ice_procedures[];

/* One that the procedure does not have counts as left out. */
const ice_argument *ice_call_argument(const ice_procedure_call *call, const char *name);

#endif
