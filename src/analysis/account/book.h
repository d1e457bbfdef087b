/* Keeps one GPU's account: who holds it in each tick, and so to whose workload the tick goes. */
#pragma once

#include "analysis/account/death_watch.h"
#include "analysis/account/workload.h"

enum {
    PENDING_LIMIT = 32 /* so many samples must outlive the call that adds the last of them */
};

/* Zeroed, with the account's first two members set. */
struct book {
    struct gpu_account account;
    struct meter meter;
    struct entry pending[PENDING_LIMIT]; /* they wait to see what follows them */
    size_t pending_count;

    struct workload workload;
    bool has_workload, was_vacant;
    bool is_orphaned; /* its last workload died, and the program went on */
    struct death_watch deaths;
    double vacant_s;           /* since the workload was last there */
    struct finding outage;     /* with no seconds unless the card is lost */
    double noted_vram_pct;     /* 0 unless the VRAM is full */
    bool is_held, is_measured; /* in the newest tick */
};

/* What is known beside the samples. */
struct book_context {
    const struct program *program;
    const char *named_feeder; /* a thread's name or id, or NULL */
};

void book_add(struct book *book, struct book_context context, const struct sample *sample);

/* Books all that is pending, as the end of a run. It can then take another. */
void book_close(struct book *book, struct book_context context);

/* The account as it would be if the run ended now, for the caller to free. */
struct gpu_account book_peek(const struct book *book, struct book_context context,
                             bool with_history);

/* If it is full and that may be why the program failed, or else NULL. */
const struct finding *account_full_vram(const struct gpu_account *account, int64_t end_ns);

void book_free(struct book *book);
