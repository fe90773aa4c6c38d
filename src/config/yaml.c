#include "config/sources.h"

#include <yaml.h>

enum {
    MAX_DEPTH = 16,
    MAX_KEY_BYTES = 4096,
};

typedef struct {
    yaml_parser_t parser;
    ice_buf path;
    ice_setting_fn visit;
    void *context;
} yaml_reader;

static ice_status next_event(yaml_event_t *event, yaml_reader *reader, ice_error *err)
{
    yaml_event_delete(event);
    if (yaml_parser_parse(&reader->parser, event))
        return ICE_OK;
    ICE_CHECK_ALLOC(reader->parser.problem); /* libyaml describes all but a lack of memory */
    return ice_error_set(err, ICE_INVALID, "line %zu: %s", reader->parser.problem_mark.line + 1,
                         reader->parser.problem);
}

static ice_status refuse(const yaml_event_t *event, const char *what, ice_error *err)
{
    return ice_error_set(err, ICE_INVALID, "line %zu: %s", event->start_mark.line + 1, what);
}

static ice_status read_mapping(yaml_reader *reader, int depth, ice_error *err);

/* No setting of ours is a list, but the file may hold others' settings. */
static ice_status skip_sequence(yaml_event_t *event, yaml_reader *reader, ice_error *err)
{
    for (int open = 1; open > 0;) {
        ICE_CHECK(next_event(event, reader, err));
        open += event->type == YAML_SEQUENCE_START_EVENT || event->type == YAML_MAPPING_START_EVENT;
        open -= event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT;
        if (open > MAX_DEPTH)
            return refuse(event, "nested too deeply", err);
    }
    return ICE_OK;
}

static ice_status read_value(yaml_event_t *event, yaml_reader *reader, int depth, ice_error *err)
{
    ICE_CHECK(next_event(event, reader, err));
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        if (event->data.scalar.length == 0)
            return ICE_OK;
        return reader->visit(reader->context, ice_buf_text(&reader->path),
                             (const char *)event->data.scalar.value, err);
    case YAML_MAPPING_START_EVENT:
        if (depth == MAX_DEPTH)
            return refuse(event, "nested too deeply", err);
        ice_buf_putc(&reader->path, ICE_YAML_SEPARATOR);
        return read_mapping(reader, depth + 1, err);
    case YAML_SEQUENCE_START_EVENT:
        return skip_sequence(event, reader, err);
    default:
        return refuse(event, "aliases are not read; write the value out", err);
    }
}

static ice_status read_mapping(yaml_reader *reader, int depth, ice_error *err)
{
    size_t path_len = reader->path.len;
    yaml_event_t event = {0};
    ice_status rc;

    for (;;) {
        ICE_TRY(next_event(&event, reader, err));
        if (event.type == YAML_MAPPING_END_EVENT)
            break;
        if (event.type != YAML_SCALAR_EVENT || path_len + event.data.scalar.length > MAX_KEY_BYTES)
            ICE_TRY(refuse(&event, "a key must be a short string", err));
        reader->path.len = path_len;
        ice_buf_puts(&reader->path, (const char *)event.data.scalar.value);
        ICE_TRY(ice_buf_check(&reader->path, err));
        ICE_TRY(read_value(&event, reader, depth, err));
    }
done:
    yaml_event_delete(&event);
    return rc;
}

ice_status ice_yaml_parse(ice_slice text, ice_setting_fn visit, void *context, ice_error *err)
{
    yaml_reader reader = {.visit = visit, .context = context};
    yaml_event_t event = {0};
    ice_status rc = ICE_OK;

    if (text.len == 0)
        return ICE_OK;
    ICE_CHECK_ALLOC(yaml_parser_initialize(&reader.parser));
    yaml_parser_set_input_string(&reader.parser, text.data, text.len);
    do {
        ICE_TRY(next_event(&event, &reader, err));
    } while (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT);

    if (event.type == YAML_MAPPING_START_EVENT)
        rc = read_mapping(&reader, 1, err);
    else if (event.type != YAML_STREAM_END_EVENT &&
             !(event.type == YAML_SCALAR_EVENT && event.data.scalar.length == 0))
        rc = refuse(&event, "expected keys such as `catalog:`", err);
done:
    yaml_event_delete(&event);
    yaml_parser_delete(&reader.parser);
    ice_buf_clear(&reader.path);
    return rc;
}
