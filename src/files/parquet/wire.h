/* The numbers in Parquet's Thrift definitions. */
#ifndef ICE_FILES_PARQUET_WIRE_H
#define ICE_FILES_PARQUET_WIRE_H

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they are stored");

#define PQ_MAGIC "PAR1"
#define PQ_MAGIC_ENCRYPTED "PARE"
#define PQ_MAGIC_SIZE 4
#define PQ_TRAILER_SIZE 8 /* the footer's length, and the magic */

typedef enum pq_physical {
    PQ_BOOLEAN,
    PQ_INT32,
    PQ_INT64,
    PQ_INT96,
    PQ_FLOAT,
    PQ_DOUBLE,
    PQ_BYTE_ARRAY,
    PQ_FIXED,
} pq_physical;

enum pq_repetition {
    PQ_REQUIRED,
    PQ_OPTIONAL,
    PQ_REPEATED
};

enum pq_encoding {
    PQ_PLAIN = 0,
    PQ_PLAIN_DICTIONARY = 2,
    PQ_RLE = 3,
    PQ_BIT_PACKED = 4,
    PQ_DELTA_BINARY_PACKED = 5,
    PQ_DELTA_LENGTH_BYTE_ARRAY = 6,
    PQ_DELTA_BYTE_ARRAY = 7,
    PQ_RLE_DICTIONARY = 8,
    PQ_BYTE_STREAM_SPLIT = 9,
};

enum pq_codec {
    PQ_UNCOMPRESSED,
    PQ_SNAPPY,
    PQ_GZIP,
    PQ_LZO,
    PQ_BROTLI,
    PQ_LZ4,
    PQ_ZSTD,
    PQ_LZ4_RAW,
};

enum pq_page_type {
    PQ_DATA_PAGE,
    PQ_INDEX_PAGE,
    PQ_DICTIONARY_PAGE,
    PQ_DATA_PAGE_V2
};

enum pq_converted_type {
    PQ_CONVERTED_UTF8 = 0,
    PQ_CONVERTED_MAP = 1,
    PQ_CONVERTED_MAP_KEY_VALUE = 2,
    PQ_CONVERTED_LIST = 3,
    PQ_CONVERTED_ENUM = 4,
    PQ_CONVERTED_DECIMAL = 5,
    PQ_CONVERTED_DATE = 6,
    PQ_CONVERTED_TIME_MILLIS = 7,
    PQ_CONVERTED_TIME_MICROS = 8,
    PQ_CONVERTED_TIMESTAMP_MILLIS = 9,
    PQ_CONVERTED_TIMESTAMP_MICROS = 10,
    PQ_CONVERTED_UINT_8 = 11,
    PQ_CONVERTED_UINT_16 = 12,
    PQ_CONVERTED_UINT_32 = 13,
    PQ_CONVERTED_UINT_64 = 14,
    PQ_CONVERTED_JSON = 19,
};

/* Field ids, by struct. */

enum pq_logical_type {
    PQ_LOGICAL_NONE = 0,
    PQ_LOGICAL_STRING = 1,
    PQ_LOGICAL_MAP = 2,
    PQ_LOGICAL_LIST = 3,
    PQ_LOGICAL_ENUM = 4,
    PQ_LOGICAL_DECIMAL = 5,
    PQ_LOGICAL_DATE = 6,
    PQ_LOGICAL_TIME = 7,
    PQ_LOGICAL_TIMESTAMP = 8,
    PQ_LOGICAL_INTEGER = 10,
    PQ_LOGICAL_UNKNOWN = 11,
    PQ_LOGICAL_JSON = 12,
    PQ_LOGICAL_UUID = 14,
    PQ_LOGICAL_FLOAT16 = 15,
    PQ_LOGICAL_VARIANT = 16,
    PQ_LOGICAL_GEOMETRY = 17,
    PQ_LOGICAL_GEOGRAPHY = 18,
};

enum pq_decimal_type {
    PQ_DECIMAL_SCALE = 1,
    PQ_DECIMAL_PRECISION
};
enum pq_time_type {
    PQ_TIME_IS_UTC = 1,
    PQ_TIME_UNIT
};
enum pq_time_unit {
    PQ_MILLIS = 1,
    PQ_MICROS,
    PQ_NANOS
};
enum pq_integer_type {
    PQ_INTEGER_BITS = 1,
    PQ_INTEGER_IS_SIGNED
};
enum pq_variant_type {
    PQ_VARIANT_VERSION = 1
};
enum pq_column_order {
    PQ_ORDER_BY_TYPE = 1
};
enum pq_key_value {
    PQ_KEY = 1
};

enum pq_schema_element {
    PQ_ELEMENT_TYPE = 1,
    PQ_ELEMENT_LENGTH,
    PQ_ELEMENT_REPETITION,
    PQ_ELEMENT_NAME,
    PQ_ELEMENT_CHILDREN,
    PQ_ELEMENT_CONVERTED_TYPE,
    PQ_ELEMENT_SCALE,
    PQ_ELEMENT_PRECISION,
    PQ_ELEMENT_ID,
    PQ_ELEMENT_LOGICAL_TYPE,
};

enum pq_file_metadata {
    PQ_FILE_VERSION = 1,
    PQ_FILE_SCHEMA,
    PQ_FILE_ROWS,
    PQ_FILE_GROUPS,
    PQ_FILE_KEY_VALUES,
    PQ_FILE_CREATED_BY,
    PQ_FILE_COLUMN_ORDERS,
    PQ_FILE_ENCRYPTION,
};

enum pq_row_group {
    PQ_GROUP_CHUNKS = 1,
    PQ_GROUP_EXPANDED_SIZE,
    PQ_GROUP_ROWS,
    PQ_GROUP_OFFSET = 5,
    PQ_GROUP_SIZE,
};

enum pq_column_chunk {
    PQ_CHUNK_FILE = 1,
    PQ_CHUNK_OFFSET,
    PQ_CHUNK_COLUMN
};

enum pq_column_metadata {
    PQ_COLUMN_TYPE = 1,
    PQ_COLUMN_ENCODINGS,
    PQ_COLUMN_PATH,
    PQ_COLUMN_CODEC,
    PQ_COLUMN_VALUES,
    PQ_COLUMN_EXPANDED_SIZE,
    PQ_COLUMN_SIZE,
    PQ_COLUMN_DATA_OFFSET = 9,
    PQ_COLUMN_INDEX_OFFSET,
    PQ_COLUMN_DICTIONARY_OFFSET,
    PQ_COLUMN_STATISTICS,
    PQ_COLUMN_PAGE_COUNTS,
    PQ_COLUMN_BLOOM_OFFSET,
    PQ_COLUMN_BLOOM_SIZE,
};

enum pq_page_count {
    PQ_COUNT_PAGE_TYPE = 1,
    PQ_COUNT_ENCODING,
    PQ_COUNT_PAGES
};

enum pq_bloom_header {
    PQ_BLOOM_SIZE = 1,
    PQ_BLOOM_ALGORITHM,
    PQ_BLOOM_HASH,
    PQ_BLOOM_COMPRESSION
};

enum pq_statistics {
    PQ_STATISTICS_SIGNED_MAX = 1,
    PQ_STATISTICS_SIGNED_MIN,
    PQ_STATISTICS_NULLS,
    PQ_STATISTICS_MAX = 5,
    PQ_STATISTICS_MIN,
    PQ_STATISTICS_MAX_IS_EXACT,
    PQ_STATISTICS_MIN_IS_EXACT,
};

enum pq_page_header {
    PQ_PAGE_TYPE = 1,
    PQ_PAGE_EXPANDED_SIZE,
    PQ_PAGE_SIZE,
    PQ_PAGE_CRC,
    PQ_PAGE_DATA,
    PQ_PAGE_DICTIONARY = 7,
    PQ_PAGE_DATA_V2,
};

/* Dictionary page headers have the first two. */
enum pq_data_page_header {
    PQ_DATA_VALUES = 1,
    PQ_DATA_ENCODING,
    PQ_DATA_DEFINITION_ENCODING,
    PQ_DATA_REPETITION_ENCODING,
};

enum pq_data_page_header_v2 {
    PQ_V2_ENCODING = 4,
    PQ_V2_DEFINITION_SIZE,
    PQ_V2_REPETITION_SIZE,
    PQ_V2_IS_COMPRESSED,
};

#endif
