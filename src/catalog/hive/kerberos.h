/* Kerberos on a connection to the metastore, as Thrift's SASL transport does it. */
#ifndef ICE_CATALOG_HIVE_KERBEROS_H
#define ICE_CATALOG_HIVE_KERBEROS_H

#include "catalog/hive/client.h"

ICE_RESULT ice_hive_authenticate(ice_socket *socket, const ice_hive_client *client,
                                 const ice_address *address, ice_error *err);

#endif
