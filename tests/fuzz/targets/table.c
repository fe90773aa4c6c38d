/* Whole commands on the sample table, with one of its files replaced. */
#include "../fuzz.h"
#include "../sandbox.h"
#include "codec/avro.h"

static const sandbox_file *newest_metadata(void)
{
    const sandbox_file *file, *newest = NULL;

    for (size_t i = 0; (file = sandbox_file_at(i)); i++)
        newest = ice_ends_with(file->path, ".metadata.json") ? file : newest;
    REQUIRE(newest);
    return newest;
}

static ice_status run_metadata(ice_slice input, ice_error *err)
{
    size_t command = fuzz_choose(&input, sample_command_count);

    sandbox_put(newest_metadata()->path, input);
    return sample_run_command(command, err);
}

static void seed_metadata(fuzz_seeds *out)
{
    /* Those that the sample lacks, so that mutations can bring them in. */
    static const char old[] =
        "{'format-version':1,'location':'/lake/db/t','last-updated-ms':1,'last-column-id':6,"
        "'schema':{'type':'struct','fields':[{'id':1,'name':'id','required':true,'type':'long'},"
        "{'id':2,'name':'u','required':false,'type':'uuid','doc':'d',"
        "'initial-default':'f79c3e09-677c-4bbd-a479-3f349cb785e7'},"
        "{'id':3,'name':'f','required':false,'type':'fixed[2]','write-default':'00ff'},"
        "{'id':4,'name':'g','required':false,'type':'geometry(srid:1)'},"
        "{'id':5,'name':'t','required':false,'type':'timestamp_ns'},"
        "{'id':6,'name':'v','required':false,'type':'time'}]},"
        "'partition-spec':[{'name':'b','transform':'bucket[3]','source-id':1},"
        "{'name':'y','transform':'year','source-id':5},{'name':'z','transform':'void',"
        "'source-id':2}],'default-sort-order-id':1,'sort-orders':[{'order-id':1,'fields':["
        "{'source-id':1,'transform':'identity','direction':'desc','null-order':'nulls-first'}]}],"
        "'properties':{'schema.name-mapping.default':'[]','write.object-storage.enabled':'true',"
        "'write.data.path':'/data','write.target-file-size-bytes':'100',"
        "'write.metadata.delete-after-commit.enabled':'true',"
        "'write.metadata.previous-versions-max':'1','write.metadata.metrics.default':'truncate(1)',"
        "'write.parquet.bloom-filter-enabled.column.id':'true','write.parquet.page-row-limit':'1',"
        "'history.expire.max-ref-age-ms':'5','commit.manifest.min-count-to-merge':'1'},"
        "'current-snapshot-id':1,'snapshots':[{'snapshot-id':1,'timestamp-ms':1,'manifests':[]}],"
        "'statistics':[{'snapshot-id':1,'statistics-path':'/lake/db/t/s','file-size-in-bytes':1}]}";
    ice_buf text = {0};

    for (uint8_t command = 0; command < (uint8_t)sample_command_count; command++)
        fuzz_add_seed(out, ICE_KEY(command), newest_metadata()->bytes);
    ice_buf_putc(&text, 0);
    for (const char *at = old; *at; at++)
        ice_buf_putc(&text, *at == '\'' ? '"' : (uint8_t)*at);
    fuzz_add_seed(out, (ice_slice){0}, ice_buf_slice(&text));
    ice_buf_clear(&text);
}

/* The sample's manifest lists, manifests and data files; NULL past the last. */
static const sandbox_file *table_file(size_t index)
{
    const sandbox_file *file;

    for (size_t i = 0; (file = sandbox_file_at(i)); i++)
        if ((ice_ends_with(file->path, ".avro") || ice_ends_with(file->path, ".parquet")) &&
            !index--)
            break;
    return file;
}

static ice_status run_table(ice_slice input, ice_error *err)
{
    size_t command = fuzz_choose(&input, sample_command_count);
    const sandbox_file *file = table_file(fuzz_choose(&input, 16));
    ice_avro_file *header;
    ice_buf whole = {0};

    if (!file)
        return ice_error_set(err, ICE_NO_FILE, "the sample has fewer files");
    if (ice_avro_open(&header, file->bytes, NULL) == ICE_OK)
        fuzz_frame_avro(&whole, header, input);
    else
        fuzz_frame_parquet(&whole, input);
    ice_avro_free(header);
    sandbox_put(file->path, ice_buf_slice(&whole));
    ice_status rc = sample_run_command(command, err);
    ice_buf_clear(&whole);
    return rc;
}

static void seed_table(fuzz_seeds *out)
{
    const sandbox_file *file;

    for (size_t i = 0; (file = table_file(i)); i++) {
        ice_buf bare = {0};
        if (ice_ends_with(file->path, ".avro"))
            fuzz_unframe_avro(&bare, file->bytes);
        else
            fuzz_unframe_parquet(&bare, file->bytes);
        for (size_t command = 0; command < sample_command_count; command++)
            fuzz_add_seed(out, (ice_slice){(uint8_t[]){command, i}, 2}, ice_buf_slice(&bare));
        ice_buf_clear(&bare);
    }
}

const fuzz_target fuzz_metadata = {"metadata", run_metadata, seed_metadata, NULL};
const fuzz_target fuzz_table = {"table", run_table, seed_table, NULL};
