/* The Iceberg type that holds a Parquet column's values. */
#include "files/parquet/tree.h"

#define MAX_PRECISION 38
#define UINT64_DIGITS 20

/* The id of the one field that a Thrift union has. */
static int union_choice(const ice_thrift *choice)
{
    return choice && choice->type == ICE_THRIFT_STRUCT && choice->count ? choice->items[0]->id : 0;
}

static int64_t converted_type(const ice_thrift *element)
{
    return ice_thrift_int(element, PQ_ELEMENT_CONVERTED_TYPE, -1);
}

enum pq_logical_type ice_parquet_logical_type(const ice_thrift *element)
{
    static const uint8_t from_converted[] = {
        [PQ_CONVERTED_UTF8] = PQ_LOGICAL_STRING,
        [PQ_CONVERTED_MAP] = PQ_LOGICAL_MAP,
        [PQ_CONVERTED_MAP_KEY_VALUE] = PQ_LOGICAL_MAP,
        [PQ_CONVERTED_LIST] = PQ_LOGICAL_LIST,
        [PQ_CONVERTED_ENUM] = PQ_LOGICAL_ENUM,
        [PQ_CONVERTED_DECIMAL] = PQ_LOGICAL_DECIMAL,
        [PQ_CONVERTED_DATE] = PQ_LOGICAL_DATE,
        [PQ_CONVERTED_TIME_MILLIS] = PQ_LOGICAL_TIME,
        [PQ_CONVERTED_TIME_MICROS] = PQ_LOGICAL_TIME,
        [PQ_CONVERTED_TIMESTAMP_MILLIS] = PQ_LOGICAL_TIMESTAMP,
        [PQ_CONVERTED_TIMESTAMP_MICROS] = PQ_LOGICAL_TIMESTAMP,
        [PQ_CONVERTED_UINT_32] = PQ_LOGICAL_INTEGER,
        [PQ_CONVERTED_UINT_64] = PQ_LOGICAL_INTEGER,
        [PQ_CONVERTED_JSON] = PQ_LOGICAL_JSON,
    };
    int choice = union_choice(ice_thrift_get(element, PQ_ELEMENT_LOGICAL_TYPE));
    uint64_t converted = (uint64_t)converted_type(element);

    if (choice)
        return (enum pq_logical_type)choice;
    return converted < ICE_COUNT(from_converted) ? from_converted[converted] : PQ_LOGICAL_NONE;
}

/* The logical type's own struct; NULL where there is only a converted type. */
static const ice_thrift *details(const ice_thrift *element)
{
    const ice_thrift *logical = ice_thrift_get(element, PQ_ELEMENT_LOGICAL_TYPE);
    return ice_thrift_get(logical, union_choice(logical));
}

static int time_unit(const ice_thrift *element)
{
    int64_t converted = converted_type(element);

    if (details(element))
        return union_choice(ice_thrift_get(details(element), PQ_TIME_UNIT));
    if (converted == PQ_CONVERTED_TIME_MILLIS || converted == PQ_CONVERTED_TIMESTAMP_MILLIS)
        return PQ_MILLIS;
    return PQ_MICROS;
}

static ice_type_kind clock_kind(ice_parquet_node *leaf, const ice_thrift *element, bool is_time)
{
    int unit = time_unit(element);
    bool zoned = ice_thrift_int(details(element), PQ_TIME_IS_UTC, true);

    if (unit == PQ_MILLIS)
        leaf->quirk = ICE_PARQUET_MILLIS;
    else if (unit == PQ_NANOS && is_time)
        leaf->quirk = ICE_PARQUET_TIME_NANOS;
    else if (unit != PQ_MICROS && unit != PQ_NANOS)
        leaf->unsupported = "its unit of time is unknown";
    if (is_time)
        return ICE_TYPE_TIME;
    if (unit == PQ_NANOS)
        return zoned ? ICE_TYPE_TIMESTAMPTZ_NS : ICE_TYPE_TIMESTAMP_NS;
    return zoned ? ICE_TYPE_TIMESTAMPTZ : ICE_TYPE_TIMESTAMP;
}

static const ice_type *integer_type(ice_parquet_node *leaf, ice_arena *arena,
                                    const ice_thrift *element, enum pq_logical_type logical)
{
    bool is_long = leaf->physical == PQ_INT64;

    if (logical == PQ_LOGICAL_DATE && !is_long)
        return ice_type_of(ICE_TYPE_DATE);
    if (logical == PQ_LOGICAL_TIME || (logical == PQ_LOGICAL_TIMESTAMP && is_long))
        return ice_type_of(clock_kind(leaf, element, logical == PQ_LOGICAL_TIME));
    if (logical == PQ_LOGICAL_INTEGER &&
        !ice_thrift_int(details(element), PQ_INTEGER_IS_SIGNED, false) &&
        ice_thrift_int(details(element), PQ_INTEGER_BITS, 32) >= 32) {
        leaf->quirk = ICE_PARQUET_UNSIGNED;
        return is_long ? ice_type_decimal(arena, UINT64_DIGITS, 0) : ice_type_of(ICE_TYPE_LONG);
    }
    return ice_type_of(is_long ? ICE_TYPE_LONG : ICE_TYPE_INT);
}

static const ice_type *decimal_type(ice_parquet_node *leaf, ice_arena *arena,
                                    const ice_thrift *element)
{
    int64_t precision = ice_thrift_int(details(element), PQ_DECIMAL_PRECISION,
                                       ice_thrift_int(element, PQ_ELEMENT_PRECISION, 0));
    int64_t scale = ice_thrift_int(details(element), PQ_DECIMAL_SCALE,
                                   ice_thrift_int(element, PQ_ELEMENT_SCALE, 0));

    if (precision < 1 || precision > MAX_PRECISION || scale < 0 || scale > precision) {
        leaf->unsupported = "Iceberg's decimals have 1 to 38 digits, and a scale within them";
        return ice_type_of(ICE_TYPE_BINARY);
    }
    return ice_type_decimal(arena, (int)precision, (int)scale);
}

static ice_type_kind byte_array_kind(enum pq_logical_type logical)
{
    switch (logical) {
    case PQ_LOGICAL_STRING:
    case PQ_LOGICAL_ENUM:
    case PQ_LOGICAL_JSON:
        return ICE_TYPE_STRING;
    case PQ_LOGICAL_GEOMETRY:
        return ICE_TYPE_GEOMETRY;
    case PQ_LOGICAL_GEOGRAPHY:
        return ICE_TYPE_GEOGRAPHY;
    default:
        return ICE_TYPE_BINARY;
    }
}

static const ice_type *fixed_type(ice_parquet_node *leaf, ice_arena *arena,
                                  enum pq_logical_type logical)
{
    if (logical == PQ_LOGICAL_UUID && leaf->width == 16)
        return ice_type_of(ICE_TYPE_UUID);
    if (logical == PQ_LOGICAL_FLOAT16 && leaf->width == 2) {
        leaf->quirk = ICE_PARQUET_HALF_FLOAT;
        return ice_type_of(ICE_TYPE_FLOAT);
    }
    return ice_type_fixed(arena, (int)leaf->width);
}

static const ice_type *leaf_type(ice_parquet_node *leaf, ice_arena *arena,
                                 const ice_thrift *element)
{
    enum pq_logical_type logical = ice_parquet_logical_type(element);
    bool is_decimal = logical == PQ_LOGICAL_DECIMAL;

    if (logical == PQ_LOGICAL_UNKNOWN)
        return ice_type_of(ICE_TYPE_UNKNOWN);
    switch (leaf->physical) {
    case PQ_BOOLEAN:
        return ice_type_of(ICE_TYPE_BOOLEAN);
    case PQ_INT96:
        leaf->quirk = ICE_PARQUET_JULIAN;
        return ice_type_of(ICE_TYPE_TIMESTAMPTZ);
    case PQ_FLOAT:
        return ice_type_of(ICE_TYPE_FLOAT);
    case PQ_DOUBLE:
        return ice_type_of(ICE_TYPE_DOUBLE);
    case PQ_BYTE_ARRAY:
        return is_decimal ? decimal_type(leaf, arena, element)
                          : ice_type_of(byte_array_kind(logical));
    case PQ_FIXED:
        return is_decimal ? decimal_type(leaf, arena, element) : fixed_type(leaf, arena, logical);
    default:
        return is_decimal ? decimal_type(leaf, arena, element)
                          : integer_type(leaf, arena, element, logical);
    }
}

ice_status ice_parquet_leaf_parse(ice_parquet_node *leaf, ice_arena *arena,
                                  const ice_thrift *element, ice_error *err)
{
    static const uint8_t widths[] = {
        [PQ_BOOLEAN] = 1, [PQ_INT32] = 4,  [PQ_INT64] = 8,     [PQ_INT96] = 12,
        [PQ_FLOAT] = 4,   [PQ_DOUBLE] = 8, [PQ_BYTE_ARRAY] = 0};
    int64_t physical = ice_thrift_int(element, PQ_ELEMENT_TYPE, -1);
    int64_t length = ice_thrift_int(element, PQ_ELEMENT_LENGTH, 0);

    if (physical < 0 || physical > PQ_FIXED || (physical == PQ_FIXED && length < 1))
        return ice_error_set(err, ICE_CORRUPT, "the type of column %s is damaged", leaf->path);
    if (physical == PQ_FIXED && length > ICE_TYPE_MAX_FIXED_BYTES)
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "column %s has a fixed length over the limit of %d bytes", leaf->path,
                             ICE_TYPE_MAX_FIXED_BYTES);
    leaf->physical = (pq_physical)physical;
    leaf->width = physical == PQ_FIXED ? (size_t)length : widths[physical];
    leaf->field->type = leaf_type(leaf, arena, element);
    ICE_CHECK_ALLOC(leaf->field->type);
    return ICE_OK;
}
