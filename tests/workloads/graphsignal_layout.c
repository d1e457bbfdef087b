/* Lays out a registry by byte offsets, as Graphsignal's own header does, and waits for input to
 * end. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static struct {
    char before[100000];
    _Alignas(8) unsigned char registry[3244072];
} data;

static uint64_t blocks[5][36016 / 8];

static void put(size_t offset, uint64_t value, size_t size)
{
    memcpy(data.registry + offset, &value, size);
}

static uint64_t *add_entry(size_t index, unsigned type, const char *name)
{
    size_t entry = 40 + 792 * index;
    put(entry, type, 4);
    snprintf((char *)data.registry + entry + 16, 128, "%s", name);
    put(entry + 784, (uintptr_t)blocks[index], 8);
    put(32, index + 1, 8);
    return blocks[index];
}

int main(void)
{
    memcpy(add_entry(0, 0, "old_depth") + 4, &(double){2.5}, 8);
    add_entry(1, 1, "old_bytes")[4] = 8192;
    put(40 + 792 + 12, 1, 4);
    snprintf((char *)data.registry + 40 + 792 + 144, 32, "stage");
    snprintf((char *)data.registry + 40 + 792 + 272, 128, "decode");

    /* 100, 105 and 200, which fall in the bins that end at 111 and 223. */
    uint64_t *histogram = add_entry(2, 2, "old_step_nanoseconds");
    memcpy(histogram, (uint64_t[]){3, 405, 100, 200}, 32);
    histogram[5 + 22] = 2;
    histogram[5 + 26] = 1;

    uint64_t *profile = add_entry(3, 3, "old_ops");
    profile[0] = 1;
    snprintf((char *)(profile + 2), 128, "mlp");
    profile[2 + 16] = 900;
    profile[2 + 17] = 3;

    add_entry(4, 1, "old_wild_pointer");
    put(40 + 792 * 4 + 784, 8, 8);
    put(16, 6, 8);
    put(4, 2, 4);
    put(0, 0x47535052, 4);
    while (getchar() != EOF)
        blocks[1][4] += 1;
    return data.registry[0] != 0x52;
}
