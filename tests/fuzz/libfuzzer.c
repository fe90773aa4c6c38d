/* The entry points for libFuzzer. ICETOW_FUZZ_TARGET names the target, and its seeds are written to
 * the folder ICETOW_FUZZ_SEEDS, if that is set. */
#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t room);

static const fuzz_target *target;

static void write_seeds(const char *folder)
{
    fuzz_seeds seeds = {0};

    target->make_seeds(&seeds);
    for (size_t i = 0; i < seeds.inputs.count; i++) {
        ice_slice seed = seeds.inputs.items[i];
        FILE *file = fopen(ice_arena_printf(&seeds.arena, "%s/seed-%zu", folder, i), "wbe");
        REQUIRE(file && fwrite(seed.data, seed.len, 1, file) == 1 && fclose(file) == 0);
    }
    fuzz_seeds_clear(&seeds);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *name = getenv("ICETOW_FUZZ_TARGET"), *folder = getenv("ICETOW_FUZZ_SEEDS");

    (void)argc, (void)argv;
    for (const fuzz_target *const *each = fuzz_targets; *each; each++)
        target = ice_text_equal((*each)->name, name) ? *each : target;
    if (!target) {
        for (const fuzz_target *const *each = fuzz_targets; *each; each++)
            puts((*each)->name);
        exit(name ? 2 : 0);
    }
    sample_create();
    if (folder)
        write_seeds(folder);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    MAY(fuzz_run(target, (ice_slice){data, len}, &problem));
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t room, unsigned seed)
{
    uint64_t state = seed;
    ice_buf changed = {0};

    /* Most of libFuzzer's own mutations shift bytes, which few binary formats survive. */
    if (!len || seed % 2)
        return LLVMFuzzerMutate(data, len, room);
    fuzz_mutate(&changed, (ice_slice){data, len}, &state);
    len = ICE_MIN(changed.len, room);
    memcpy(data, changed.data, len);
    ice_buf_clear(&changed);
    return len;
}
