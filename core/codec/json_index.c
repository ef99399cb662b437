#include "core/codec/json_index.h"

#include "core/base/memory.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef void scan_function(const char *text, struct json_block *blocks, size_t block_count);

static void scan_portable(const char *text, struct json_block *blocks, size_t block_count)
{
    for (size_t i = 0; i < block_count; i++) {
        struct json_block block = {};
        for (unsigned bit = 0; bit < JSON_BLOCK_BYTES; bit++, text++) {
            unsigned char c = (unsigned char)*text;
            bool is_stop = c == '"' || c == '\\' || c < 0x20 || c >= 0x80;
            bool is_landmark = c == '{' || c == '}' || (c == '"' && text[1] == ':');
            block.bits[JSON_NOT_SPACE] |= (uint64_t)!json_is_space(*text) << bit;
            block.bits[JSON_STRING_STOP] |= (uint64_t)is_stop << bit;
            block.bits[JSON_STRUCTURAL] |= (uint64_t)is_landmark << bit;
        }
        blocks[i] = block;
    }
}

#ifdef __x86_64__

/* Bytes are signed here, so those beyond ASCII are below a space, as control bytes are. */
typedef signed char bytes16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef signed char bytes32 __attribute__((vector_size(32), aligned(1), may_alias));

/* The same scan at either width. `to_bits` gathers one bit from each byte of a comparison. */
#define DEFINE_VECTOR_SCAN(name, vector, to_bits)                                            \
    static void name(const char *text, struct json_block *blocks, size_t block_count)        \
    {                                                                                        \
        for (size_t i = 0; i < block_count; i++, text += JSON_BLOCK_BYTES) {                 \
            uint64_t spaces = 0;                                                             \
            uint64_t stops = 0;                                                              \
            uint64_t landmarks = 0;                                                          \
            _Pragma("GCC unroll 4") for (unsigned at = 0; at < JSON_BLOCK_BYTES;             \
                                         at += sizeof(vector))                               \
            {                                                                                \
                vector c = *(const vector *)(text + at);                                     \
                vector next = *(const vector *)(text + at + 1);                              \
                vector is_space = (c == ' ') | (c == '\n') | (c == '\r') | (c == '\t');      \
                vector is_stop = (c == '"') | (c == '\\') | (c < ' ');                       \
                vector is_landmark = (c == '{') | (c == '}') | ((c == '"') & (next == ':')); \
                spaces |= to_bits(is_space) << at;                                           \
                stops |= to_bits(is_stop) << at;                                             \
                landmarks |= to_bits(is_landmark) << at;                                     \
            }                                                                                \
            blocks[i].bits[JSON_NOT_SPACE] = ~spaces;                                        \
            blocks[i].bits[JSON_STRING_STOP] = stops;                                        \
            blocks[i].bits[JSON_STRUCTURAL] = landmarks;                                     \
        }                                                                                    \
    }

#define SSE2_BITS(comparison) ((uint64_t)(uint32_t)_mm_movemask_epi8((__m128i)(comparison)))
#define AVX2_BITS(comparison) ((uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)(comparison)))

static scan_function scan_avx2 __attribute__((target("avx2")));

DEFINE_VECTOR_SCAN(scan_sse2, bytes16, SSE2_BITS)
DEFINE_VECTOR_SCAN(scan_avx2, bytes32, AVX2_BITS)

static scan_function *find_scan(enum json_scanner scanner)
{
    bool has_avx2 = __builtin_cpu_supports("avx2");
    switch (scanner) {
    case JSON_SCAN_FASTEST:
        return has_avx2 ? scan_avx2 : scan_sse2;
    case JSON_SCAN_AVX2:
        return has_avx2 ? scan_avx2 : nullptr;
    case JSON_SCAN_SSE2:
        return scan_sse2;
    default:
        return scan_portable;
    }
}

#else

static scan_function *find_scan(enum json_scanner scanner)
{
    return scanner == JSON_SCAN_FASTEST || scanner == JSON_SCAN_PORTABLE ? scan_portable : nullptr;
}

#endif

bool json_scanner_is_available(enum json_scanner scanner)
{
    return find_scan(scanner) != nullptr;
}

void json_index_build(struct json_index *index, const char *text, size_t length,
                      enum json_scanner scanner)
{
    size_t block_count = length / JSON_BLOCK_BYTES + 1;
    if (block_count > index->block_capacity) {
        index->block_capacity = 2 * block_count;
        index->blocks = xreallocarray(index->blocks, index->block_capacity, sizeof(*index->blocks));
    }
    index->text = text;
    index->length = length;

    scan_function *scan = find_scan(scanner);
    (scan != nullptr ? scan : scan_portable)(text, index->blocks, block_count);
    for (int bitmap = 0; bitmap < JSON_BITMAP_COUNT; bitmap++)
        index->blocks[block_count - 1].bits[bitmap] |= UINT64_C(1) << length % JSON_BLOCK_BYTES;
}

void json_index_free(struct json_index *index)
{
    free(index->blocks);
    *index = (struct json_index){};
}
