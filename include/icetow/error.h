/* How every icetow call reports failure. */
#ifndef ICETOW_ERROR_H
#define ICETOW_ERROR_H

#ifdef __cplusplus
#define ICE_API extern "C" __attribute__((visibility("default")))
#else
#define ICE_API __attribute__((visibility("default")))
#endif

#define ICE_MUST_CHECK __attribute__((warn_unused_result))

typedef enum ice_status {
    ICE_OK = 0,
    ICE_INVALID,         /* a wrong argument, setting or expression */
    ICE_NOT_FOUND,       /* no such catalog, namespace, table, snapshot or ref */
    ICE_NO_FILE,         /* no such file or folder */
    ICE_EXISTS,          /* the file, table or namespace is already there */
    ICE_DENIED,          /* credentials are missing, wrong or not enough */
    ICE_IO,              /* a disk, the network or a server failed */
    ICE_NO_MEMORY,       /* an allocation failed */
    ICE_CORRUPT,         /* a stored file is damaged, or breaks its format or a limit */
    ICE_BAD_VALUE,       /* a value does not fit its column */
    ICE_UNSUPPORTED,     /* valid, but icetow cannot do it exactly */
    ICE_REFUSED,         /* a safety rule stopped the operation */
    ICE_TOO_FEW_ROWS,    /* the source would empty or shrink the target */
    ICE_CONFLICT,        /* another writer got there first; nothing was committed */
    ICE_UNKNOWN_OUTCOME, /* the commit may have landed; delete nothing */
    ICE_CANCELLED,
} ice_status;

/* Owned by the caller, so reporting needs no allocation; any call takes NULL instead. Read it only
 * after a failure. The message holds no secret. */
typedef struct ice_error {
    ice_status status;
    char message[2048];
} ice_error;

#endif
