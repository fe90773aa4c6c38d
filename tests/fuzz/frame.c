#include "codec/avro.h"
#include "fuzz.h"

#define PARQUET_MAGIC "PAR1"

void fuzz_unframe_avro(ice_buf *out, ice_slice file)
{
    ice_avro_file *opened;

    MUST(ice_avro_open(&opened, file, &problem));
    ice_buf_putc(out, (uint8_t)ice_cursor_zigzag(&opened->blocks));
    ice_slice records = ice_avro_bytes(&opened->blocks);
    ice_buf_append(out, records.data, records.len);
    ice_avro_free(opened);
}

void fuzz_frame_avro(ice_buf *out, const ice_avro_file *header, ice_slice input)
{
    ice_avro_writer writer;

    ice_avro_writer_init(&writer, header);
    writer.record_count = (int64_t)fuzz_choose(&input, 8);
    ice_buf_append(&writer.block, input.data, input.len);
    MUST(ice_avro_writer_finish(&writer, &problem));
    ice_buf_append(out, writer.out.data, writer.out.len);
    ice_avro_writer_clear(&writer);
}

/* The footer's offset takes the place of the first magic. */
void fuzz_unframe_parquet(ice_buf *out, ice_slice file)
{
    uint32_t footer_len;

    memcpy(&footer_len, file.data + file.len - 8, sizeof footer_len);
    const uint32_t offset = (uint32_t)file.len - 8 - footer_len;
    ice_buf_append(out, &offset, sizeof offset);
    ice_buf_append(out, file.data + 4, file.len - 12);
}

void fuzz_frame_parquet(ice_buf *out, ice_slice input)
{
    uint32_t offset = UINT32_MAX;

    if (input.len >= sizeof offset)
        memcpy(&offset, input.data, sizeof offset);
    ice_buf_append(out, input.data, input.len);
    if (offset < sizeof offset || offset > input.len)
        return;
    const uint32_t footer_len = (uint32_t)input.len - offset;
    memcpy(out->data, PARQUET_MAGIC, sizeof offset);
    ice_buf_append(out, &footer_len, sizeof footer_len);
    ice_buf_puts(out, PARQUET_MAGIC);
}
