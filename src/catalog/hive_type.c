#include "catalog/backend.h"

static const char *primitive_name(const ice_type *type, const char *zoned)
{
    if (ice_type_is_timestamp(type))
        return ice_type_has_zone(type) ? zoned : "timestamp";
    switch (type->kind) {
    case ICE_TYPE_UNKNOWN:
        return "void";
    case ICE_TYPE_BOOLEAN:
        return "boolean";
    case ICE_TYPE_INT:
        return "int";
    case ICE_TYPE_LONG:
        return "bigint";
    case ICE_TYPE_FLOAT:
        return "float";
    case ICE_TYPE_DOUBLE:
        return "double";
    case ICE_TYPE_DATE:
        return "date";
    case ICE_TYPE_TIME:
    case ICE_TYPE_STRING:
    case ICE_TYPE_UUID:
        return "string";
    default:
        return "binary";
    }
}

void ice_hive_type_format(ice_buf *out, const ice_type *type, const char *zoned)
{
    if (type->kind == ICE_TYPE_DECIMAL) {
        ice_buf_printf(out, "decimal(%d,%d)", type->precision, type->scale);
        return;
    }
    if (!ice_type_is_nested(type)) {
        ice_buf_puts(out, primitive_name(type, zoned));
        return;
    }
    ice_buf_puts(out, type->kind == ICE_TYPE_STRUCT ? "struct<"
                      : type->kind == ICE_TYPE_LIST ? "array<"
                                                    : "map<");
    for (size_t i = 0; i < type->field_count; i++) {
        if (i > 0)
            ice_buf_putc(out, ',');
        if (type->kind == ICE_TYPE_STRUCT)
            ice_buf_printf(out, "%s:", type->fields[i].name);
        ice_hive_type_format(out, type->fields[i].type, zoned);
    }
    ice_buf_putc(out, '>');
}
