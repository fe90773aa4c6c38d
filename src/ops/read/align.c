#include "ops/read/align.h"

#include "column/cast.h"

typedef struct aligner {
    ice_report *report;
    ice_arena *arena;
    const ice_type *const *schemas;
    bool zone_is_set;
    bool other_order;
    bool other_ids;
} aligner;

const ice_type *ice_common_type(const ice_type *a, const ice_type *b, bool zone_is_set)
{
    if (ice_type_is_nested(a) || ice_type_is_nested(b))
        return NULL;
    ice_cast_kind to_b = ice_cast_classify(a, b), to_a = ice_cast_classify(b, a);
    if (ICE_MIN(to_a, to_b) > (zone_is_set ? ICE_CAST_ZONED : ICE_CAST_CHECKED))
        return NULL;
    return to_b <= to_a ? b : a;
}

/* NULL when memory runs out. */
static const char *path_of(const aligner *self, int side, const ice_field *field)
{
    ice_buf path = {0};

    ice_type_field_path(&path, self->schemas[side], field->id);
    const char *text = ice_arena_text(self->arena, &path);
    ice_buf_clear(&path);
    return text;
}

static ice_status report_column(const aligner *self, const ice_field *a, const ice_field *b,
                                ice_error *err)
{
    const char *path = a ? path_of(self, 0, a) : b ? path_of(self, 1, b) : "";
    ice_report *row = ice_report_row(self->report, "different_columns");

    ICE_CHECK_ALLOC(path);
    ice_report_text(row, "column", path);
    ice_report_text(row, "in_a", a ? ice_type_name(a->type).text : "missing");
    ice_report_text(row, "in_b", b ? ice_type_name(b->type).text : "missing");
    if (a && b && ice_common_type(a->type, b->type, true))
        ice_report_note(self->report, "To compare %s, say with --timezone which zone is meant.",
                        path);
    return ICE_OK;
}

static ice_status note_likeness(aligner *self, const ice_field *a, const ice_field *b,
                                ice_error *err)
{
    bool retyped = !ice_type_is_nested(a->type) && !ice_type_equal(a->type, b->type);

    self->other_ids |= a->id != b->id;
    if (!retyped && a->required == b->required)
        return ICE_OK;
    const char *path = path_of(self, 0, a);
    ICE_CHECK_ALLOC(path);
    if (retyped)
        ice_report_note(self->report, "%s is %s in A and %s in B; its values were compared.", path,
                        ice_type_name(a->type).text, ice_type_name(b->type).text);
    if (a->required != b->required)
        ice_report_note(self->report, "%s is required only in %c.", path, a->required ? 'A' : 'B');
    return ICE_OK;
}

static ice_status align_nested(const ice_type *shapes[2], aligner *self, const ice_type *a,
                               const ice_type *b, ice_error *err);

/* Leaves the shapes NULL if the two cannot be compared. */
static ice_status align_field(const ice_type *shapes[2], aligner *self, const ice_field *a,
                              const ice_field *b, ice_error *err)
{
    shapes[0] = shapes[1] = b ? ice_common_type(a->type, b->type, self->zone_is_set) : NULL;
    if (b && ice_type_is_nested(a->type) && a->type->kind == b->type->kind)
        ICE_CHECK(align_nested(shapes, self, a->type, b->type, err));
    else if (!shapes[0])
        return report_column(self, a, b, err);
    return note_likeness(self, a, b, err);
}

/* Names match ignoring case, unless that would pair one field with two. */
static const ice_field *counterpart(const ice_type *own, const ice_field *field,
                                    const ice_type *other)
{
    if (own->kind != ICE_TYPE_STRUCT)
        return &other->fields[field - own->fields];
    return ice_type_find_namesake(other, own, field);
}

static ice_status align_nested(const ice_type *shapes[2], aligner *self, const ice_type *a,
                               const ice_type *b, ice_error *err)
{
    ice_field *in_a = ICE_ARENA_NEW(self->arena, ice_field, a->field_count);
    ice_field *in_b = ICE_ARENA_NEW(self->arena, ice_field, a->field_count);
    const ice_field *previous = NULL;
    size_t count = 0;

    ICE_CHECK_ALLOC(in_a && in_b);
    for (size_t i = 0; i < a->field_count; i++) {
        const ice_field *field = &a->fields[i], *other = counterpart(a, field, b);
        const ice_type *inner[2];
        ICE_CHECK(align_field(inner, self, field, other, err));
        if (!other || !inner[0])
            continue;
        self->other_order |= previous && other < previous;
        previous = other;
        in_a[count] = (ice_field){field->id, field->name, .type = inner[0]};
        in_b[count++] = (ice_field){other->id, other->name, .type = inner[1]};
    }
    for (size_t i = 0; i < b->field_count; i++) {
        if (!counterpart(b, &b->fields[i], a))
            ICE_CHECK(report_column(self, NULL, &b->fields[i], err));
    }
    shapes[0] = shapes[1] = NULL;
    if (a->kind != ICE_TYPE_STRUCT && count < a->field_count)
        return ICE_OK;
    ICE_CHECK_ALLOC(shapes[0] = ice_type_nested(self->arena, a->kind, in_a, count));
    ICE_CHECK_ALLOC(shapes[1] = ice_type_nested(self->arena, a->kind, in_b, count));
    return ICE_OK;
}

ice_status ice_align_schemas(const ice_type *shapes[2], ice_report *report, ice_arena *arena,
                             const ice_type *const schemas[2], bool zone_is_set, ice_error *err)
{
    aligner self = {report, arena, schemas, .zone_is_set = zone_is_set};

    ICE_CHECK(align_nested(shapes, &self, schemas[0], schemas[1], err));
    if (self.other_order)
        ice_report_note(report, "The columns are in another order; they were matched by name.");
    if (self.other_ids)
        ice_report_note(report, "The field ids differ; columns were matched by name.");
    return ICE_OK;
}
