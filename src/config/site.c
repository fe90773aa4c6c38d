#include "config/sources.h"

#include <ctype.h>
#include <expat.h>

#include "base/uri.h"

enum {
    MAX_INCLUDES = 64
};

typedef struct {
    ice_setting_fn visit;
    void *context;
    int includes;
    ice_error *err;
} site_sink;

typedef struct {
    site_sink *sink;
    const char *path;
    XML_Parser parser;
    ice_buf name;
    ice_buf value;
    ice_buf *field; /* where text goes; NULL outside <name> and <value> */
    ice_status status;
} site_reader;

static ice_status parse(site_sink *sink, ice_slice text, const char *path);

static const char *trimmed(ice_buf *buf)
{
    while (buf->len && isspace(buf->data[buf->len - 1]))
        buf->len--;
    const char *text = ice_buf_text(buf);
    return text + strspn(text, " \t\r\n");
}

static void stop_on_failure(site_reader *reader, ice_status status)
{
    if (status != ICE_OK && reader->status == ICE_OK) {
        reader->status = status;
        XML_StopParser(reader->parser, XML_FALSE);
    }
}

static ice_status include(site_reader *reader, const char *href)
{
    ice_error *err = reader->sink->err;
    ice_arena arena = {0};
    ice_buf text = {0};
    ice_status rc;

    const char *path = ice_uri_split(href).path;
    if (++reader->sink->includes > MAX_INCLUDES)
        ICE_FAIL(ICE_INVALID, "more than %d includes; does a file include itself?", MAX_INCLUDES);
    if (path[0] != '/') {
        const char *folder = ice_uri_parent(&arena, reader->path);
        ICE_TRY_ALLOC(folder && (path = ice_uri_join(&arena, folder, path)));
    }
    rc = ice_config_read_file(&text, path, err);
    if (rc == ICE_OK)
        rc = parse(reader->sink, ice_buf_slice(&text), path);
    else if (rc == ICE_NO_FILE) /* the usual way to make a file optional */
        rc = ICE_OK;
done:
    ice_buf_clear(&text);
    ice_arena_clear(&arena);
    return rc;
}

static void on_start(void *context, const char *element, const char **attributes)
{
    site_reader *reader = context;

    if (strcmp(element, "property") == 0)
        reader->name.len = reader->value.len = 0;
    reader->field = strcmp(element, "name") == 0    ? &reader->name
                    : strcmp(element, "value") == 0 ? &reader->value
                                                    : NULL;
    for (; attributes[0]; attributes += 2) {
        if (ice_ends_with(element, ":include") && strcmp(attributes[0], "href") == 0)
            stop_on_failure(reader, include(reader, attributes[1]));
        else if (strcmp(attributes[0], "name") == 0)
            ice_buf_puts(&reader->name, attributes[1]);
        else if (strcmp(attributes[0], "value") == 0)
            ice_buf_puts(&reader->value, attributes[1]);
    }
}

static void on_text(void *context, const char *text, int len)
{
    site_reader *reader = context;
    if (reader->field)
        ice_buf_append(reader->field, text, (size_t)len);
}

static void on_end(void *context, const char *element)
{
    site_reader *reader = context;
    site_sink *sink = reader->sink;

    reader->field = NULL;
    if (strcmp(element, "property") != 0)
        return;
    const char *name = trimmed(&reader->name);
    const char *value = trimmed(&reader->value);
    if (reader->name.failed || reader->value.failed)
        stop_on_failure(reader, ice_error_no_memory(sink->err));
    else if (*name && *value)
        stop_on_failure(reader, sink->visit(sink->context, name, value, sink->err));
}

static ice_status parse(site_sink *sink, ice_slice text, const char *path)
{
    site_reader reader = {.sink = sink, .path = path};
    ice_error *err = sink->err;

    if (text.len == 0)
        return ICE_OK;
    ICE_CHECK_ALLOC(reader.parser = XML_ParserCreate(NULL));
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    if (XML_Parse(reader.parser, (const char *)text.data, (int)text.len, XML_TRUE) !=
            XML_STATUS_OK &&
        reader.status == ICE_OK)
        reader.status = ice_error_set(
            err, ICE_INVALID, "line %lu of %s: %s", XML_GetCurrentLineNumber(reader.parser),
            ice_uri_basename(path), XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    ice_buf_clear(&reader.name);
    ice_buf_clear(&reader.value);
    return reader.status;
}

ice_status ice_site_parse(ice_slice text, const char *path, ice_setting_fn visit, void *context,
                          ice_error *err)
{
    site_sink sink = {.visit = visit, .context = context, .err = err};
    return parse(&sink, text, path);
}
