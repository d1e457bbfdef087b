#include "views/next_command.h"

#include "views/code_words.h"

static const char *const by_cause[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = "gpuwhy run --interval 100 -- COMMAND",
    [CAUSE_GPU_THROTTLED] = "gpuwhy top",
    [CAUSE_PCIE_DEGRADED] = "gpuwhy top",
    [CAUSE_GPU_SHARED] = "gpuwhy top",
    [CAUSE_VRAM_FULL] = "gpuwhy top",
    [CAUSE_GPU_LOST] = "journalctl -k",
    [CAUSE_CLOCK_FAULT] = "journalctl -k",
    [CAUSE_PEER_DIED] = "journalctl -k",
    [CAUSE_DRIVER_PREP] = "sudo gpuwhy jobs --duration 10",
    [CAUSE_FENCE_WAIT] = "sudo gpuwhy jobs --duration 10",
    [CAUSE_QUEUE_WAIT] = "sudo gpuwhy jobs --duration 10",
};

static void append_word(struct buffer *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./+,:@";
    bool is_plain = !word[strspn(word, plain)];
    buffer_text(out, is_plain ? "" : "'");
    buffer_text(out, *word == '-' ? "./" : "");
    for (; *word; word++)
        buffer_format(out, *word == '\'' ? "'\\''" : "%c", *word);
    buffer_text(out, is_plain ? "" : "'");
}

static void append_stacks(struct buffer *out, const struct explained *explained,
                          const struct finding *finding)
{
    const struct explanation *explanation = &explained->explanation;
    const char *own = (size_t)finding->recording < explained->part_names.count
                          ? explained->part_names.items[finding->recording]
                          : explained->name;
    buffer_text(out, "gpuwhy stacks ");
    append_word(out, own);
    if (explained->run && explanation->recordings.count <= 1)
        buffer_format(out, " --run %d", explained->run);
}

void words_next_command(struct buffer *out, const struct explained *explained,
                        const struct finding *finding)
{
    const struct explanation *explanation = &explained->explanation;
    const struct link *last = finding_last_link(finding);
    enum cause root = finding->root_cause;
    bool has_files = explained->name && *explained->name;
    if (cause_is_by_design(root))
        return;
    if (finding->detail == DETAIL_UNREADABLE_WAIT || stacks_are_missed(explanation, finding)) {
        buffer_text(out, "gpuwhy doctor");
    } else if (by_cause[root] && root != CAUSE_UNKNOWN) {
        buffer_text(out, by_cause[root]);
    } else if (last && last->who.tid && finding_stack(finding) && has_files) {
        append_stacks(out, explained, finding);
        buffer_format(out, " %d", last->who.tid);
    } else if (last && last->who.pid && !has_files) {
        buffer_format(out, "gpuwhy now %d --duration 20 --output look", finding->chain->who.pid);
    } else if (explanation->format || explanation->stack_reads == 0 ||
               finding->detail == DETAIL_SHORT_GAPS) {
        buffer_text(out, "gpuwhy run -- COMMAND");
    } else if (root == CAUSE_UNKNOWN && explanation->interval_s > 0.1) {
        buffer_text(out, by_cause[CAUSE_UNKNOWN]);
    } else if (last && last->who.tid && has_files) {
        append_stacks(out, explained, finding);
    }
}
