/* The targets without libFuzzer: every seed, and then the same few mutations of them each time. */
#include "fuzz.h"

enum {
    MUTATIONS = 400
};

static size_t draw(uint64_t *state, size_t below)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(*state >> 33) % below;
}

/* The result has no spare byte after it, so that reading past its end shows. */
static ice_slice mutate(ice_slice seed, uint64_t *state)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '9', '-', '"', '('};
    size_t len = draw(state, 8) ? seed.len : 1 + draw(state, seed.len);
    uint8_t *bytes = malloc(len);

    REQUIRE(bytes);
    memcpy(bytes, seed.data, len);
    for (size_t left = 1 + draw(state, 3); left > 0; left--) {
        size_t at = draw(state, len), from = draw(state, len), kind = draw(state, 3);
        if (kind == 0)
            bytes[at] ^= (uint8_t)(1 << draw(state, 8));
        else if (kind == 1)
            bytes[at] = edges[draw(state, sizeof edges)];
        else
            memmove(bytes + at, bytes + from, 1 + draw(state, ICE_MIN(len - ICE_MAX(at, from), 8)));
    }
    return (ice_slice){bytes, len};
}

static bool replay(const fuzz_target *target)
{
    fuzz_seeds seeds = {0};
    uint64_t state = 1;
    int refused = 0;
    bool ok = true;
    ice_error err;

    target->make_seeds(&seeds);
    for (size_t i = 0; i < seeds.inputs.count; i++) {
        if (fuzz_run(target, seeds.inputs.items[i], &err) != ICE_OK) {
            printf("%s refuses its seed %zu: %s\n", target->name, i, err.message);
            ok = false;
        }
    }
    for (size_t i = 0; i < MUTATIONS; i++) {
        ice_slice input = mutate(seeds.inputs.items[i % seeds.inputs.count], &state);
        refused += fuzz_run(target, input, &err) != ICE_OK;
        free((void *)input.data);
    }
    printf("%s: %zu seeds; %d of %d mutations refused\n", target->name, seeds.inputs.count, refused,
           MUTATIONS);
    fuzz_seeds_clear(&seeds);
    return ok && refused > 0 && refused < MUTATIONS;
}

int main(void)
{
    bool ok = true;

    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    sample_create();
    for (const fuzz_target *const *target = fuzz_targets; *target; target++)
        ok &= replay(*target);
    return !ok;
}
