/* Creating, replacing and dropping tags and branches. */
#include <inttypes.h>

#include "base/calendar.h"
#include "sql/alter.h"

enum {
    CREATES = 1,
    REPLACES = 2,
};

typedef struct ref_edit {
    int mode;       /* 0 drops */
    bool forgiving; /* IF EXISTS, or IF NOT EXISTS */
    ice_ref ref;    /* what is not given is ICE_NONE */
} ref_edit;

static ice_status parse_amount(int64_t *out, ice_parser *parser, ice_error *err)
{
    ice_position position = parser->at->position;
    int32_t amount = 0;

    ICE_CHECK(ice_parser_int(&amount, parser, "a number", err));
    *out = amount;
    return amount ? ICE_OK : ice_error_at(err, ICE_INVALID, position, "this must be 1 or more");
}

static ice_status parse_duration(int64_t *millis, ice_parser *parser, ice_error *err)
{
    ICE_CHECK(parse_amount(millis, parser, err));
    if (ice_parser_accept(parser, "DAYS"))
        *millis *= ICE_MILLIS_PER_DAY;
    else if (ice_parser_accept(parser, "HOURS"))
        *millis *= ICE_MILLIS_PER_DAY / 24;
    else if (ice_parser_accept(parser, "MINUTES"))
        *millis *= ICE_MILLIS_PER_DAY / 24 / 60;
    else
        return ice_parser_unexpected(parser, "DAYS, HOURS or MINUTES", err);
    return ICE_OK;
}

static ice_status parse_edit(void *parsed, int mode, ice_parser *parser, ice_error *err)
{
    ref_edit *edit = parsed;
    ice_ref *ref = &edit->ref;

    *ref = ice_ref_new(NULL, ICE_NONE, ice_token_is(parser->at - 1, "BRANCH"));
    edit->mode = mode;
    edit->forgiving =
        !(mode & REPLACES) && ice_parser_accept(parser, mode ? "IF NOT EXISTS" : "IF EXISTS");
    ICE_CHECK(ice_parser_name(&ref->name, parser, "a name", err));
    if (mode && ice_parser_accept(parser, "AS OF VERSION"))
        ICE_CHECK(ice_parser_long(&ref->snapshot_id, parser, "a snapshot id", err));
    if (mode && ice_parser_accept(parser, "RETAIN"))
        ICE_CHECK(parse_duration(&ref->max_ref_age_ms, parser, err));
    if (!mode || !ref->is_branch || !ice_parser_accept(parser, "WITH SNAPSHOT RETENTION"))
        return ICE_OK;
    if (parser->at->kind == ICE_TOKEN_NUMBER && ice_token_is(parser->at + 1, "SNAPSHOTS")) {
        ICE_CHECK(parse_amount(&ref->min_snapshots_to_keep, parser, err));
        parser->at++;
        if (parser->at->kind != ICE_TOKEN_NUMBER)
            return ICE_OK;
    }
    return parse_duration(&ref->max_snapshot_age_ms, parser, err);
}

static int64_t given_or(int64_t given, int64_t fallback)
{
    return given == ICE_NONE ? fallback : given;
}

static ice_status set_ref(const ice_alteration *alteration, ice_ref ref, const ice_ref *old,
                          ice_error *err)
{
    const ice_metadata *meta = alteration->meta;

    if (ref.snapshot_id == ICE_NONE && !meta->current)
        return ice_error_set(err, ICE_INVALID, "%s has no snapshot yet", alteration->table->name);
    if (ref.snapshot_id == ICE_NONE)
        ref.snapshot_id = meta->current->id;
    if (!ice_metadata_snapshot(meta, ref.snapshot_id))
        return ice_error_set(err, ICE_NOT_FOUND, "%s has no snapshot %" PRId64,
                             alteration->table->name, ref.snapshot_id);
    if (old) {
        ref.max_ref_age_ms = given_or(ref.max_ref_age_ms, old->max_ref_age_ms);
        ref.max_snapshot_age_ms = given_or(ref.max_snapshot_age_ms, old->max_snapshot_age_ms);
        ref.min_snapshots_to_keep = given_or(ref.min_snapshots_to_keep, old->min_snapshots_to_keep);
    }
    ICE_CHECK_ALLOC(ice_change_set_ref(alteration->change, &ref));
    return ICE_OK;
}

static ice_status change_ref(const ice_alteration *alteration, const void *parsed, ice_error *err)
{
    const ref_edit *edit = parsed;
    const char *name = edit->ref.name, *table = alteration->table->name;
    const ice_ref *old = ice_metadata_ref(alteration->meta, name);

    if (edit->forgiving && (edit->mode ? old != NULL : old == NULL))
        return ICE_OK;
    if (old && (edit->mode == CREATES || old->is_branch != edit->ref.is_branch))
        return ice_error_set(err, ICE_EXISTS, "%s of %s is a %s already", ICE_SHOWN(name), table,
                             old->is_branch ? "branch" : "tag");
    if (!old && !(edit->mode & CREATES))
        return ice_error_set(err, ICE_NOT_FOUND, "%s has no %s %s", table,
                             edit->ref.is_branch ? "branch" : "tag", ICE_SHOWN(name));
    if (strcmp(name, ICE_MAIN_BRANCH) == 0 && !(edit->mode && edit->ref.is_branch))
        return ice_error_set(err, ICE_INVALID, "main has to stay a branch");
    ICE_CHECK_ALLOC(ice_change_require_ref(alteration->change, alteration->meta, name));
    if (edit->mode)
        return set_ref(alteration, edit->ref, old, err);
    ICE_CHECK_ALLOC(ice_json_set_string(
        ice_change_update(alteration->change, "remove-snapshot-ref"), "ref-name", name));
    return ICE_OK;
}

const ice_alter_action ice_ref_actions[] = {
    {"CREATE TAG", sizeof(ref_edit), parse_edit, change_ref, CREATES},
    {"CREATE BRANCH", sizeof(ref_edit), parse_edit, change_ref, CREATES},
    {"REPLACE TAG", sizeof(ref_edit), parse_edit, change_ref, REPLACES},
    {"REPLACE BRANCH", sizeof(ref_edit), parse_edit, change_ref, REPLACES},
    {"CREATE OR REPLACE TAG", sizeof(ref_edit), parse_edit, change_ref, CREATES | REPLACES},
    {"CREATE OR REPLACE BRANCH", sizeof(ref_edit), parse_edit, change_ref, CREATES | REPLACES},
    {"DROP TAG", sizeof(ref_edit), parse_edit, change_ref, 0},
    {"DROP BRANCH", sizeof(ref_edit), parse_edit, change_ref, 0},
    {0},
};
