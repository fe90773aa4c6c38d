/* CRCs. Start with 0, and pass a result back in to go on with more bytes. */
#ifndef ICE_CODEC_CHECKSUM_H
#define ICE_CODEC_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* As in gzip, Parquet, Avro and Puffin. */
uint32_t ice_crc32(uint32_t crc, const void *data, size_t len);

/* Castagnoli's, as in HDFS and S3. */
uint32_t ice_crc32c(uint32_t crc, const void *data, size_t len);

/* As in NVMe and S3. */
uint64_t ice_crc64_nvme(uint64_t crc, const void *data, size_t len);

#endif
