/* CSV, as `load --create` reads it: the stream, the layout, the types and the values. */
#include "../fuzz.h"
#include "../sandbox.h"
#include "codec/compress.h"
#include "files/csv/decode.h"
#include "files/csv/infer.h"

enum {
    NO_HEADER = 1,
    BACKSLASH = 2,
    DECIMAL_COMMA = 4,
    DATE_FORMAT = 8,
    LATIN = 16,
    SKIP_LINE = 32,
    CHOICES = 64,
    MAX_DECODED_COLUMNS = 16,
};

typedef struct job {
    ice_csv_notation notation;
    ice_type_kind kind; /* to read each column as, besides its own type */
    ice_arena arena;
} job;

static ice_status decode(job *self, const ice_csv_chunk *chunk, size_t column, const ice_type *type,
                         ice_error *err)
{
    const ice_field field = {1, "a", .type = type};
    const ice_type schema = {ICE_TYPE_STRUCT, .fields = &field, .field_count = 1};
    int64_t *targets = ICE_ARENA_NEW(&self->arena, int64_t, chunk->layout->column_count);
    ice_batch batch = {0};
    ice_status rc;

    ICE_TRY_ALLOC(targets && type);
    for (size_t i = 0; i < chunk->layout->column_count; i++)
        targets[i] = i == column ? 0 : -1;
    ICE_TRY(ice_column_init(&batch, &schema, err));
    ICE_TRY(ice_csv_decode(&batch, chunk, targets, &self->notation, err));
    batch.length = chunk->row_count;
    ICE_TRY(fuzz_use_batch(&batch, err));
done:
    ice_column_clear(&batch);
    return rc;
}

static ice_status visit(void *context, const ice_csv_chunk *chunk, int worker, ice_error *err)
{
    job *self = context;
    size_t count = chunk->layout->column_count;
    ice_csv_guess *guesses = ICE_ARENA_NEW(&self->arena, ice_csv_guess, count);
    const ice_type *other = self->kind == ICE_TYPE_DECIMAL ? ice_type_decimal(&self->arena, 12, 3)
                            : self->kind == ICE_TYPE_FIXED ? ice_type_fixed(&self->arena, 2)
                                                           : ice_type_of(self->kind);

    (void)worker;
    ICE_CHECK_ALLOC(guesses);
    ICE_CHECK(ice_csv_guess_chunk(guesses, chunk, &self->notation, err));
    for (size_t i = 0; i < ICE_MIN(count, (size_t)MAX_DECODED_COLUMNS); i++) {
        const ice_type *guessed = ice_csv_guess_type(&self->arena, &guesses[i]);
        ICE_CHECK_ALLOC(guessed);
        ice_status rc = decode(self, chunk, i, guessed, err);
        /* A guessed type holds every value, but for bad UTF-8 and dates that need a format. */
        REQUIRE(rc != ICE_BAD_VALUE || guessed->kind == ICE_TYPE_STRING ||
                strstr(err->message, "day or the month first"));
        ICE_CHECK(rc);
        MAY(decode(self, chunk, i, other, &problem));
    }
    return ICE_OK;
}

static ice_status run(ice_slice bytes, ice_error *err)
{
    static const char *const nulls[] = {"NA"};
    size_t choice = fuzz_choose(&bytes, CHOICES);
    const ice_csv_hints hints = {.no_header = choice & NO_HEADER, .backslash = choice & BACKSLASH};
    job self = {.notation = {{nulls, 1},
                             .decimal_mark = choice & DECIMAL_COMMA ? ',' : 0,
                             .date_format = choice & DATE_FORMAT ? "dd/MM/yyyy" : NULL},
                .kind = ICE_TYPE_BOOLEAN + fuzz_choose(&bytes, ICE_TYPE_BINARY)};
    ice_runtime *runtime = ice_storage_runtime(sandbox_storage());
    ice_input *input = NULL;
    ice_text_stream *stream = NULL;
    ice_csv_reader *reader = NULL;
    ice_csv_counts counts;
    ice_status rc;

    sandbox_put("/in", bytes);
    ICE_TRY(ice_storage_open(&input, sandbox_storage(), "/in", err));
    ICE_TRY(ice_text_stream_open(&stream, runtime, input, -1, choice & LATIN ? "CP1252" : NULL,
                                 1 << 16, err));
    ICE_TRY(ice_csv_open(&reader, stream, (choice & SKIP_LINE) != 0, &hints, err));
    ICE_TRY(ice_csv_run(&counts, reader, runtime, 1, visit, &self, err));
done:
    ice_csv_free(reader);
    ice_text_stream_free(stream);
    ice_input_free(input);
    ice_arena_clear(&self.arena);
    return rc;
}

static void make_seeds(fuzz_seeds *out)
{
    static const struct {
        uint8_t choices[2];
        const char *text;
    } files[] = {
        {{0, 3}, "id,name,x\n1,\"a \"\"b\"\",\nc\",1.5e3\n-22,NA,NaN\n\nid,name,x\n3,,-0.0\n"},
        {{0, 9},
         "\xef\xbb\xbfReport\r\n\r\nday\tat\tok\r\n2024-02-29\t2024-02-29T10:00:00.123Z\ttrue\r\n"
         "2024-03-01\t2024-03-01 23:59:59+09:00\tfalse\r\n"},
        {{DECIMAL_COMMA | DATE_FORMAT | LATIN, 5},
         "sep=;\nd;p\xe9\n29/02/2024;1.234,50\nTotal;12345678901234567890,25\n"},
        {{NO_HEADER | BACKSLASH | SKIP_LINE, 13},
         "skipped\r\"a\\\"b\"|f79c3e09-677c-4bbd-a479-3f349cb785e7|10:00:00\rc||\r"},
    };
    static const char utf16[] = "\0\0\xff\xfe"
                                "a\0,\0b\0\n\0x\0,\0y\0";

    for (size_t i = 0; i < ICE_COUNT(files); i++)
        fuzz_add_seed(out, ICE_KEY(files[i].choices), ice_slice_of(files[i].text));
    fuzz_add_seed(out, (ice_slice){0}, (ice_slice){(const uint8_t *)utf16, sizeof utf16 - 1});
    for (int i = 0; i < 2; i++) {
        ice_buf packed = {0};
        MUST(ice_compress(&packed, NULL, i ? ICE_CODEC_ZSTD : ICE_CODEC_GZIP, 1,
                          ice_slice_of(files[0].text), &problem));
        fuzz_add_seed(out, ICE_KEY(files[0].choices), ice_buf_slice(&packed));
        ice_buf_clear(&packed);
    }
}

const fuzz_target fuzz_csv = {"csv", run, make_seeds, NULL};
