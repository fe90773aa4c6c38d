/* A table's entry in Glue, as Athena and the console read it. */
#ifndef ICE_CATALOG_GLUE_TABLE_INPUT_H
#define ICE_CATALOG_GLUE_TABLE_INPUT_H

#include "catalog/backend.h"

/* The TableInput for a swap. `existing`, GetTable's answer or NULL, gives the fields that others
 * own. NULL when memory runs out. */
json_object *ice_glue_table_input(const ice_swap *swap, json_object *existing);

/* Sets as much of the text as Glue takes. False when memory runs out. */
bool ice_glue_set_description(json_object *input, const char *text);

#endif
