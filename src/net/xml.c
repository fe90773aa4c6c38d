#include "net/xml.h"

#include <ctype.h>
#include <expat.h>
#include <limits.h>

enum {
    MAX_DEPTH = 16
};

typedef struct {
    XML_Parser parser;
    ice_arena *arena;
    ice_buf text;
    ice_xml *open[MAX_DEPTH];
    ice_xml **links[MAX_DEPTH + 1]; /* where the next element of each depth goes */
    int depth;
    bool stopped;
} builder;

static void stop(builder *tree)
{
    tree->stopped = true;
    XML_StopParser(tree->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    builder *tree = context;

    (void)attributes;
    if (tree->depth == MAX_DEPTH) {
        stop(tree);
        return;
    }
    ice_xml *element = ICE_ARENA_NEW(tree->arena, ice_xml, 1);
    const char *copy = ice_arena_strdup(tree->arena, name);
    if (!element || !copy) {
        tree->text.failed = true;
        stop(tree);
        return;
    }
    element->name = copy;
    *tree->links[tree->depth] = element;
    tree->links[tree->depth] = &element->next;
    tree->open[tree->depth++] = element;
    tree->links[tree->depth] = &element->children;
    tree->text.len = 0;
}

static void on_text(void *context, const char *text, int len)
{
    builder *tree = context;
    ice_buf_append(&tree->text, text, (size_t)len);
}

static void on_end(void *context, const char *name)
{
    builder *tree = context;

    (void)name;
    if (tree->stopped)
        return;
    ice_xml *element = tree->open[--tree->depth];
    element->text = element->children ? "" : ice_arena_text(tree->arena, &tree->text);
    if (!element->text) {
        tree->text.failed = true;
        stop(tree);
    }
}

static void on_doctype(void *context)
{
    stop(context);
}

ice_status ice_xml_parse(const ice_xml **out, ice_arena *arena, ice_slice text, ice_error *err)
{
    ice_xml *root = NULL;
    builder tree = {.arena = arena, .links = {&root}};
    ice_status rc;

    /* S3 sends blanks to keep a slow request alive. */
    for (; text.len && isspace(text.data[0]); text.len--)
        text.data++;
    ICE_CHECK_ALLOC(tree.parser = XML_ParserCreate(NULL));
    XML_SetUserData(tree.parser, &tree);
    XML_SetElementHandler(tree.parser, on_start, on_end);
    XML_SetCharacterDataHandler(tree.parser, on_text);
    XML_SetEndDoctypeDeclHandler(tree.parser, on_doctype);
    bool parsed = text.len <= INT_MAX && XML_Parse(tree.parser, (const char *)text.data,
                                                   (int)text.len, XML_TRUE) == XML_STATUS_OK;
    rc = ice_buf_check(&tree.text, err);
    if (rc == ICE_OK && !parsed)
        rc = ice_error_set(err, ICE_CORRUPT, "the reply is not the expected XML");
    *out = rc == ICE_OK ? root : NULL;
    XML_ParserFree(tree.parser);
    ice_buf_clear(&tree.text);
    return rc;
}

const ice_xml *ice_xml_child(const ice_xml *parent, const char *name)
{
    const ice_xml *child = parent ? parent->children : NULL;
    while (child && strcmp(child->name, name) != 0)
        child = child->next;
    return child;
}

const char *ice_xml_text(const ice_xml *parent, const char *name)
{
    const ice_xml *child = ice_xml_child(parent, name);
    return child ? child->text : NULL;
}

void ice_xml_put(ice_buf *out, const char *name, const char *text)
{
    ice_buf_printf(out, "<%s>", name);
    for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
        if (*c < ' ' || strchr("<>&", *c))
            ice_buf_printf(out, "&#%d;", *c);
        else
            ice_buf_putc(out, *c);
    }
    ice_buf_printf(out, "</%s>", name);
}
