#include "core/base/memory.h"
#include "core/base/prefault.h"
#include "tests/unit/suite.h"

#include <stdint.h>
#include <sys/mman.h>

START_TEST(pages_become_resident_without_being_written)
{
#ifdef MADV_POPULATE_WRITE
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    /* Separate mappings, so that a huge page cannot cover both. */
    char *probe = mmap(nullptr, page_bytes, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *page = mmap(nullptr, page_bytes, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (madvise(probe, page_bytes, MADV_POPULATE_WRITE) != 0)
        return; /* Linux before 5.14 */
    unsigned char residency;
    ck_assert(mincore(page, page_bytes, &residency) == 0 && !(residency & 1));
    prefault(&(struct memory_range){page, page_bytes}, 1);
    while (!(residency & 1)) /* until the test's timeout */
        ck_assert(usleep(1000) == 0 && mincore(page, page_bytes, &residency) == 0);
#endif
}
END_TEST

START_TEST(memory_may_be_written_moved_and_freed_meanwhile)
{
    const size_t count = 1 << 18;
    for (int round = 0; round < 20; round++) {
        uint32_t *values = xreallocarray(nullptr, count, sizeof(*values));
        struct memory_range unaligned = {&values[1], (count - 1) * sizeof(*values)};
        prefault(&unaligned, 1);
        for (uint32_t i = 0; i < count; i++)
            values[i] = i;
        prefault(&unaligned, 1);
        values = xreallocarray(values, 4 * count, sizeof(*values));
        size_t intact = 0;
        while (intact < count && values[intact] == intact)
            intact++;
        ck_assert_uint_eq(intact, count);
        free(values);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pages_become_resident_without_being_written);
    tcase_add_test(tests, memory_may_be_written_moved_and_freed_meanwhile);
}
