#include "analysis/account/late_frames.h"

#include <stdio.h>

#include "analysis/attribution/attribute.h"

/* As a sample of its own, in which each thread did what it was seen to. */
static void add_looks(struct window *window, const struct sample *sample,
                      const struct late_frame *frame, double seconds)
{
    struct thread_sample threads[LATE_THREAD_LIMIT];
    struct sample own = {.end_ns = frame->start_ns + frame->length_ns,
                         .seconds = seconds,
                         .threads = {threads, frame->thread_count, 0},
                         .sites = {sample->sites.items, sample->sites.count, 0},
                         .processes = {sample->processes.items, sample->processes.count, 0}};
    for (size_t i = 0; i < frame->thread_count; i++) {
        struct thread_sample *thread = &threads[i];
        *thread = sample->late_threads.items[frame->first_thread + i];
        float look_s = (float)seconds / (float)MAX(thread->look_count, threads->look_count);
        thread->usage[USAGE_SECONDS] = look_s * (float)thread->look_count;
        for (int look = 0; look < thread->look_count; look++) {
            uint8_t *kind = &thread->looks[look];
            if (*kind > WAIT_QUEUED)
                continue;
            thread->usage[*kind == WAIT_QUEUED ? USAGE_QUEUED_S : USAGE_RUN_S] += look_s;
            *kind = WAIT_RUNNING;
        }
    }
    window_add(window, &own, &(struct gpu_sample){.index = STAND_IN});
}

struct finding late_frame_explain(const struct sample *sample, const struct late_frame *frame,
                                  int gpu, struct attribution_context context)
{
    struct finding whole = {.start_ns = frame->start_ns,
                            .end_ns = frame->start_ns + frame->length_ns,
                            .seconds = (double)frame->length_ns / NS_PER_S,
                            .lost_s = (double)(frame->length_ns - frame->usual_ns) / NS_PER_S,
                            .symptom = SYMPTOM_LATE_FRAME,
                            .gpu = gpu,
                            .use = USE_IDLE};
    finding_cite(&whole, GAUGE_FRAME_MS, measured((double)frame->length_ns / NS_PER_MS),
                 measured((double)frame->usual_ns / NS_PER_MS));
    if (frame->thread_count == 0) {
        whole.detail = DETAIL_UNSEEN_FRAME;
        whole.basis = BASIS_INFERRED;
        return whole;
    }
    char tid[16];
    snprintf(tid, sizeof tid, "%d", sample->late_threads.items[frame->first_thread].who.tid);
    struct window window = {0};
    add_looks(&window, sample, frame, whole.seconds);
    context.window = &window;
    context.named_feeder = tid;
    context.is_frame = true;
    context.lost = whole.lost_s / whole.seconds;
    context.stop_ns = frame->start_ns;

    /* A few looks cannot split a frame, so all of it goes to its largest cause. */
    finding_list parts = {0};
    struct finding largest = {.lost_s = -1};
    attribution_begin(&context);
    attribute(&context, &whole, &parts);
    ARRAY_EACH (part, &parts)
        largest = part->lost_s > largest.lost_s ? *part : largest;
    largest = parts.count ? largest : whole;
    largest.lost_s = whole.lost_s;
    attribution_end(&context);
    ARRAY_FREE(&parts);
    window_free(&window);
    return largest;
}
