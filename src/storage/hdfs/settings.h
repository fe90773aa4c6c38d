/* Hadoop's typed settings and its idea of the user, for HDFS, WebHDFS and the Hive Metastore. */
#ifndef ICE_STORAGE_HDFS_SETTINGS_H
#define ICE_STORAGE_HDFS_SETTINGS_H

#include "net/sasl.h"
#include "storage/storage.h"

/* NULL if unset or empty. */
const char *ice_hadoop_text(const ice_storage_settings *settings, const char *key);
bool ice_hadoop_is(const ice_storage_settings *settings, const char *key, const char *value);

/* Leaves *out alone if the key is unset. Sizes may end in k, m, g or t. */
ICE_RESULT ice_hadoop_number(int64_t *out, const ice_storage_settings *settings, const char *key,
                             ice_error *err);

/* Takes the next item, without blanks around it, off a list with commas. `*list` may be NULL. */
bool ice_hadoop_next_item(ice_slice *out, const char **list);

/* HADOOP_USER_NAME or the login name. With HADOOP_PROXY_USER, that one acts for another. */
typedef struct ice_hadoop_user {
    const char *login;
    const char *acting; /* equal to `login` without a proxy user */
} ice_hadoop_user;

ICE_RESULT ice_hadoop_user_find(ice_hadoop_user *out, ice_arena *arena, ice_error *err);

/* Whether the settings ask for Kerberos with HDFS, and with the metastore. */
bool ice_hadoop_secures_files(const ice_storage_settings *settings);
bool ice_hadoop_secures_metastore(const ice_storage_settings *settings);

/* From the catalog's kerberos.principal and kerberos.keytab, else Spark's, else the ticket cache.
 */
ICE_RESULT ice_hadoop_kerberos_new(ice_kerberos **out, const ice_storage_settings *settings,
                                   ice_error *err);

/* The weakest level that a setting such as hadoop.rpc.protection lists. */
ICE_RESULT ice_hadoop_protection(ice_sasl_level *out, const ice_storage_settings *settings,
                                 const char *key, ice_error *err);

/* A server's principal, with its host's name for _HOST; NULL when memory runs out. */
const char *ice_hadoop_principal(ice_arena *arena, const char *pattern, const ice_address *server);

#endif
