#include "inject/vulkan_frames.h"

#include <gpuwhy/detail/frames.h>

#include "inject/kernel_events.h"
#include "inject/shared_section.h"
#include "inject/untagged.h"

enum {
    WINDOW_LIMIT = 16
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all below */
static gpuwhy_probe_entry *frame_times, *presents;
/* The recorder watches these, so that it can look at the threads while a frame is late. */
static struct gpuwhy_impl_frames *shared_frames;
static bool is_begun;
static uint32_t pid;

static struct window {
    uint64_t swapchain, presented_ns;
} windows[WINDOW_LIMIT];

/* A forked child has memory of its own for its probes. */
static void forget_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    memset(windows, 0, sizeof windows);
    is_begun = false;
}

/* Not before the first frame, since many programs only list the devices, or compute. */
static void begin(void)
{
    if (!pid)
        pthread_atfork(NULL, NULL, forget_in_child);
    pid = gpuwhy_impl_process_id();
    frame_times = untagged("vulkan_frame_nanoseconds", GPUWHY_HISTOGRAM);
    presents = untagged("vulkan_presents", GPUWHY_COUNTER);
    shared_frames = shared_section_add(frame_times, GPUWHY_IMPL_FRAMES, sizeof *shared_frames);
    is_begun = true;
}

/* A new one takes the place of that which was presented longest ago. */
static struct window *window_of(uint64_t swapchain)
{
    struct window *oldest = windows;
    for (struct window *window = windows; window < windows + WINDOW_LIMIT; window++) {
        if (window->swapchain == swapchain)
            return window;
        oldest = window->presented_ns < oldest->presented_ns ? window : oldest;
    }
    *oldest = (struct window){swapchain, 0};
    return oldest;
}

/* Once it is over, so that the last one is not left unfinished. */
static void log_frame(uint64_t start_ns)
{
    struct gpuwhy_impl_ring *ring = gpuwhy_impl_open_ring();
    if (ring)
        gpuwhy_impl_end(gpuwhy_impl_put(ring, GPUWHY_IMPL_BEGIN, start_ns, "", 0,
                                        (const char *[]){"frame", "vulkan"},
                                        (size_t[]){GPUWHY_SCOPE_MAX_NAME, GPUWHY_SCOPE_MAX_TAG}, 2),
                        pid);
}

void vulkan_frames_present(uint64_t swapchain)
{
    pthread_mutex_lock(&lock);
    if (!is_begun)
        begin();
    uint64_t now_ns = gpuwhy_now_ns();
    struct window *window = window_of(swapchain);
    if (window->presented_ns && timeline_is_wanted())
        log_frame(window->presented_ns);
    if (window->presented_ns)
        gpuwhy_record(frame_times, now_ns - window->presented_ns);
    window->presented_ns = now_ns;
    gpuwhy_add(presents, 1);
    if (shared_frames) {
        uint64_t count = shared_frames->count;
        GPUWHY_IMPL_PUT(shared_frames->times_ns[count % GPUWHY_IMPL_FRAMES_KEPT], now_ns);
        GPUWHY_IMPL_PUT(shared_frames->tid, gpuwhy_impl_thread_id(pid));
        GPUWHY_IMPL_RELEASE(shared_frames->count, count + 1);
    }
    pthread_mutex_unlock(&lock);
}
