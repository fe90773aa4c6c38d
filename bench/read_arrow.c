/* read_arrow scan|count TABLE [BY] takes rows through the Arrow stream. It prints their number, and
 * the sum of a scan's first column or a count's last, which is a long without nulls. */
#include <inttypes.h>
#include <string.h>

#include <icetow/icetow.h>

static int add_up(struct ArrowArrayStream *stream, bool first_column)
{
    struct ArrowArray batch;
    int64_t rows = 0, sum = 0;
    int failure;

    while (!(failure = stream->get_next(stream, &batch)) && batch.release) {
        const struct ArrowArray *column = batch.children[first_column ? 0 : batch.n_children - 1];
        const int64_t *values = column->buffers[1];
        for (int64_t row = 0; row < batch.length; row++)
            sum += values[column->offset + row];
        rows += batch.length;
        batch.release(&batch);
    }
    if (failure)
        (void)fprintf(stderr, "%s\n", stream->get_last_error(stream));
    else
        printf("%" PRId64 ",%" PRId64 "\n", rows, sum);
    stream->release(stream);
    return failure != 0;
}

int main(int argc, char **argv)
{
    struct ArrowArrayStream stream;
    ice_session *session = NULL;
    ice_rows *rows = NULL;
    ice_error err;

    if (argc < 3)
        return 2;
    bool scans = strcmp(argv[1], "scan") == 0;
    ice_status rc = ice_session_open(&session, NULL, &err);
    if (rc == ICE_OK && scans)
        rc = ice_scan(&rows, session, &(ice_scan_request){.table = argv[2]}, &err);
    else if (rc == ICE_OK)
        rc = ice_count_by(&rows, session, &(ice_count_request){.table = argv[2]}, argv[3], &err);
    if (rc == ICE_OK)
        rc = ice_rows_export_arrow(&stream, rows, &err);
    if (rc != ICE_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    int code = rc == ICE_OK ? add_up(&stream, scans) : 1;
    ice_session_free(session);
    return code;
}
