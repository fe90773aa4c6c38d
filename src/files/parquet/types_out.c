/* The Parquet schema that Iceberg prescribes for one of its own. */
#include "codec/avro.h"
#include "files/parquet/tree.h"
#include "files/parquet/variant.h"

#define INT32_DIGITS 9
#define INT64_DIGITS 18
#define NO_CONVERTED_TYPE (-1)

typedef struct maker {
    ice_thrift_builder builder;
    ice_thrift *elements;
    bool plain;
} maker;

void ice_parquet_set_name(ice_thrift_builder *builder, ice_thrift *element, const char *name)
{
    ice_buf legal = {0};

    ice_avro_sanitize_name(&legal, name);
    ice_thrift_set_string(builder, element, PQ_ELEMENT_NAME, ice_buf_text(&legal));
    builder->failed |= legal.failed;
    ice_buf_clear(&legal);
}

static ice_thrift *add_element(maker *m, const char *name, enum pq_repetition repetition)
{
    ice_thrift *element = ice_thrift_new_struct(&m->builder);

    ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_REPETITION, repetition);
    if (m->plain)
        ice_thrift_set_string(&m->builder, element, PQ_ELEMENT_NAME, name);
    else
        ice_parquet_set_name(&m->builder, element, name);
    return ice_thrift_push(&m->builder, m->elements, element);
}

/* Returns the logical type's own struct. */
static ice_thrift *annotate(maker *m, ice_thrift *element, enum pq_logical_type logical,
                            int converted)
{
    ice_thrift *choice = ice_thrift_set_struct(&m->builder, element, PQ_ELEMENT_LOGICAL_TYPE);

    if (converted != NO_CONVERTED_TYPE)
        ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_CONVERTED_TYPE, converted);
    return ice_thrift_set_struct(&m->builder, choice, logical);
}

static pq_physical fixed(maker *m, ice_thrift *element, int length)
{
    ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_LENGTH, length);
    return PQ_FIXED;
}

static pq_physical describe_decimal(maker *m, ice_thrift *element, const ice_type *type)
{
    ice_thrift *details = annotate(m, element, PQ_LOGICAL_DECIMAL, PQ_CONVERTED_DECIMAL);

    ice_thrift_set_i32(&m->builder, details, PQ_DECIMAL_SCALE, type->scale);
    ice_thrift_set_i32(&m->builder, details, PQ_DECIMAL_PRECISION, type->precision);
    ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_SCALE, type->scale);
    ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_PRECISION, type->precision);
    if (type->precision <= INT64_DIGITS)
        return type->precision <= INT32_DIGITS ? PQ_INT32 : PQ_INT64;
    return fixed(m, element, ice_decimal_width(type->precision));
}

static pq_physical describe_clock(maker *m, ice_thrift *element, const ice_type *type)
{
    /* The converted types all mean UTC. */
    ice_thrift *details = annotate(
        m, element, type->kind == ICE_TYPE_TIME ? PQ_LOGICAL_TIME : PQ_LOGICAL_TIMESTAMP,
        type->kind == ICE_TYPE_TIMESTAMPTZ ? PQ_CONVERTED_TIMESTAMP_MICROS : NO_CONVERTED_TYPE);

    ice_thrift_set_bool(&m->builder, details, PQ_TIME_IS_UTC, ice_type_has_zone(type));
    ice_thrift_set_struct(&m->builder, ice_thrift_set_struct(&m->builder, details, PQ_TIME_UNIT),
                          ice_type_has_nanos(type) ? PQ_NANOS : PQ_MICROS);
    return PQ_INT64;
}

static pq_physical describe_primitive(maker *m, ice_thrift *element, const ice_type *type)
{
    switch (type->kind) {
    case ICE_TYPE_BOOLEAN:
        return PQ_BOOLEAN;
    case ICE_TYPE_INT:
        return PQ_INT32;
    case ICE_TYPE_LONG:
        return PQ_INT64;
    case ICE_TYPE_FLOAT:
        return PQ_FLOAT;
    case ICE_TYPE_DOUBLE:
        return PQ_DOUBLE;
    case ICE_TYPE_DECIMAL:
        return describe_decimal(m, element, type);
    case ICE_TYPE_DATE:
        annotate(m, element, PQ_LOGICAL_DATE, PQ_CONVERTED_DATE);
        return PQ_INT32;
    case ICE_TYPE_STRING:
        annotate(m, element, PQ_LOGICAL_STRING, PQ_CONVERTED_UTF8);
        return PQ_BYTE_ARRAY;
    case ICE_TYPE_UUID:
        annotate(m, element, PQ_LOGICAL_UUID, NO_CONVERTED_TYPE);
        return fixed(m, element, type->length);
    case ICE_TYPE_FIXED:
        return fixed(m, element, type->length);
    case ICE_TYPE_BINARY:
        return PQ_BYTE_ARRAY;
    case ICE_TYPE_GEOMETRY:
    case ICE_TYPE_GEOGRAPHY:
        /* Without parameters the annotation would claim the default coordinate system. */
        if (!type->parameters)
            annotate(m, element,
                     type->kind == ICE_TYPE_GEOMETRY ? PQ_LOGICAL_GEOMETRY : PQ_LOGICAL_GEOGRAPHY,
                     NO_CONVERTED_TYPE);
        return PQ_BYTE_ARRAY;
    case ICE_TYPE_UNKNOWN:
        annotate(m, element, PQ_LOGICAL_UNKNOWN, NO_CONVERTED_TYPE);
        return PQ_INT32;
    default:
        return describe_clock(m, element, type);
    }
}

static ice_status add_field(maker *m, const ice_field *field, const char *name, ice_error *err);

/* Fields of unknown type are left out, unless their group would then be empty. */
static ice_status add_fields(maker *m, ice_thrift *group, const ice_type *type, const char *name,
                             ice_error *err)
{
    bool all_unknown = true;
    int32_t count = 0;

    if (!type->field_count)
        return ice_error_set(err, ICE_UNSUPPORTED, "Parquet cannot store %s: it has no fields",
                             name);
    for (size_t i = 0; i < type->field_count; i++)
        all_unknown &= type->fields[i].type->kind == ICE_TYPE_UNKNOWN;
    for (size_t i = 0; i < type->field_count; i++) {
        if (type->fields[i].type->kind == ICE_TYPE_UNKNOWN && !all_unknown)
            continue;
        ICE_CHECK(add_field(m, &type->fields[i], type->fields[i].name, err));
        count++;
    }
    ice_thrift_set_i32(&m->builder, group, PQ_ELEMENT_CHILDREN, count);
    return ICE_OK;
}

static ice_status add_collection(maker *m, ice_thrift *element, const ice_type *type,
                                 ice_error *err)
{
    bool is_map = type->kind == ICE_TYPE_MAP;
    ice_thrift *entries = add_element(m, is_map ? "key_value" : "list", PQ_REPEATED);

    annotate(m, element, is_map ? PQ_LOGICAL_MAP : PQ_LOGICAL_LIST,
             is_map ? PQ_CONVERTED_MAP : PQ_CONVERTED_LIST);
    ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_CHILDREN, 1);
    ice_thrift_set_i32(&m->builder, entries, PQ_ELEMENT_CHILDREN, is_map ? 2 : 1);
    ICE_CHECK(add_field(m, &type->fields[0], is_map ? "key" : "element", err));
    return is_map ? add_field(m, &type->fields[1], "value", err) : ICE_OK;
}

static ice_status add_field(maker *m, const ice_field *field, const char *name, ice_error *err)
{
    const ice_type *type = field->type;
    ice_thrift *element = add_element(m, name, field->required ? PQ_REQUIRED : PQ_OPTIONAL);

    if (field->id != ICE_PARQUET_NO_ID)
        ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_ID, field->id);
    if (type->kind == ICE_TYPE_VARIANT) {
        ice_thrift_set(&m->builder, annotate(m, element, PQ_LOGICAL_VARIANT, NO_CONVERTED_TYPE),
                       PQ_VARIANT_VERSION, ice_thrift_new_int(&m->builder, ICE_THRIFT_I8, 1));
        type = &ice_parquet_variant_parts;
    }
    if (type->kind == ICE_TYPE_STRUCT)
        return add_fields(m, element, type, name, err);
    if (ice_type_is_nested(type))
        return add_collection(m, element, type, err);
    ice_thrift_set_i32(&m->builder, element, PQ_ELEMENT_TYPE, describe_primitive(m, element, type));
    return ICE_OK;
}

ice_status ice_parquet_elements_make(ice_thrift **out, ice_arena *arena, const ice_type *schema,
                                     bool plain, ice_error *err)
{
    maker m = {{arena, false}, .plain = plain};

    *out = m.elements = ice_thrift_new_list(&m.builder, ICE_THRIFT_STRUCT);
    ice_thrift *root = add_element(&m, "table", PQ_REQUIRED);
    ice_thrift_remove(root, PQ_ELEMENT_REPETITION);
    ICE_CHECK(add_fields(&m, root, schema, "the table", err));
    ICE_CHECK_ALLOC(!m.builder.failed);
    return ICE_OK;
}
