/* ICE_VECTORIZED compiles a function's loops for several instruction sets, and the loader picks the
 * best that the processor has. Elsewhere than on x86-64 the baseline has vectors enough. */
#ifndef ICE_BASE_VECTORIZE_H
#define ICE_BASE_VECTORIZE_H

#include <stdint.h>

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__OPTIMIZE__) && __GNUC__ >= 12 &&        \
    !defined(__SANITIZE_THREAD__)
#define ICE_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define ICE_VECTORIZED
#endif

#endif
