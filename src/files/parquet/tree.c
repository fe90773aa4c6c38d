#include "files/parquet/tree.h"

typedef struct parser {
    ice_parquet_tree *tree;
    ice_arena *arena;
    size_t next; /* element */
    ice_error *err;
} parser;

/* Where a node stands: below which element, and at which levels. */
typedef struct place {
    size_t parent;
    const char *path;
    int depth;
    uint8_t repetition;
    uint8_t slot;
    uint8_t definition;
} place;

static ice_status malformed(const parser *p)
{
    return ice_error_set(p->err, ICE_CORRUPT, "the schema in its footer is damaged");
}

static const ice_thrift *peek(const parser *p, size_t ahead)
{
    return ice_thrift_at(p->tree->elements, p->next + ahead);
}

static int64_t children_of(const ice_thrift *element)
{
    return ice_thrift_int(element, PQ_ELEMENT_CHILDREN, 0);
}

static bool is_group(const ice_thrift *element)
{
    return children_of(element) != 0 || !ice_thrift_get(element, PQ_ELEMENT_TYPE);
}

static bool is_repeated(const ice_thrift *element)
{
    return ice_thrift_int(element, PQ_ELEMENT_REPETITION, PQ_REQUIRED) == PQ_REPEATED;
}

static void take(parser *p, place *at)
{
    p->tree->parents[p->next] = at->parent;
    at->parent = p->next++;
}

static place inside_repetition(place at)
{
    at.repetition++;
    at.slot = ++at.definition;
    return at;
}

static ice_status make_nested(ice_parquet_node *node, parser *p, ice_type_kind kind, int64_t count)
{
    ice_error *err = p->err;

    if (count < 0 || (uint64_t)count > ice_thrift_count(p->tree->elements) - p->next)
        return malformed(p);
    ice_field *fields = ICE_ARENA_NEW(p->arena, ice_field, (size_t)count);
    node->children = ICE_ARENA_NEW(p->arena, ice_parquet_node, (size_t)count);
    ICE_CHECK_ALLOC(fields && node->children);
    node->child_count = (size_t)count;
    for (size_t i = 0; i < node->child_count; i++)
        node->children[i].field = &fields[i];
    node->field->type = ice_type_nested(p->arena, kind, fields, node->child_count);
    ICE_CHECK_ALLOC(node->field->type);
    return ICE_OK;
}

static ice_status parse_node(ice_parquet_node *node, parser *p, place at, bool as_element);

static ice_status parse_children(ice_parquet_node *node, parser *p, place at, ice_type_kind kind,
                                 int64_t count)
{
    ICE_CHECK(make_nested(node, p, kind, count));
    for (size_t i = 0; i < node->child_count; i++)
        ICE_CHECK(parse_node(&node->children[i], p, at, false));
    return ICE_OK;
}

/* The next element is repeated, and is itself the list's element. */
static ice_status parse_bare_list(ice_parquet_node *node, parser *p, place at)
{
    p->tree->standard = false;
    ICE_CHECK(make_nested(node, p, ICE_TYPE_LIST, 1));
    ICE_CHECK(parse_node(node->children, p, inside_repetition(at), true));
    node->children->field->name = "element";
    return ICE_OK;
}

/* The format's rules for lists from before the three-level shape. */
static bool next_is_bare_element(const parser *p, const char *list_name)
{
    const char *name = ice_thrift_string(peek(p, 0), PQ_ELEMENT_NAME);

    if (!name || children_of(peek(p, 0)) != 1 || is_repeated(peek(p, 1)))
        return true;
    return strcmp(name, "array") == 0 ||
           (ice_starts_with(name, list_name) && strcmp(name + strlen(list_name), "_tuple") == 0);
}

static ice_status parse_collection(ice_parquet_node *node, parser *p, place at, bool is_map)
{
    int64_t count = children_of(peek(p, 0));

    if (!is_map && next_is_bare_element(p, node->field->name))
        return parse_bare_list(node, p, at);
    if (count != 1 && count != 2)
        return malformed(p);
    take(p, &at);
    ICE_CHECK(parse_children(node, p, inside_repetition(at),
                             count == 2 ? ICE_TYPE_MAP : ICE_TYPE_LIST, count));
    if (count == 2) {
        node->children[0].field->name = "key";
        node->children[0].field->required = true;
        node->children[1].field->name = "value";
    } else {
        node->children[0].field->name = "element";
        p->tree->standard &= !is_map;
    }
    return ICE_OK;
}

static ice_status parse_group(ice_parquet_node *node, parser *p, place at, const ice_thrift *group)
{
    enum pq_logical_type logical = ice_parquet_logical_type(group);
    int64_t count = children_of(group);

    if ((logical == PQ_LOGICAL_LIST || logical == PQ_LOGICAL_MAP) && count == 1 &&
        is_repeated(peek(p, 0)))
        return parse_collection(node, p, at, logical == PQ_LOGICAL_MAP);
    ICE_CHECK(parse_children(node, p, at, ICE_TYPE_STRUCT, count));
    if (logical == PQ_LOGICAL_VARIANT)
        node->field->type = ice_type_of(ICE_TYPE_VARIANT);
    return ICE_OK;
}

static ice_status parse_node(ice_parquet_node *node, parser *p, place at, bool as_element)
{
    ice_error *err = p->err;
    ice_parquet_tree *tree = p->tree;
    const ice_thrift *element = peek(p, 0);
    const char *name = ice_thrift_string(element, PQ_ELEMENT_NAME);
    int64_t repetition = ice_thrift_int(element, PQ_ELEMENT_REPETITION, -1);

    if (!name || repetition < PQ_REQUIRED || repetition > PQ_REPEATED)
        return malformed(p);
    if (++at.depth > ICE_TYPE_MAX_DEPTH)
        return ice_error_set(err, ICE_CORRUPT, "its schema is nested deeper than %d levels",
                             ICE_TYPE_MAX_DEPTH);
    at.definition += repetition == PQ_OPTIONAL;
    at.path = at.path ? ice_arena_printf(p->arena, "%.200s.%.200s", at.path, name) : name;
    ICE_CHECK_ALLOC(at.path);
    tree->has_ids |= ice_thrift_get(element, PQ_ELEMENT_ID) != NULL;
    *node->field = (ice_field){
        .id = (int32_t)ice_thrift_int(element, PQ_ELEMENT_ID, ICE_PARQUET_NO_ID),
        .name = name,
        .required = repetition != PQ_OPTIONAL,
    };
    node->path = at.path;
    node->element = p->next;
    node->first_leaf = tree->leaves.count;
    node->repetition = at.repetition;
    node->slot = at.slot;
    node->present = at.definition;

    if (repetition == PQ_REPEATED && !as_element) {
        ICE_CHECK(parse_bare_list(node, p, at));
        node->children->field->id = ICE_PARQUET_NO_ID;
    } else if (is_group(element)) {
        take(p, &at);
        ICE_CHECK(parse_group(node, p, at, element));
    } else {
        take(p, &at);
        ICE_CHECK(ice_parquet_leaf_parse(node, p->arena, element, err));
        tree->leaves.items[tree->leaves.count++] = node;
        tree->standard &= node->quirk == ICE_PARQUET_NO_QUIRK && !node->unsupported;
    }
    node->leaf_count = tree->leaves.count - node->first_leaf;
    node->field->required &= node->leaf_count > 0;
    return ICE_OK;
}

ice_status ice_parquet_tree_parse(ice_parquet_tree **out, ice_arena *arena,
                                  const ice_thrift *elements, ice_error *err)
{
    size_t count = ice_thrift_count(elements);
    ice_parquet_tree *tree = ICE_ARENA_NEW(arena, ice_parquet_tree, 1);
    parser p = {tree, arena, 1, err};

    *out = tree;
    ICE_CHECK_ALLOC(tree);
    tree->elements = elements;
    tree->standard = true;
    tree->root.path = "";
    tree->root.field = ICE_ARENA_NEW(arena, ice_field, 1);
    tree->parents = ICE_ARENA_NEW(arena, size_t, count);
    tree->leaves.items = ICE_ARENA_NEW(arena, ice_parquet_node *, count);
    ICE_CHECK_ALLOC(tree->root.field && tree->parents && tree->leaves.items);
    if (!count)
        return malformed(&p);
    ICE_CHECK(parse_children(&tree->root, &p, (place){0}, ICE_TYPE_STRUCT,
                             children_of(ice_thrift_at(elements, 0))));
    tree->root.leaf_count = tree->leaves.count;
    return p.next == count ? ICE_OK : malformed(&p);
}

static void number_fields(ice_parquet_node *node, int32_t *last_id)
{
    size_t count = node->field->type->field_count;

    for (size_t i = 0; i < count; i++)
        node->children[i].field->id = ++*last_id;
    for (size_t i = 0; i < count; i++)
        number_fields(&node->children[i], last_id);
}

static json_object *find_mapped(json_object *mapping, const char *name, size_t likely)
{
    size_t count = ice_json_length(mapping);

    for (size_t i = 0; i < count; i++) {
        json_object *entry = ice_json_at(mapping, (likely + i) % count);
        json_object *names = ice_json_get(entry, "names");
        for (size_t n = 0; n < ice_json_length(names); n++) {
            json_object *known = ice_json_at(names, n);
            if (json_object_is_type(known, json_type_string) &&
                strcmp(json_object_get_string(known), name) == 0)
                return entry;
        }
    }
    return NULL;
}

static void map_fields(ice_parquet_node *node, json_object *mapping)
{
    for (size_t i = 0; i < node->field->type->field_count; i++) {
        ice_field *field = node->children[i].field;
        json_object *entry = find_mapped(mapping, field->name, i);
        field->id = (int32_t)ice_json_int(entry, "field-id", ICE_PARQUET_NO_ID);
        map_fields(&node->children[i], ice_json_get(entry, "fields"));
    }
}

void ice_parquet_tree_assign_ids(ice_parquet_tree *tree, json_object *name_mapping)
{
    int32_t last_id = 0;

    if (name_mapping)
        map_fields(&tree->root, name_mapping);
    else
        number_fields(&tree->root, &last_id);
}

const ice_parquet_node *ice_parquet_node_child(const ice_parquet_node *node, int32_t id,
                                               size_t likely)
{
    for (size_t i = 0; id != ICE_PARQUET_NO_ID && i < node->child_count; i++) {
        const ice_parquet_node *child = &node->children[(likely + i) % node->child_count];
        if (child->field->id == id)
            return child;
    }
    return NULL;
}

const ice_parquet_node *ice_parquet_node_stored(const ice_parquet_node *node, const ice_type *type,
                                                size_t index)
{
    size_t stored = index;

    if (node->child_count == type->field_count)
        return &node->children[index];
    for (size_t i = 0; i < index; i++)
        stored -= type->fields[i].type->kind == ICE_TYPE_UNKNOWN;
    return type->fields[index].type->kind == ICE_TYPE_UNKNOWN ? NULL : &node->children[stored];
}

static void push_path(ice_thrift_builder *builder, ice_thrift *path, const ice_parquet_tree *tree,
                      const ice_thrift *elements, size_t element)
{
    if (tree->parents[element])
        push_path(builder, path, tree, elements, tree->parents[element]);
    ice_slice name = ice_thrift_bytes(ice_thrift_at(elements, element), PQ_ELEMENT_NAME);
    ice_thrift_push(builder, path, ice_thrift_new_bytes(builder, name));
}

void ice_parquet_set_path(ice_thrift_builder *builder, ice_thrift *column,
                          const ice_parquet_tree *tree, const ice_thrift *elements,
                          const ice_parquet_node *leaf)
{
    ice_thrift *path = ice_thrift_new_list(builder, ICE_THRIFT_STRING);

    push_path(builder, path, tree, elements, leaf->element);
    ice_thrift_set(builder, column, PQ_COLUMN_PATH, path);
}
