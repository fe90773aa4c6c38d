/* Finds the sources of settings, and reads each into the store. */
#include "config/config.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include "base/uri.h"
#include "config/sources.h"
#include "config/store.h"

#define MAX_FILE_BYTES ((size_t)16 << 20)
#define SPARK_CATALOG_PREFIX "spark.sql.catalog."
#define DEFAULT_CATALOG_KEY "spark.sql.defaultCatalog"

typedef struct {
    ice_config *config;
    const ice_session_options *options;
    ice_origin origin; /* of the source being read */
    size_t found;      /* settings in that source */
} loader;

/* A folder to look in: `path` below the variable's value, or alone if there is no variable. */
typedef struct {
    const char *variable;
    const char *path;
} folder;

const char *ice_config_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

ice_status ice_config_read_file(ice_buf *out, const char *path, ice_error *err)
{
    enum {
        STEP = 16384
    };
    ice_status rc = ICE_OK;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ice_error_errno(err, errno == ENOTDIR ? ENOENT : errno, "%s", path);

    for (ssize_t got = 1; got != 0;) {
        uint8_t *to = ice_buf_reserve(out, STEP);
        ICE_TRY_ALLOC(to);
        got = read(fd, to, STEP);
        if (got < 0 && errno != EINTR)
            ICE_TRY(ice_error_errno(err, errno, "%s", path));
        out->len += got > 0 ? (size_t)got : 0;
        if (out->len > MAX_FILE_BYTES)
            ICE_FAIL(ICE_INVALID, "%s is larger than 16 MiB, too large for settings", path);
    }
done:
    close(fd);
    return rc;
}

static ice_status put_spark(void *context, const char *key, const char *value, ice_error *err)
{
    loader *load = context;
    ice_config *config = load->config;

    ICE_CHECK(ice_config_put(config, &config->spark, key, value, load->origin, err));
    if (!ice_starts_with(key, SPARK_CATALOG_PREFIX))
        return ICE_OK;
    const char *rest = key + strlen(SPARK_CATALOG_PREFIX);
    size_t len = strcspn(rest, ".");
    const char *name = ice_arena_copy(&config->arena, rest, len);
    ICE_CHECK_ALLOC(name);
    return ice_config_put_catalog(config, name, rest[len] ? rest + len + 1 : "class", value,
                                  load->origin, err);
}

static ice_status put_pyiceberg(void *context, const char *path, const char *value, ice_error *err)
{
    loader *load = context;
    ice_config *config = load->config;
    char *top = ice_arena_strdup(&config->arena, path);
    ICE_CHECK_ALLOC(top);

    load->found++;
    if (strcasecmp(top, "default-catalog") == 0)
        return ice_config_put(config, &config->spark, DEFAULT_CATALOG_KEY, value, load->origin,
                              err);
    char *name = strchr(top, ICE_YAML_SEPARATOR);
    char *key = name ? strchr(name + 1, ICE_YAML_SEPARATOR) : NULL;
    if (!key)
        return ICE_OK;
    *name++ = *key++ = '\0';
    if (strcasecmp(top, "catalog") != 0)
        return ICE_OK;
    for (char *c = key; (c = strchr(c, ICE_YAML_SEPARATOR));)
        *c = '.';
    return ice_config_put_catalog(config, name, key, value, load->origin, err);
}

static ice_status put_site(void *context, const char *key, const char *value, ice_error *err)
{
    loader *load = context;
    return ice_config_put(load->config, &load->config->site, key, value, load->origin, err);
}

static ice_status load_file(loader *load, const char *path, ice_rank rank, ice_error *err)
{
    ice_buf text = {0};
    ice_status rc;

    load->origin = (ice_origin){rank, path};
    load->found = 0;
    ICE_TRY(ice_config_read_file(&text, path, err));
    if (rank == ICE_RANK_SITE_FILE)
        rc = ice_site_parse(ice_buf_slice(&text), path, put_site, load, err);
    else if (rank == ICE_RANK_SPARK_FILE)
        rc = ice_properties_parse(ice_buf_slice(&text), put_spark, load, err);
    else
        rc = ice_yaml_parse(ice_buf_slice(&text), put_pyiceberg, load, err);
    if (rc != ICE_OK)
        ice_error_prefix(err, "%s", path);
done:
    ice_buf_clear(&text);
    return rc;
}

/* Reads the first file called `name` in the folders. As in PyIceberg, an empty YAML file is passed
 * over. One that we may not read, as hive-site.xml often is, gets a warning. */
static ice_status load_first(loader *load, const folder *folders, size_t count, const char *name,
                             ice_rank rank, ice_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const char *base = folders[i].variable ? ice_config_variable(folders[i].variable) : "";
        if (!base)
            continue;
        const char *path =
            ice_arena_printf(&load->config->arena, "%s%s/%s", base, folders[i].path, name);
        ICE_CHECK_ALLOC(path);

        ice_error cause;
        ice_status rc = load_file(load, path, rank, &cause);
        if (rc == ICE_OK && (rank != ICE_RANK_YAML || load->found))
            break;
        if (rc == ICE_DENIED && load->options->on_warning)
            load->options->on_warning(load->options->context, cause.message);
        if (rc != ICE_OK && rc != ICE_NO_FILE && rc != ICE_DENIED)
            return ice_error_set(err, rc, "%s", cause.message);
    }
    return ICE_OK;
}

static ice_status load_files(loader *load, ice_error *err)
{
    static const folder homes[] = {{"PYICEBERG_HOME", ""}, {"HOME", ""}};
    static const folder spark[] = {
        {"SPARK_CONF_DIR", ""}, {"SPARK_HOME", "/conf"}, {NULL, "/etc/spark/conf"}};
    static const folder sites[] = {
        {"SPARK_CONF_DIR", ""}, {"SPARK_HOME", "/conf"},    {"HADOOP_CONF_DIR", ""},
        {"YARN_CONF_DIR", ""},  {"HIVE_CONF_DIR", ""},      {"HADOOP_HOME", "/etc/hadoop"},
        {"HIVE_HOME", "/conf"}, {NULL, "/etc/hadoop/conf"}, {NULL, "/etc/hive/conf"}};
    static const char *const site_files[] = {"core-site.xml", "hdfs-site.xml", "hive-site.xml"};

    for (size_t i = 0; i < ICE_COUNT(site_files); i++)
        ICE_CHECK(
            load_first(load, sites, ICE_COUNT(sites), site_files[i], ICE_RANK_SITE_FILE, err));
    if (load->options->properties_file) {
        const char *path = ice_arena_strdup(&load->config->arena, load->options->properties_file);
        ICE_CHECK_ALLOC(path);
        ice_status rc = load_file(load, path, ICE_RANK_SPARK_FILE, err);
        if (rc != ICE_OK) {
            ice_error_prefix(err, "--properties-file");
            return rc;
        }
    } else {
        size_t count = ice_config_variable("SPARK_CONF_DIR") ? 1 : ICE_COUNT(spark);
        ICE_CHECK(load_first(load, spark, count, "spark-defaults.conf", ICE_RANK_SPARK_FILE, err));
    }
    return load_first(load, homes, ICE_COUNT(homes), ".pyiceberg.yaml", ICE_RANK_YAML, err);
}

static ice_status load_flags(loader *load, ice_error *err)
{
    load->origin = (ice_origin){ICE_RANK_FLAG, "--conf"};
    for (size_t i = 0; i < load->options->conf.count; i++) {
        const char *pair = load->options->conf.items[i];
        size_t len = strcspn(pair, "=");
        if (len == 0 || !pair[len]) /* not quoted back, since it may be a stray secret */
            return ice_error_set(err, ICE_INVALID, "--conf number %zu is not KEY=VALUE", i + 1);
        const char *key = ice_arena_copy(&load->config->arena, pair, len);
        ICE_CHECK_ALLOC(key);
        ICE_CHECK(put_spark(load, key, pair + len + 1, err));
    }
    if (load->options->catalog)
        return put_spark(load, DEFAULT_CATALOG_KEY, load->options->catalog, err);
    return ICE_OK;
}

/* PYICEBERG_CATALOG__A__S3__ACCESS_KEY_ID is catalog, a, s3, access-key-id. */
static ice_status load_variables(loader *load, ice_error *err)
{
    static const char prefix[] = "PYICEBERG_";

    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (strncasecmp(*entry, prefix, strlen(prefix)) != 0 || !equals || !equals[1])
            continue;
        const char *name = ice_arena_copy(&load->config->arena, *entry, (size_t)(equals - *entry));
        char *path = ICE_ARENA_NEW(&load->config->arena, char, (size_t)(equals - *entry));
        ICE_CHECK_ALLOC(name && path);

        char *to = path;
        for (const char *c = name + strlen(prefix); *c; c++) {
            bool nests = c[0] == '_' && c[1] == '_';
            *to++ = (char)(nests ? ICE_YAML_SEPARATOR : *c == '_' ? '-' : tolower((uint8_t)*c));
            c += nests;
        }
        load->origin = (ice_origin){ICE_RANK_VARIABLE, name};
        ICE_CHECK(put_pyiceberg(load, path, equals + 1, err));
    }
    return ICE_OK;
}

/* *out is NULL for a user without a home. */
static ice_status find_data_home(const char **out, ice_arena *arena, ice_error *err)
{
    const char *base = ice_config_variable("ICETOW_HOME");
    const char *below = "";
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[4096];

    if (!base) {
        base = ice_config_variable("XDG_DATA_HOME");
        below = "/icetow";
    }
    if (!base) {
        base = ice_config_variable("HOME");
        below = "/.local/share/icetow";
    }
    if (!base && getpwuid_r(getuid(), &entry, strings, sizeof strings, &user) == 0 && user)
        base = user->pw_dir;
    *out = NULL;
    if (base)
        ICE_CHECK_ALLOC(*out = ice_arena_printf(arena, "%s%s", base, below));
    return ICE_OK;
}

static ice_status add_local_catalog(ice_config *config, ice_origin origin, ice_error *err)
{
    const char *home;

    if (ice_config_catalog(config, "local", "type") || ice_config_catalog(config, "local", "uri") ||
        ice_config_catalog(config, "local", "catalog-impl"))
        return ICE_OK;
    ICE_CHECK(find_data_home(&home, &config->arena, err));
    if (!home)
        return ICE_OK;
    const char *uri = ice_arena_printf(&config->arena, "sqlite:///%s/catalog.db", home);
    const char *warehouse = ice_arena_printf(&config->arena, "%s/warehouse", home);
    ICE_CHECK_ALLOC(uri && warehouse);
    ICE_CHECK(ice_uri_from_user(&warehouse, &config->arena, warehouse, err));
    ICE_CHECK(ice_config_put_catalog(config, "local", "type", "sql", origin, err));
    ICE_CHECK(ice_config_put_catalog(config, "local", "uri", uri, origin, err));
    return ice_config_put_catalog(config, "local", "warehouse", warehouse, origin, err);
}

static ice_status add_defaults(ice_config *config, ice_error *err)
{
    const ice_origin origin = {ICE_RANK_DEFAULT, "default"};

    if (ice_config_hadoop(config, NULL, "hive.metastore.uris") &&
        !ice_config_find_catalog(config, "spark_catalog"))
        ICE_CHECK(ice_config_put_catalog(config, "spark_catalog", "type", "hive", origin, err));
    ICE_CHECK(add_local_catalog(config, origin, err));
    ICE_VEC_SORT(&config->catalog_names, ice_names_compare);

    const char *name = ice_config_spark(config, DEFAULT_CATALOG_KEY);
    if (!name)
        name = ice_config_find_catalog(config, "default");
    if (!name)
        name = ice_config_find_catalog(config, "spark_catalog");
    if (!name)
        name = "local";
    const char *spelled = ice_config_find_catalog(config, name);
    config->default_catalog = spelled ? spelled : name;
    return ICE_OK;
}

ice_status ice_config_load(ice_config **out, const ice_session_options *options, ice_error *err)
{
    static const ice_session_options no_options;
    loader load = {.options = options ? options : &no_options};
    ice_status rc;

    *out = NULL;
    ICE_TRY_ALLOC(load.config = calloc(1, sizeof *load.config));
    ICE_TRY(load_files(&load, err));
    ICE_TRY(load_flags(&load, err));
    ICE_TRY(load_variables(&load, err)); /* last, so that the others spell the catalogs' names */
    ICE_TRY(ice_config_expand(load.config, err));
    ICE_TRY(add_defaults(load.config, err));
    *out = load.config;
    load.config = NULL;
done:
    ice_config_free(load.config);
    return rc;
}
