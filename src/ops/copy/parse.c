/* Reading a plan. Lines end and are trimmed as in Hadoop and Java, so that a plan means the same
 * to a copier written for Spark. */
#include <unistd.h>

#include "base/uri.h"
#include "column/text.h"
#include "files/text_stream.h"
#include "ops/copy/list.h"

enum {
    MAX_LINE_BYTES = 16384,
    READ_BYTES = 256 << 10,
    READ_AHEAD = 8 << 20,
};

typedef struct reader {
    ice_copy_list *list;
    uint32_t number;     /* of the last line, counted over all files */
    uint32_t file_start; /* its value when this file began */
    ice_buf line;
    bool after_return;
} reader;

#define malformed(...) ice_error_set(err, ICE_BAD_VALUE, __VA_ARGS__)

static char *skip_blanks(char *text)
{
    while (*text && (uint8_t)*text <= ' ')
        text++;
    return text;
}

static char *trim(char *text)
{
    text = skip_blanks(text);
    for (size_t len = strlen(text); len && (uint8_t)text[len - 1] <= ' ';)
        text[--len] = 0;
    return text;
}

/* Undoes CSV's quoting in place, with Spark's backslashes as well as "". Returns what follows the
 * field, or NULL if it never ends. */
static char *unquote(char *field)
{
    char *to = field;
    for (char *at = field + 1; *at; *to++ = *at++) {
        if ((*at == '\\' && (at[1] == '"' || at[1] == '\\')) || (*at == '"' && at[1] == '"')) {
            at++;
        } else if (*at == '"') {
            *to = 0;
            return skip_blanks(at + 1);
        }
    }
    return NULL;
}

/* Names may hold commas, so the one between them is the one that a URI follows or, if there is no
 * such comma, a path. */
static ice_status find_separator(char **out, char *line, ice_error *err)
{
    char *last[2] = {0};
    int count[2] = {0};

    *out = strchr(line, ',');
    if (!*out)
        return malformed("it has no comma; write source,target");
    for (char *comma = *out; comma; comma = strchr(comma + 1, ',')) {
        const char *next = skip_blanks(comma + 1);
        next += *next == '"';
        bool is_uri = ice_uri_split(next).scheme.len > 0;
        if (is_uri || *next == '/') {
            last[is_uri] = comma;
            count[is_uri]++;
        }
    }
    bool by_uri = count[true] > 0;
    if (count[by_uri] > 1)
        return malformed("more than one comma could end the source; write source,target, with "
                         "double quotes around a name that holds a comma");
    if (count[by_uri])
        *out = last[by_uri];
    return ICE_OK;
}

static ice_status split(char *names[2], char *line, ice_error *err)
{
    char *comma;

    if (*line == '"') {
        comma = unquote(line);
        if (!comma || *comma != ',')
            return malformed("the source's closing quote and a comma are missing");
        names[ICE_SOURCE] = line;
    } else {
        ICE_CHECK(find_separator(&comma, line, err));
        *comma = 0;
        names[ICE_SOURCE] = trim(line);
    }
    char *target = names[ICE_TARGET] = trim(comma + 1);
    if (*target == '"') {
        const char *rest = unquote(target);
        return rest && !*rest ? ICE_OK : malformed("it does not end at the target's closing quote");
    }
    /* Else `/a,/b,1024` would make a file called `b,1024`. */
    const char *name = ice_uri_basename(target);
    if (strchr(name, ',') && strcmp(name, ice_uri_basename(names[ICE_SOURCE])) != 0)
        return malformed("it has a third column; if the comma is part of the target's name, put "
                         "that in double quotes");
    return ICE_OK;
}

static ice_status check_name(const char *name, const char *side, ice_error *err)
{
    ice_uri uri = ice_uri_split(name);

    if (!*name)
        return malformed("the %s is empty", side);
    if (ice_uri_has_secret(name))
        return malformed("the %s holds a key and secret; give those in the settings instead", side);
    const char *problem = NULL;
    for (const char *at = name; *at; at++)
        if ((uint8_t)*at < ' ')
            problem = "holds a tab or another control character";
    if (!uri.scheme.len && *name != '/')
        problem = "is neither a URI nor an absolute path";
    else if (!*uri.path || ice_ends_with(name, "/") || ice_ends_with(name, "/."))
        problem = "names a folder, not a file";
    else if (ice_uri_climbs(name))
        problem = "holds `..`";
    if (!problem)
        return ICE_OK;
    /* What is not understood may be a secret in the wrong place. */
    if (strchr(name, '@'))
        return malformed("the %s %s", side, problem);
    return malformed("the %s '%s' %s", side, ice_text_excerpt(ice_slice_of(name)).text, problem);
}

bool ice_copy_plan_can_hold(const char *name)
{
    ice_slice text = ice_slice_of(name);
    return text.len < MAX_LINE_BYTES / 4 - 2 && ice_utf8_valid_prefix(text) == text.len &&
           check_name(name, "", NULL) == ICE_OK;
}

static ice_status add_line(reader *r, ice_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *names[2];

    if (r->line.len > MAX_LINE_BYTES)
        return malformed("it is over %d bytes long", MAX_LINE_BYTES);
    char *line = (char *)ice_buf_text(&r->line);
    ICE_CHECK(ice_buf_check(&r->line, err));
    if (strlen(line) != r->line.len)
        return malformed("it holds a zero byte, so this is not UTF-8 text");
    /* Joined files have marks on later lines too. */
    line = trim(ice_starts_with(line, byte_order_mark) ? line + strlen(byte_order_mark) : line);
    if (!*line || *line == '#')
        return ICE_OK;
    if (ice_utf8_valid_prefix(ice_slice_of(line)) != strlen(line))
        return malformed("it is not UTF-8 text");
    ICE_CHECK(split(names, line, err));
    ICE_CHECK(check_name(names[ICE_SOURCE], "source", err));
    ICE_CHECK(check_name(names[ICE_TARGET], "target", err));
    return ice_copy_list_add(r->list, names[ICE_SOURCE], names[ICE_TARGET], r->number, err);
}

static ice_status end_line(reader *r, ice_error *err)
{
    r->number++;
    ice_status rc = r->line.len ? add_line(r, err) : ICE_OK;
    if (rc == ICE_BAD_VALUE)
        ice_error_prefix(err, "line %u", r->number - r->file_start);
    r->line.len = 0;
    return rc;
}

static ice_status take_text(reader *r, ice_slice text, ice_error *err)
{
    for (const uint8_t *at = text.data, *end = at + text.len; at < end; at++) {
        bool continues_return = r->after_return && *at == '\n';
        r->after_return = false;
        if (continues_return)
            continue;
        const uint8_t *start = at;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        ice_buf_append(&r->line, start, (size_t)(at - start));
        ICE_CHECK(ice_buf_check(&r->line, err));
        if (at == end)
            break;
        r->after_return = *at == '\r';
        ICE_CHECK(end_line(r, err));
    }
    return r->line.len > MAX_LINE_BYTES ? end_line(r, err) : ICE_OK;
}

static ice_status read_file(reader *r, ice_storage *storage, const char *uri, ice_error *err)
{
    ice_status rc;
    ice_input *input = NULL;
    ice_text_stream *stream = NULL;
    ice_buf text = {0};

    if (uri)
        ICE_CHECK(ice_storage_open(&input, storage, uri, err));
    r->file_start = r->number;
    r->after_return = false;
    ICE_TRY(ice_text_stream_open(&stream, ice_storage_runtime(storage), input, STDIN_FILENO, NULL,
                                 READ_AHEAD, err));
    do {
        text.len = 0;
        ICE_TRY(ice_text_stream_read(&text, stream, READ_BYTES, err));
        if (text.len)
            ICE_TRY(take_text(r, ice_buf_slice(&text), err));
    } while (text.len);
    if (r->line.len)
        ICE_TRY(end_line(r, err));
done:
    if (rc == ICE_BAD_VALUE || rc == ICE_CORRUPT)
        ice_error_prefix(err, "%s", uri ? uri : "standard input");
    ice_buf_clear(&text);
    ice_text_stream_free(stream);
    ice_input_free(input);
    return rc;
}

typedef struct parts {
    ice_arena arena;
    ice_names uris;
} parts;

static ice_status add_part(void *context, const char *uri, const ice_file_info *info,
                           ice_error *err)
{
    parts *found = context;
    const char *name = ice_uri_basename(uri);

    if (info->is_folder && strcmp(name, "_temporary") == 0)
        return malformed("%s shows that Spark has not finished writing the plan", uri);
    if (!info->is_folder && ice_starts_with(name, "part-"))
        ICE_CHECK_ALLOC((uri = ice_arena_strdup(&found->arena, uri)) &&
                        ICE_VEC_PUSH(&found->uris, uri));
    return ICE_OK;
}

ice_status ice_copy_list_read(ice_copy_list *list, ice_storage *storage, const char *uri,
                              ice_error *err)
{
    reader r = {.list = list};
    parts found = {0};
    ice_file_info info = {0};

    ice_status rc = uri ? ice_storage_stat(&info, storage, uri, err) : ICE_OK;
    if (rc == ICE_OK && !info.is_folder) {
        ICE_TRY(read_file(&r, storage, uri, err));
    } else if (rc == ICE_OK || rc == ICE_NO_FILE) {
        /* Object stores have no folders to find. */
        ICE_TRY(ice_storage_list(storage, uri, false, add_part, &found, err));
        if (!found.uris.count)
            ICE_FAIL(ICE_NO_FILE,
                     info.is_folder ? "%s is a folder without part-* files; name the plan itself"
                                    : "there is no plan at %s",
                     uri);
        ICE_VEC_SORT(&found.uris, ice_names_compare);
        for (size_t i = 0; i < found.uris.count; i++)
            ICE_TRY(read_file(&r, storage, found.uris.items[i], err));
    }
    if (rc == ICE_OK)
        rc = ice_copy_list_flush(list, err);
done:
    ice_buf_clear(&r.line);
    ICE_VEC_CLEAR(&found.uris);
    ice_arena_clear(&found.arena);
    return rc;
}
