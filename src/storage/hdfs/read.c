/* Reading files: where their blocks are, and moving on to another replica when one fails. */
#include <inttypes.h>

#include "storage/hdfs/replica.h"

enum {
    LOCATION_REFRESHES = 3
};

/* Unchanged once open, so threads share it. */
typedef struct hdfs_input {
    ice_namenode_call locations; /* the blocks lie in its reply */
    ICE_VEC(ice_hdfs_block) blocks;
} hdfs_input;

/* What to get from a block: a range of bytes or, if `out` is NULL, its CRC. */
typedef struct block_job {
    uint8_t *out;
    int64_t offset;
    size_t len;
    uint32_t crc;
    bool crc_known;
} block_job;

/* Gives a LocatedBlocksProto. */
static ice_status locate(ice_slice *out, ice_namenode_call *call, const ice_input *input,
                         int64_t offset, int64_t len, ice_error *err)
{
    ice_hdfs_cluster *cluster = input->store->state;
    ice_namenode_put_path(&call->request, 1, input->uri);
    ice_proto_put_int(&call->request, 2, offset);
    ice_proto_put_int(&call->request, 3, len);
    ICE_CHECK(ice_namenode_send(call, &cluster->namenode, "getBlockLocations", err));
    *out = ice_proto_bytes(call->reply, 1);
    return out->data ? ICE_OK : ice_error_set(err, ICE_NO_FILE, "no such file");
}

ice_status ice_hdfs_open(ice_input *input, ice_error *err)
{
    hdfs_input *file = input->state = calloc(1, sizeof(*file));
    ice_slice located;

    ICE_CHECK_ALLOC(file);
    ICE_CHECK(locate(&located, &file->locations, input, 0, INT64_MAX, err));
    if (ice_proto_has(located, 6) || ice_proto_has(located, 7))
        return ice_error_set(err, ICE_UNSUPPORTED,
                             "the file is %s, which the hdfs:// client cannot read; reach it "
                             "through webhdfs://",
                             ice_proto_has(located, 6) ? "in an encryption zone" : "erasure-coded");
    if (ice_proto_int(located, 3, 0))
        return ice_error_set(err, ICE_IO,
                             "the file is still open for writing, so its length is not settled; "
                             "wait for its writer, or run `hdfs debug recoverLease -path` on it");

    ice_cursor blocks = ice_cursor_of(located);
    input->size = 0;
    for (ice_proto_value value; ice_proto_next(&value, &blocks, 2);) {
        ice_hdfs_block block;
        ICE_CHECK(ice_hdfs_block_parse(&block, value.bytes, err));
        if (block.offset != input->size || block.offset > INT64_MAX / 2)
            break;
        input->size += block.size;
        ICE_CHECK_ALLOC(!block.size || ICE_VEC_PUSH(&file->blocks, block));
    }
    if (input->size != ice_proto_int(located, 1, -1))
        return ice_error_set(err, ICE_CORRUPT,
                             "the file's blocks do not add up to its length; run `hdfs fsck`");
    return ICE_OK;
}

void ice_hdfs_close_input(ice_input *input)
{
    hdfs_input *file = input->state;
    ice_namenode_call_clear(&file->locations);
    ICE_VEC_CLEAR(&file->blocks);
    free(file);
}

static void put_suspects_last(ice_hdfs_replicas *replicas, ice_hdfs_cluster *cluster)
{
    for (size_t i = 0, trusted = 0; i < replicas->count; i++) {
        ice_hdfs_replica replica = replicas->items[i];
        if (!ice_hdfs_is_suspect(cluster, &replica)) {
            replicas->items[i] = replicas->items[trusted];
            replicas->items[trusted++] = replica;
        }
    }
}

/* ICE_CORRUPT if there is no replica or each is damaged, and ICE_IO if some were out of reach. */
static ice_status try_replicas(block_job *job, const ice_input *input, const ice_hdfs_block *block,
                               ice_error *err)
{
    ice_hdfs_cluster *cluster = input->store->state;
    ice_hdfs_replicas replicas = {0};
    ice_status verdict = ICE_CORRUPT;
    ice_error failures;
    ice_error failure;
    ice_status rc;

    ICE_TRY(ice_hdfs_block_replicas(&replicas, cluster, block, err));
    put_suspects_last(&replicas, cluster);
    ice_error_format(&failures, verdict, "block blk_%" PRId64 " %s", block->id,
                     replicas.count ? "cannot be read" : "is missing: no live DataNode has it");
    for (size_t i = 0; i < replicas.count; i++) {
        const ice_hdfs_replica *replica = &replicas.items[i];
        rc = job->out ? ice_hdfs_replica_read(job->out, cluster, block, replica, job->offset,
                                              job->len, &failure)
                      : ice_hdfs_replica_crc(&job->crc, &job->crc_known, cluster, block, replica,
                                             &failure);
        if (rc == ICE_OK)
            goto done;
        if (rc != ICE_IO && rc != ICE_CORRUPT)
            ICE_FAIL(rc, "DataNode %s: %s", replica->address.text, failure.message);
        if (rc == ICE_IO)
            verdict = ICE_IO;
        ice_error_append(&failures, "%s DataNode %s: %s", i ? ";" : ":", replica->address.text,
                         failure.message);
    }
    ICE_FAIL(verdict, "%.1200s; run `hdfs fsck` on the file", failures.message);
done:
    ICE_VEC_CLEAR(&replicas);
    return rc;
}

/* Replicas move and tokens expire, so the NameNode is asked again before giving up. */
static ice_status run_job(block_job *job, const ice_input *input, const ice_hdfs_block *block,
                          ice_error *err)
{
    ice_namenode_call call = {0};
    ice_status rc = try_replicas(job, input, block, err);

    for (int i = 0; i < LOCATION_REFRESHES && (rc == ICE_IO || rc == ICE_CORRUPT); i++) {
        ice_hdfs_block fresh;
        ice_slice located;
        if (i > 0)
            ICE_TRY(ice_runtime_backoff(input->store->runtime, i, 500, 3000, err));
        ICE_TRY(locate(&located, &call, input, block->offset, 1, err));
        if (ice_hdfs_block_parse(&fresh, ice_proto_bytes(located, 2), NULL) != ICE_OK ||
            fresh.id != block->id || fresh.size != block->size)
            ICE_FAIL(ICE_IO, "the file changed while it was being read; try again");
        rc = try_replicas(job, input, &fresh, err);
    }
done:
    ice_namenode_call_clear(&call);
    return rc;
}

static const ice_hdfs_block *block_at(const hdfs_input *file, int64_t offset)
{
    size_t low = 0;
    for (size_t high = file->blocks.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (file->blocks.items[middle].offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return &file->blocks.items[low];
}

ice_status ice_hdfs_read(void *out, ice_input *input, int64_t offset, size_t len, ice_error *err)
{
    for (size_t at = 0; at < len;) {
        const ice_hdfs_block *block = block_at(input->state, offset + (int64_t)at);
        block_job job = {.out = (uint8_t *)out + at,
                         .offset = offset + (int64_t)at - block->offset};
        job.len = (size_t)ICE_MIN((int64_t)(len - at), block->size - job.offset);
        ICE_CHECK(run_job(&job, input, block, err));
        at += job.len;
    }
    return ICE_OK;
}

/* Polynomials modulo Castagnoli's, with x^0 in the top bit as a CRC holds them. */
static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a; a <<= 1) {
        if (a & UINT32_C(0x80000000))
            product ^= b;
        b = b >> 1 ^ (b & 1 ? UINT32_C(0x82f63b78) : 0);
    }
    return product;
}

/* The CRC of two runs of bytes joined: the first moves up by x^8 for each byte of the second. */
static uint32_t join_crcs(uint32_t first, uint32_t second, int64_t second_len)
{
    for (uint32_t power = UINT32_C(0x80000000) >> 8; second_len; second_len >>= 1) {
        if (second_len & 1)
            first = multiply(first, power);
        power = multiply(power, power);
    }
    return first ^ second;
}

ice_status ice_hdfs_checksum(ice_checksum *out, ice_input *input, ice_error *err)
{
    const hdfs_input *file = input->state;
    uint32_t crc = 0;

    *out = (ice_checksum){0};
    for (size_t i = 0; i < file->blocks.count; i++) {
        block_job job = {0};
        ICE_CHECK(run_job(&job, input, &file->blocks.items[i], err));
        if (!job.crc_known)
            return ICE_OK;
        crc = join_crcs(crc, job.crc, file->blocks.items[i].size);
    }
    out->kind = "crc32c";
    ice_big_endian_store(out->bytes, crc, 4);
    return ICE_OK;
}
