#include "transfer/transfer.h"

#include <inttypes.h>

#include "format/puffin.h"

enum {
    COMPARED_TAIL = 64 << 10,
    /* Manifests and metadata files have no footer that speaks for the rest. */
    COMPARED_WHOLE = 32 << 20,
    COMPARE_STEP = 512 << 10,
};

static ice_status read_tail(ice_buf *out, ice_input *input, size_t len, ice_error *err)
{
    len = ICE_MIN(len, (size_t)ice_input_size(input));
    uint8_t *to = ice_buf_reserve(out, len);
    ICE_CHECK_ALLOC(to);
    ICE_CHECK(ice_input_read(to, input, ice_input_size(input) - (int64_t)len, len, err));
    out->len += len;
    return ICE_OK;
}

ice_status ice_puffin_read_footer(ice_buf *out, ice_input *input, ice_error *err)
{
    size_t start = out->len, size;
    ICE_CHECK(read_tail(out, input, ICE_PUFFIN_TAIL, err));
    ice_status rc = ice_puffin_footer_size(&size, (ice_slice){out->data + start, out->len - start},
                                           ice_input_size(input), err);
    out->len = start;
    if (rc == ICE_OK)
        return read_tail(out, input, size, err);
    ice_error_prefix(err, "%s", ice_input_uri(input));
    return rc;
}

static ice_status check_parquet(ice_transfer_source *source, const ice_file_facts *facts,
                                ice_error *err)
{
    ICE_CHECK(ice_parquet_open(&source->parquet, source->input, facts->name_mapping, err));
    if (facts->record_count == ICE_NONE || facts->record_count == source->parquet->row_count)
        return ICE_OK;
    return ice_error_set(
        err, ICE_CORRUPT, "%s: its footer counts %" PRId64 " rows, but the table records %" PRId64,
        ice_input_uri(source->input), source->parquet->row_count, facts->record_count);
}

ice_status ice_transfer_open(ice_transfer_source *out, ice_storage *storage, const char *uri,
                             const ice_file_facts *facts, ice_error *err)
{
    ice_status rc = ICE_OK;
    ice_buf footer = {0};

    ICE_CHECK(ice_storage_open(&out->input, storage, uri, err));
    int64_t size = ice_input_size(out->input);
    bool resized = facts->size != ICE_NONE && size != facts->size;
    if (facts->format == ICE_FORMAT_PARQUET)
        rc = check_parquet(out, facts, err);
    else if (facts->format == ICE_FORMAT_PUFFIN)
        rc = ice_puffin_read_footer(&footer, out->input, err);
    else if (resized)
        rc = ice_error_set(err, ICE_CORRUPT, "%s: it is damaged", uri);
    if (rc == ICE_CORRUPT && resized)
        ice_error_append(err, " (it has %" PRId64 " bytes where the table records %" PRId64 "%s)",
                         size, facts->size, size < facts->size ? ", so it is truncated" : "");
    ice_buf_clear(&footer);
    return rc;
}

void ice_transfer_close(ice_transfer_source *source)
{
    ice_parquet_free(source->parquet);
    ice_input_free(source->input);
    *source = (ice_transfer_source){0};
}

ice_status ice_transfer_copy(ice_storage *storage, const char *uri, ice_write_mode mode,
                             const ice_transfer_source *source, ice_error *err)
{
    ice_status rc;
    ice_output *output = NULL;
    int64_t size = ice_input_size(source->input);

    ICE_TRY(ice_storage_create(&output, storage, uri, mode, size, err));
    ICE_TRY(ice_output_copy(output, source->input, 0, size, err));
    ICE_TRY(ice_output_commit(output, err));
done:
    ice_output_free(output);
    return rc;
}

ice_status ice_transfer_relabel(int64_t *size, ice_storage *storage, const char *uri,
                                const ice_transfer_source *source, const ice_parquet_label *labels,
                                size_t label_count, ice_error *err)
{
    ice_status rc;
    ice_output *output = NULL;
    ice_transfer_source written = {0};

    ICE_TRY(ice_storage_create(&output, storage, uri, ICE_WRITE_FRESH,
                               ice_input_size(source->input), err));
    ICE_TRY(ice_parquet_relabel(output, source->parquet, labels, label_count, err));
    ICE_TRY(ice_output_commit(output, err));
    ice_file_facts facts = {ICE_FORMAT_PARQUET, ice_output_size(output), source->parquet->row_count,
                            NULL};
    ICE_TRY(ice_transfer_open(&written, storage, uri, &facts, err));
    *size = ice_input_size(written.input);
done:
    ice_transfer_close(&written);
    ice_output_free(output);
    return rc;
}

static ice_status compare_range(bool *same, ice_input *a, ice_input *b, int64_t start, int64_t end,
                                ice_error *err)
{
    ice_status rc = ICE_OK;
    size_t step = (size_t)ICE_MIN(end - start, COMPARE_STEP);
    uint8_t *bytes = malloc(2 * step + 1);

    ICE_CHECK_ALLOC(bytes);
    for (*same = true; *same && start < end; start += (int64_t)step) {
        size_t len = ICE_MIN(step, (size_t)(end - start));
        ICE_TRY(ice_input_read(bytes, a, start, len, err));
        ICE_TRY(ice_input_read(bytes + step, b, start, len, err));
        *same = memcmp(bytes, bytes + step, len) == 0;
    }
done:
    free(bytes);
    return rc;
}

ice_status ice_transfer_matches(bool *out, ice_storage *storage, const char *uri,
                                const ice_transfer_source *source, ice_error *err)
{
    ice_status rc;
    ice_input *found = NULL;
    ice_checksum our_sum = {0}, their_sum;
    int64_t size = ice_input_size(source->input);
    int64_t footer = source->parquet ? (int64_t)source->parquet->footer.len : 0;
    int64_t tail_start = ICE_MAX(size - footer - COMPARED_TAIL, 0);

    *out = false;
    ICE_TRY(ice_storage_open(&found, storage, uri, err));
    if (ice_input_size(found) != size)
        goto done;
    ICE_TRY(compare_range(out, source->input, found, tail_start, size, err));
    if (!*out || !tail_start)
        goto done;
    ICE_TRY(ice_input_checksum(&their_sum, found, err));
    if (their_sum.kind)
        ICE_TRY(ice_input_checksum(&our_sum, source->input, err));
    if (our_sum.kind && ice_text_equal(our_sum.kind, their_sum.kind))
        *out = memcmp(our_sum.bytes, their_sum.bytes, sizeof our_sum.bytes) == 0;
    else if (!source->parquet && size <= COMPARED_WHOLE)
        rc = compare_range(out, source->input, found, 0, tail_start, err);
done:
    if (rc == ICE_OK && *out)
        rc = ice_storage_adopt(storage, uri, err);
    ice_input_free(found);
    return rc == ICE_NO_FILE && !found ? ICE_OK : rc;
}
