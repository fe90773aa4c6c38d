/* What a NameNode's refusals mean, and which of them send a call to another NameNode. */
#include "storage/hdfs/site.h"

static const struct {
    const char *name;
    ice_status status;
    ice_hdfs_answer answer;
    const char *advice;
} exceptions[] = {
    {"StandbyException", ICE_IO, ICE_HDFS_STANDBY, NULL},
    {"ObserverRetryOnActiveException", ICE_IO, ICE_HDFS_STANDBY, NULL},
    {"RetriableException", ICE_IO, ICE_HDFS_BUSY, NULL},
    {"NotReplicatedYetException", ICE_IO, ICE_HDFS_BUSY, NULL},
    {"SafeModeException", ICE_IO, ICE_HDFS_FINAL, "run this again once it has left safe mode"},
    {"FileNotFoundException", ICE_NO_FILE, ICE_HDFS_FINAL, NULL},
    {"FileAlreadyExistsException", ICE_EXISTS, ICE_HDFS_FINAL, NULL},
    {"InvalidPathException", ICE_INVALID, ICE_HDFS_FINAL,
     "HDFS allows no colon in a path, and no . or .. as a name"},
    {"AccessControlException", ICE_DENIED, ICE_HDFS_FINAL,
     "check the path's permissions, and HADOOP_USER_NAME or the Kerberos principal"},
    {"AuthorizationException", ICE_DENIED, ICE_HDFS_FINAL, NULL},
    {"SecurityException", ICE_DENIED, ICE_HDFS_FINAL, NULL},
    {"SaslException", ICE_DENIED, ICE_HDFS_FINAL,
     "check dfs.namenode.kerberos.principal, and that the clocks agree"},
    {"InvalidToken", ICE_DENIED, ICE_HDFS_FINAL, "fetch a new delegation token"},
    {"UnknownCryptoProtocolVersionException", ICE_UNSUPPORTED, ICE_HDFS_FINAL,
     "the folder is in an encryption zone, so use a webhdfs:// location"},
};

static bool is_class(ice_slice class_name, const char *name)
{
    size_t start = class_name.len;
    while (start > 0 && class_name.data[start - 1] != '.' && class_name.data[start - 1] != '$')
        start--;
    return class_name.len &&
           ice_slice_equal((ice_slice){class_name.data + start, class_name.len - start},
                           ice_slice_of(name));
}

ice_status ice_hdfs_exception(ice_hdfs_answer *answer, ice_slice class_name, ice_slice message,
                              ice_error *err)
{
    /* A stack trace follows the first line. */
    ice_slice shown = message.len ? message : class_name;
    int len = 0;
    while ((size_t)len < ICE_MIN(shown.len, (size_t)800) && shown.data[len] != '\n')
        len++;
    const char *text = len ? (const char *)shown.data : "";

    *answer = ICE_HDFS_FINAL;
    if (memmem(text, (size_t)len, "SIMPLE authentication", strlen("SIMPLE authentication")))
        return ice_error_set(err, ICE_DENIED,
                             "the cluster requires Kerberos; set HADOOP_CONF_DIR to its site "
                             "files, which set hadoop.security.authentication");
    for (size_t i = 0; i < ICE_COUNT(exceptions); i++) {
        if (!is_class(class_name, exceptions[i].name))
            continue;
        *answer = exceptions[i].answer;
        ice_error_format(err, exceptions[i].status, "%.*s", len, text);
        if (exceptions[i].advice)
            ice_error_append(err, "; %s", exceptions[i].advice);
        return exceptions[i].status;
    }
    return ice_error_set(err, ICE_IO, "%.*s", len, text);
}

ice_status ice_hdfs_failover(ice_hdfs_site *site, bool patient, ice_hdfs_attempt_fn attempt,
                             void *context, ice_error *err)
{
    const size_t count = site->namenodes.count;
    ice_error failures;
    bool alive = false;

    for (int round = 0;; round++) {
        size_t first = site->active;
        ice_error_format(&failures, ICE_IO, "no NameNode is serving");
        for (size_t i = 0; i < count; i++) {
            size_t index = (first + i) % count;
            const ice_address *namenode = &site->namenodes.items[index];
            ice_hdfs_answer answer = ICE_HDFS_SILENT;
            ice_error failure;

            ice_status rc = attempt(&answer, context, namenode, &failure);
            if (rc == ICE_OK || answer == ICE_HDFS_FINAL) {
                site->active = index;
                site->contact = ICE_HDFS_SERVING;
            }
            if (rc == ICE_OK)
                return ICE_OK;
            if (rc != ICE_IO || answer == ICE_HDFS_FINAL)
                return ice_error_set(err, rc, "%s", failure.message);

            ice_error_append(&failures, "%s %s: %s", i ? ";" : ":", namenode->text,
                             answer == ICE_HDFS_STANDBY ? "it is on standby" : failure.message);
            alive |= answer != ICE_HDFS_SILENT;
            if (answer == ICE_HDFS_BUSY) {
                site->active = index;
                break;
            }
        }

        ice_hdfs_contact contact = site->contact;
        if (!patient || contact == ICE_HDFS_GIVEN_UP || (contact == ICE_HDFS_UNTRIED && !alive))
            break;
        if (round + 1 >= site->failover_rounds) {
            site->contact = ICE_HDFS_GIVEN_UP;
            break;
        }
        ICE_CHECK(ice_runtime_backoff(site->settings.runtime, round, site->failover_min_ms,
                                      site->failover_max_ms, err));
    }
    return ice_error_set(err, ICE_IO, "%s; check the cluster, and the address in %s",
                         failures.message, site->origin);
}
