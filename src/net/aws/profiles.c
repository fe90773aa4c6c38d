/* AWS's config and credentials files. INI libraries cut their long section names and tokens short,
 * and misread their indented sub-settings. */
#include "net/aws/internal.h"

#include <ctype.h>

static char *trim(char *text)
{
    size_t len = strlen(text);
    while (len && isspace((uint8_t)text[len - 1]))
        text[--len] = '\0';
    return text + strspn(text, " \t");
}

/* *out is NULL for a section that is no profile, such as [sso-session x]. */
static ice_status open_section(ice_map **out, ice_aws_profiles *profiles, char *header,
                               bool prefixed, ice_error *err)
{
    char *name = trim(strsep(&header, "]"));

    *out = NULL;
    if (prefixed && ice_starts_with(name, "profile") && isblank((uint8_t)name[strlen("profile")]))
        name = trim(name + strlen("profile"));
    else if (prefixed && strcmp(name, "default") != 0)
        return ICE_OK;
    *out = ice_map_get(&profiles->sections, ice_slice_of(name));
    if (!*out) {
        ICE_CHECK_ALLOC(*out = ICE_ARENA_NEW(&profiles->arena, ice_map, 1));
        ICE_CHECK_ALLOC(ice_map_put(&profiles->sections, ice_slice_of(name), *out));
    }
    return ICE_OK;
}

static ice_status parse(ice_aws_profiles *profiles, char *text, bool prefixed, ice_error *err)
{
    ice_map *section = NULL;
    size_t key_indent = SIZE_MAX;

    for (char *line; (line = strsep(&text, "\n"));) {
        size_t indent = strspn(line, " \t");
        line = trim(line);
        if (*line == '[') {
            ICE_CHECK(open_section(&section, profiles, line + 1, prefixed, err));
            key_indent = SIZE_MAX;
        } else if (section && *line != '#' && *line != ';' && strchr(line, '=') &&
                   indent <= key_indent) {
            char *key = trim(strsep(&line, "="));
            for (char *c = key; *c; c++)
                *c = (char)tolower((uint8_t)*c);
            key_indent = indent;
            ICE_CHECK_ALLOC(ice_map_put(section, ice_slice_of(key), trim(line)));
        }
    }
    return ICE_OK;
}

static ice_status load_file(ice_aws_profiles *profiles, const char *variable, const char *name,
                            ice_error *err)
{
    const char *path = ice_config_variable(variable);
    const char *home = ice_config_variable("HOME");
    ice_buf bytes = {0};
    ice_status rc;

    if (!path && !home)
        return ICE_OK;
    if (!path)
        ICE_CHECK_ALLOC(path = ice_arena_printf(&profiles->arena, "%s/.aws/%s", home, name));
    ICE_TRY(ice_config_read_file(&bytes, path, err));
    char *text = ice_arena_text(&profiles->arena, &bytes);
    ICE_TRY_ALLOC(text);
    rc = parse(profiles, text, strcmp(name, "config") == 0, err);
done:
    ice_buf_clear(&bytes);
    return rc == ICE_NO_FILE ? ICE_OK : rc;
}

ice_status ice_aws_profiles_load(ice_aws_profiles *out, ice_error *err)
{
    ICE_CHECK(load_file(out, "AWS_CONFIG_FILE", "config", err));
    return load_file(out, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err);
}

bool ice_aws_profile_exists(const ice_aws_profiles *profiles, const char *profile)
{
    return ice_map_find(&profiles->sections, ice_slice_of(profile)) != NULL;
}

const char *ice_aws_profile_value(const ice_aws_profiles *profiles, const char *profile,
                                  const char *key)
{
    const ice_map *section =
        ice_map_get(&profiles->sections, ice_slice_of(profile ? profile : "default"));
    const char *value = section ? ice_map_get(section, ice_slice_of(key)) : NULL;
    return value && *value ? value : NULL;
}

void ice_aws_profiles_clear(ice_aws_profiles *profiles)
{
    for (size_t i = 0; i < profiles->sections.entries.count; i++)
        if (profiles->sections.entries.items[i].value)
            ice_map_clear(profiles->sections.entries.items[i].value);
    ice_map_clear(&profiles->sections);
    ice_arena_clear(&profiles->arena);
}
