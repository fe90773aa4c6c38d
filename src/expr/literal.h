/* Numbers and intervals, as they are written in SQL. */
#ifndef ICE_EXPR_LITERAL_H
#define ICE_EXPR_LITERAL_H

#include "expr/expr.h"

/* Digits with an optional sign, point, exponent and suffix, in the type that Spark gives them. */
ICE_RESULT ice_literal_number(const ice_expr **out, ice_arena *arena, ice_slice text,
                              ice_position position, ice_error *err);

/* What follows the word INTERVAL: 1 DAY, '90' MINUTE, '1 day 2 hours'. */
ICE_RESULT ice_parse_interval(const ice_expr **out, ice_parser *parser, ice_error *err);

/* The bytes that the next token, a string, spells in hexadecimal. */
ICE_RESULT ice_parse_hex(const ice_expr **out, ice_parser *parser, ice_error *err);

#endif
