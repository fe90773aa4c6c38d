/* Types, column lists and partitioning, as Spark SQL writes them. */
#ifndef ICE_EXPR_DDL_H
#define ICE_EXPR_DDL_H

#include "expr/lexer.h"
#include "format/spec.h"

/* Spark's names (bigint, array<string>, struct<a: int>) and Iceberg's (long, list<string>,
 * fixed[16], timestamptz). As in Spark, `timestamp` has a zone and `timestamp_ntz` has none.
 * Nested fields have id 0. */
ICE_RESULT ice_parse_type(const ice_type **out, ice_parser *parser, ice_error *err);

/* name type [NOT NULL] [COMMENT 'text'], with id 0. */
ICE_RESULT ice_parse_column(ice_field *out, ice_parser *parser, ice_error *err);

/* Columns with commas between them, as a struct numbered from 1. Names must differ. */
ICE_RESULT ice_parse_columns(const ice_type **out, ice_parser *parser, ice_error *err);

/* The field that a name leads to through structs, and whether it or any of those is optional. */
ICE_RESULT ice_resolve_name(const ice_field **out, bool *nullable, const ice_type *schema,
                            ice_dotted_name name, ice_position position, ice_error *err);

/* dt, days(ts), bucket(16, id) or truncate(4, name) over the struct `schema`, with Iceberg's
 * default name and id 0. */
ICE_RESULT ice_parse_partition_field(ice_partition_field *out, ice_parser *parser,
                                     const ice_type *schema, ice_error *err);

/* Such fields with commas between them, as spec 0 with ids from 1000 and no `fields_json`. */
ICE_RESULT ice_parse_spec(ice_spec *out, ice_parser *parser, const ice_type *schema,
                          ice_error *err);

/* Appends a name, in backticks unless an expression would read it back bare. */
void ice_format_name(ice_buf *out, const char *name);

/* Appends a transform of a column as ice_parse_partition_field() reads it. */
void ice_format_transform(ice_buf *out, ice_transform transform, const ice_type *schema,
                          int32_t source_id);

/* Parsing a whole text, such as an option's value. */
ICE_RESULT ice_columns_from_text(const ice_type **out, ice_arena *arena, const char *text,
                                 ice_error *err);
ICE_RESULT ice_spec_from_text(ice_spec *out, ice_arena *arena, const char *text,
                              const ice_type *schema, ice_error *err);

#endif
