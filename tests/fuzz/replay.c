/* The targets without libFuzzer: every seed and finding, and the same few mutations each time. */
#include "fuzz.h"

enum {
    MUTATIONS = 400
};

static bool refuses_findings(const fuzz_target *target)
{
    fuzz_seeds findings = {0};
    bool ok = true;
    ice_error err;

    if (target->make_findings)
        target->make_findings(&findings);
    for (size_t i = 0; i < findings.inputs.count; i++) {
        if (fuzz_run(target, findings.inputs.items[i], &err) == ICE_OK) {
            printf("%s accepts its finding %zu\n", target->name, i);
            ok = false;
        }
    }
    fuzz_seeds_clear(&findings);
    return ok;
}

static bool replay(const fuzz_target *target)
{
    fuzz_seeds seeds = {0};
    uint64_t state = 1;
    int refused = 0;
    bool ok = true;
    ice_error err;

    target->make_seeds(&seeds);
    REQUIRE(seeds.inputs.count > 0);
    for (size_t i = 0; i < seeds.inputs.count; i++) {
        if (fuzz_run(target, seeds.inputs.items[i], &err) != ICE_OK) {
            printf("%s refuses its seed %zu: %s\n", target->name, i, err.message);
            ok = false;
        }
    }
    for (size_t i = 0; i < MUTATIONS; i++) {
        ice_buf input = {0};
        fuzz_mutate(&input, seeds.inputs.items[i % seeds.inputs.count], &state);
        /* Without a spare byte, so that reading past the end shows. */
        REQUIRE((input.data = realloc(input.data, input.len)));
        refused += fuzz_run(target, ice_buf_slice(&input), &err) != ICE_OK;
        ice_buf_clear(&input);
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
        ok &= replay(*target) && refuses_findings(*target);
    return !ok;
}
