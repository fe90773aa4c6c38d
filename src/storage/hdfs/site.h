/* One cluster as the site files describe it, and finding its active NameNode. The native client
 * and WebHDFS share it. Thread safe once loaded. */
#ifndef ICE_STORAGE_HDFS_SITE_H
#define ICE_STORAGE_HDFS_SITE_H

#include <stdatomic.h>

#include "net/socket.h"
#include "storage/hdfs/settings.h"

typedef enum ice_hdfs_contact {
    ICE_HDFS_UNTRIED,
    ICE_HDFS_SERVING,
    ICE_HDFS_GIVEN_UP, /* so that cleaning up does not wait all over again */
} ice_hdfs_contact;

typedef struct ice_hdfs_site {
    ice_storage_settings settings;
    ice_arena arena;
    ice_hadoop_user user;
    ice_kerberos *kerberos; /* NULL with simple authentication */
    bool may_fall_back;     /* to simple authentication, if the server offers nothing else */
    const char *authority;  /* a nameservice, or the one NameNode */
    bool is_nameservice;
    ICE_VEC(ice_address) namenodes;
    const char *origin; /* where the addresses came from, for errors */

    int umask;
    int64_t replication; /* these two are 0 if left to the server */
    int64_t block_size;

    int64_t failover_rounds;
    int64_t failover_min_ms;
    int64_t failover_max_ms;
    atomic_size_t active; /* index into `namenodes` */
    _Atomic ice_hdfs_contact contact;
} ice_hdfs_site;

/* `protocol` is "rpc", "http" or "https", as in dfs.namenode.rpc-address. `out` starts as {0}. */
ICE_RESULT ice_hdfs_site_load(ice_hdfs_site *out, const ice_storage_settings *settings,
                              const char *uri, const char *protocol, int default_port,
                              ice_error *err);
void ice_hdfs_site_clear(ice_hdfs_site *site);

/* ICE_DENIED unless a Kerberos ticket for `principal` may be sent to `server`. */
ICE_RESULT ice_hdfs_check_principal(const ice_hdfs_site *site, const char *principal,
                                    const ice_address *server, ice_error *err);

/* Appends a URI's path as a NameNode wants it: absolute, without doubled or trailing slashes. */
void ice_hdfs_path(ice_buf *out, const char *uri);

typedef enum ice_hdfs_answer {
    ICE_HDFS_SILENT, /* unreachable, or the connection broke */
    ICE_HDFS_STANDBY,
    ICE_HDFS_BUSY, /* ask the same one again later */
    ICE_HDFS_FINAL,
} ice_hdfs_answer;

/* *answer starts as ICE_HDFS_SILENT, and counts only with ICE_IO. */
typedef ice_status (*ice_hdfs_attempt_fn)(ice_hdfs_answer *answer, void *context,
                                          const ice_address *namenode, ice_error *err);

/* Repeats `attempt` until the active NameNode answers. Each NameNode is asked only once if the
 * call is not `patient`, or if none of them has ever shown a sign of life. */
ICE_RESULT ice_hdfs_failover(ice_hdfs_site *site, bool patient, ice_hdfs_attempt_fn attempt,
                             void *context, ice_error *err);

/* Turns a server's Java exception into an error. */
ICE_RESULT ice_hdfs_exception(ice_hdfs_answer *answer, ice_slice class_name, ice_slice message,
                              ice_error *err);

#endif
