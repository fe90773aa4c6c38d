/* SELECT: puts a bound query's stages together. */
#include "sql/query.h"

typedef struct select_statement {
    ice_statement statement;
    ice_query query;
} select_statement;

static ice_status open_input(ice_execution *run, ice_bound_query *query, const ice_terms *outputs,
                             int64_t wanted, ice_error *err)
{
    ice_relation *relation = &query->relation;
    bool is_table = ice_relation_is_table(relation);
    ice_reader *reader = NULL;

    if (!is_table && relation->filter)
        ICE_CHECK(ice_stage_filter(run, relation->filter, err));
    if (query->is_grouped)
        return ice_stage_group(run, is_table ? relation : NULL, &query->grouping, err);
    if (!is_table)
        return ICE_OK;
    ICE_CHECK(ice_relation_reader(&reader, relation, outputs, err));
    return ice_reader_source(&run->rows, reader, query->order.count ? ICE_NONE : wanted, err);
}

static ice_status project(ice_execution *run, const ice_terms *terms, ice_error *err)
{
    return ice_terms_source(&run->rows, terms, run->rows, err);
}

static ice_status remove_duplicates(ice_execution *run, ice_terms outputs, ice_error *err)
{
    ice_grouping grouping = {0};

    for (size_t i = 0; i < outputs.count; i++) {
        const ice_expr *column = NULL;
        ICE_CHECK(ice_sql_column_at(&column, &run->arena, i, outputs.exprs[i]->type, err));
        ICE_CHECK_ALLOC(ICE_LIST_ADD(&run->arena, &grouping.keys, column));
    }
    ICE_CHECK(ice_stage_group(run, NULL, &grouping, err));
    outputs.exprs = grouping.keys.items;
    return project(run, &outputs, err);
}

ice_status ice_query_open(ice_execution *run, ice_bound_query *query, ice_error *err)
{
    const ice_terms outputs = {query->outputs.items, query->names.items, query->outputs.count};
    int64_t limit = query->query->limit, offset = query->query->offset;
    int64_t wanted = limit == ICE_NONE ? ICE_NONE : offset + limit;

    ICE_CHECK(open_input(run, query, &outputs, wanted, err));
    if (query->having)
        ICE_CHECK(ice_stage_filter(run, query->having, err));
    ICE_CHECK(project(run, &outputs, err));
    if (query->removes_duplicates)
        ICE_CHECK(remove_duplicates(run, outputs, err));
    if (query->order.count)
        ICE_CHECK(ice_stage_sort(run, query->order.items, query->order.count, wanted, err));
    if (limit == ICE_NONE && offset == 0 && query->width == outputs.count)
        return ICE_OK;
    return ice_stage_cut(run, query->width, offset, limit, err);
}

static ice_status parse_select(ice_statement *statement, ice_parser *parser, ice_error *err)
{
    parser->at--; /* the phrase is part of the query */
    return ice_parse_query(&((select_statement *)statement)->query, parser, err);
}

static ice_status run_select(ice_execution *run, const ice_statement *statement, ice_error *err)
{
    ice_bound_query query;

    ICE_CHECK(ice_query_bind(&query, run, &((const select_statement *)statement)->query, err));
    return ice_query_open(run, &query, err);
}

const ice_statement_kind ice_select_statements[] = {
    {"SELECT", sizeof(select_statement), parse_select, .run = run_select},
    {"VALUES", sizeof(select_statement), parse_select, .run = run_select},
    {"(", sizeof(select_statement), parse_select, .run = run_select},
    {0},
};
