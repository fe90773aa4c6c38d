/* The HDFS client, with the input as all that its NameNode and DataNodes say: Hadoop's RPC frames,
 * Protocol Buffers, packets and acknowledgements. */
#include "../fuzz.h"
#include "../sandbox.h"
#include "codec/protobuf.h"
#include "net/socket.h"

#define FILE_URI "hdfs://127.0.0.1:1/a/b"

enum {
    READ,
    LIST,
    WRITE,
    CHOICES,
    BLOCK_BYTES = 24,
    CHUNK_BYTES = 8,
};

static ice_status visit(void *context, const char *uri, const ice_file_info *info, ice_error *err)
{
    (void)context, (void)err;
    REQUIRE(ice_starts_with(uri, FILE_URI "/") && !strstr(uri, "/../") && info->size >= 0);
    return ICE_OK;
}

static ice_status run(ice_slice replies, ice_error *err)
{
    const ice_storage_settings settings = {.runtime = ice_storage_runtime(sandbox_storage())};
    size_t choice = fuzz_choose(&replies, CHOICES);
    uint8_t bytes[BLOCK_BYTES - 2] = {0};
    ice_storage *storage = NULL;
    ice_input *input = NULL;
    ice_status rc;

    sandbox_serve(replies);
    ICE_TRY(ice_storage_new(&storage, &settings, err));
    if (choice == READ) {
        ICE_TRY(ice_storage_open(&input, storage, FILE_URI, err));
        ICE_TRY(ice_input_read(bytes, input, 1, sizeof bytes, err));
        ICE_TRY(ice_input_checksum(&(ice_checksum){0}, input, err));
    } else if (choice == LIST) {
        ICE_TRY(ice_storage_stat(&(ice_file_info){0}, storage, FILE_URI, err));
        ICE_TRY(ice_storage_list(storage, FILE_URI, true, visit, NULL, err));
    } else {
        ICE_TRY(ice_storage_write(storage, FILE_URI, ICE_WRITE_EXCLUSIVE, ICE_KEY(bytes), err));
    }
done:
    ice_input_free(input);
    ice_storage_free(storage);
    return rc;
}

/* Builds replies from a short notation: 1:5 is a number, 2'text' bytes and 3{...} a message. The
 * field 0 is a message with only its length before it. */
static const char *put_fields(ice_buf *out, const char *at)
{
    while (*at && *at != '}') {
        char *end;
        int field = (int)strtol(at, &end, 10);
        if (*end == ':') {
            ice_proto_put_int(out, field, strtol(end + 1, &end, 10));
            at = end;
        } else if (*end == '\'') {
            size_t len = strcspn(end + 1, "'");
            ice_proto_put_bytes(out, field, (ice_slice){(const uint8_t *)end + 1, len});
            at = end + len + 2;
        } else {
            size_t mark = ice_proto_begin(out, field);
            at = put_fields(out, end + 1) + 1;
            ice_proto_end(out, mark);
        }
    }
    return at;
}

typedef struct script {
    ice_buf bytes;
    int calls;
    ice_arena arena;
} script;

static void namenode_sends(script *s, const char *messages)
{
    ice_buf frame = {0};

    put_fields(&frame, messages);
    ice_buf_big_endian(&s->bytes, frame.len, 4);
    ice_buf_append(&s->bytes, frame.data, frame.len);
    ice_buf_puts(&s->bytes, SANDBOX_HANG_UP);
    ice_buf_clear(&frame);
}

static void namenode_says(script *s, const char *reply)
{
    namenode_sends(s, ice_arena_printf(&s->arena, "0{1:%d 2:0}0{%s}", s->calls++, reply));
}

static void datanode_says(script *s, const char *messages)
{
    put_fields(&s->bytes, messages);
    ice_buf_puts(&s->bytes, SANDBOX_HANG_UP);
}

static void put_packet(script *s, int offset, int len)
{
    const int sums = len / CHUNK_BYTES * 4;
    ice_buf header = {0};

    put_fields(&header, ice_arena_printf(&s->arena, "1:%d 3:%d 4:%d", offset, len == 0, len));
    ice_buf_big_endian(&s->bytes, 4 + sums + len, 4);
    ice_buf_big_endian(&s->bytes, header.len, 2);
    ice_buf_append(&s->bytes, header.data, header.len);
    ice_buf_append(&s->bytes, (uint8_t[2 * BLOCK_BYTES]){0}, sums + len);
    ice_buf_clear(&header);
}

static void end_seed(fuzz_seeds *out, uint8_t choice, script *s)
{
    fuzz_add_seed(out, ICE_KEY(choice), ice_buf_slice(&s->bytes));
    ice_buf_clear(&s->bytes);
    ice_arena_clear(&s->arena);
    s->calls = 0;
}

#define NODE(port) "3{1{1'127.0.0.1' 2'localhost' 4:" #port "}} 7:1 8'disk'"
#define BLOCK "1{1'pool' 2:7 3:1 4:24} 2:0 5{1''} " NODE(2) NODE(3)

static void make_seeds(fuzz_seeds *out)
{
    script s = {0};

    namenode_says(&s, "1{1:24 2{" BLOCK "} 3:0}");
    datanode_says(&s, "0{1:1 5'the replica is gone'}");
    namenode_says(&s, "1{1:1024 4:2}");
    put_fields(&s.bytes, "0{1:0 4{1{1:2 2:8} 2:0}}");
    for (int offset = 0; offset <= BLOCK_BYTES; offset += CHUNK_BYTES)
        put_packet(&s, offset, offset < BLOCK_BYTES ? CHUNK_BYTES : 0);
    datanode_says(&s, "");
    datanode_says(&s, "0{1:0 3{3'abcd' 4:2 5{1:2}}}");
    end_seed(out, READ, &s);

    namenode_says(&s, "1{1:1 3:0 7:5}");
    namenode_says(&s, "1{1{1:1 2'folder' 3:0 7:5} 1{1:3 2'link' 3:0 7:5} 2:1}");
    namenode_says(&s, "1{1{1:2 2'z' 3:9 7:5} 2:0}");
    namenode_says(&s, "1{1{1:2 2'file' 3:9 7:5} 2:0}");
    end_seed(out, LIST, &s);

    namenode_says(&s, "1{1:1024 4:2}");
    namenode_says(&s, "1{13:5}");
    namenode_says(&s, "1{" BLOCK "}");
    datanode_says(&s, "0{1:0} 0{1:0 2:0 2:1}"); /* the second node fails */
    namenode_says(&s, "1{" BLOCK "}");
    datanode_says(&s, "0{1:0} 0{1:1} 0{1:0 2:0 2:0} 0{1:2 2:0 2:0}");
    namenode_says(&s, "");
    namenode_says(&s, "1:1");
    namenode_says(&s, "");
    end_seed(out, WRITE, &s);
}

static void make_findings(fuzz_seeds *out)
{
    script s = {0};

    /* Asked for its encryption key, the NameNode answers another call, and then fails with a frame
     * too large for the buffer in which that answer lies. The second DataNode needs the key too. */
    namenode_says(&s, "1{1:24 2{" BLOCK "} 3:0}");
    datanode_says(&s, "");
    namenode_says(&s, "1{1:1024 4:2 6:1}");
    s.calls += 100;
    namenode_says(&s, "1{1:1 2'pool' 3'nonce' 4'key' 5:1}");
    namenode_sends(&s, ice_arena_printf(&s.arena, "0{1:2 2:1 4'IOException' 5'%4000d'}", 0));
    datanode_says(&s, "");
    end_seed(out, READ, &s);
}

const fuzz_target fuzz_hdfs = {"hdfs", run, make_seeds, make_findings};
