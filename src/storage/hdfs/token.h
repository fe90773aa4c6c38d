/* Delegation tokens, which YARN hands to a job in place of a Kerberos ticket. */
#ifndef ICE_STORAGE_HDFS_TOKEN_H
#define ICE_STORAGE_HDFS_TOKEN_H

#include "storage/hdfs/site.h"

typedef struct ice_hdfs_token {
    ice_slice identifier; /* empty if there is no token */
    ice_slice password;
} ice_hdfs_token;

/* Finds the cluster's token in the file that HADOOP_TOKEN_FILE_LOCATION names, if it is set. The
 * bytes go in the site's arena. */
ICE_RESULT ice_hdfs_token_find(ice_hdfs_token *out, ice_hdfs_site *site, ice_error *err);

/* Starts DIGEST-MD5 with a delegation token or a block token; as ice_sasl_new_digest(). */
ICE_RESULT ice_hdfs_token_prove(ice_sasl **out, ice_hdfs_token token, const char *protocol,
                                const char *server, ice_sasl_level least, ice_error *err);

#endif
