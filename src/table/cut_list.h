/* Avro has no end marker, so a manifest list cut after its header or a block reads as a shorter
 * one. It then has fewer files than its snapshot's summary counts; but summaries drift in some
 * writers, so it takes a second witness to call the list cut. */
#ifndef ICE_TABLE_CUT_LIST_H
#define ICE_TABLE_CUT_LIST_H

#include "table/table.h"

/* ICE_CORRUPT for a list that is cut. Sets `may_be_cut` for one that could be. */
ICE_RESULT ice_table_check_list_is_whole(ice_manifest_list *list, const ice_table *table,
                                         const ice_snapshot *snapshot, ice_error *err);

#endif
