#include "views/advice.h"

#include "base/text.h"
#include "base/translate.h"
#include "views/code_words.h"

static const char *const by_cause[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = N_("Nothing that was recorded accounts for it. A shorter --interval shows "
                         "more, and --thread names the thread that feeds the GPU."),
    [CAUSE_CPU_BOUND] = N_(
        "Profile that thread. Make its work cheaper, move it to workers, or do it ahead of time."),
    [CAUSE_CPU_STARVED] =
        N_("Give the program cores of its own, or lower the priority of what competes with it."),
    [CAUSE_LOCK_WAIT] =
        N_("Find what should release or signal it, and keep slow work out from under the lock."),
    [CAUSE_GIL_WAIT] = N_(
        "Move the other thread's Python work into a process, or into code that releases the GIL."),
    [CAUSE_PEER_WAIT] = N_("Record the process at the other end too, with another --filter pid:N."),
    [CAUSE_PEER_DIED] =
        N_("Find out why that process ended, and give the wait for it a timeout. Signal 9 is most "
           "often the kernel's answer to a lack of memory, and signal 7 a full /dev/shm."),
    [CAUSE_NETWORK_WAIT] = N_("Keep more requests in flight, fetch ahead, or cache the data on "
                              "this machine. Give each request a timeout."),
    [CAUSE_TERMINAL_WAIT] = N_("Look at its terminal. It may be at a prompt or a breakpoint, or "
                               "its output may be paused with Ctrl-S."),
    [CAUSE_DISK_IO] =
        N_("Read ahead and in larger pieces, with more workers, or from faster storage."),
    [CAUSE_MEMORY_PRESSURE] =
        N_("Use less memory, with fewer workers or smaller caches, or raise the cgroup's limit."),
    [CAUSE_SLEEPING] = N_("Find the sleep: a retry, a rate limit or a polling loop, such as for a "
                          "stale lock file. Wait for the event itself instead."),
    [CAUSE_PACED] = N_("This is not a fault. For more frames, raise the cap or turn vsync off."),
    [CAUSE_NO_REQUESTS] = N_("This is not a fault. The GPU has room for more requests."),
    [CAUSE_STOPPED] =
        N_("Find what stopped it: job control, a debugger, a profiler or a frozen cgroup."),
    [CAUSE_GPU_THROTTLED] = N_("The driver gives no reason. Check the card's power supply and "
                               "performance mode, and reset its clocks (nvidia-smi -rgc)."),
    [CAUSE_PCIE_DEGRADED] = N_("Reseat the card or its riser, and check the slot's settings in the "
                               "firmware. Until then, copy less."),
    [CAUSE_GPU_SHARED] = N_("Move one of the two programs to another GPU, or run them in turn."),
    [CAUSE_VRAM_FULL] =
        N_("Use a smaller batch, model, context or textures, so that all of it fits in VRAM."),
    [CAUSE_GPU_LOST] =
        N_("Look for a reset, an Xid or a PCIe error in the kernel's log: journalctl -k."),
    [CAUSE_CLOCK_FAULT] = N_("Look for TSC warnings in the kernel's log. Update the firmware, try "
                             "clocksource=hpet, and have NTP slew the time, not step it."),
    [CAUSE_LAUNCH_BOUND] = N_("Launch fewer and larger kernels: fuse them, take larger batches, or "
                              "replay them as a CUDA graph."),
    [CAUSE_TRANSFER_BOUND] = N_(
        "Keep data on the GPU, or copy from pinned memory on a second stream while kernels run."),
    [CAUSE_COMMUNICATION_BOUND] =
        N_("Look for a rank that comes late. If there is none, overlap the collectives with "
           "kernels, or accumulate gradients over more steps."),
    [CAUSE_SYNC_BOUND] = N_("Wait for the GPU less often. Look for results that are read in every "
                            "step, such as by .item() or .cpu()."),
    [CAUSE_DRIVER_PREP] = N_("Submit less often, with fewer buffers, and keep them within VRAM. "
                             "gpuwhy jobs shows how much of this is memory work."),
    [CAUSE_FENCE_WAIT] = N_("Look at the work that these jobs depend on. Start it earlier, or keep "
                            "another buffer in flight so that it need not be waited for."),
    [CAUSE_QUEUE_WAIT] = N_("Stop or move what else uses this ring, have it submit shorter jobs, "
                            "or give this program's queue a higher priority."),
};

static const char *const by_detail[DETAIL_COUNT] = {
    [DETAIL_SPARE_GPU] = N_("Spread the work over all of its GPUs, or hide the spare ones from it "
                            "with CUDA_VISIBLE_DEVICES."),
    [DETAIL_SHORT_GAPS] = N_("The gaps are too short to see by sampling. gpuwhy run traces them "
                             "for CUDA and OpenCL programs."),
    [DETAIL_NO_THREADS] = N_("No thread of the program was recorded. Start it with gpuwhy run, or "
                             "record with --filter pid:N."),
    [DETAIL_WAITS_FOR_GPU] =
        N_("The thread was waiting for the GPU itself: a long or hung kernel, or a collective that "
           "waits for another rank. Give explain every rank's recording."),
    [DETAIL_UNREADABLE_WAIT] = N_("To see what the thread waits for, run gpuwhy as the program's "
                                  "own user or as root, or start the program with gpuwhy run. If a "
                                  "sandbox forbids even that, gpuwhy doctor says so."),
    [DETAIL_UNSEEN_FRAME] = N_("No thread was seen during that frame. gpuwhy run looks at them as "
                               "soon as a frame is late, but a short one may be over by then."),
    [DETAIL_DEADLOCK] = N_("Take those locks in the same order in every thread."),
    [DETAIL_QUOTA] =
        N_("Raise the cgroup's CPU quota, or run no more threads than it has cores for."),
    [DETAIL_NEW_WORKERS] =
        N_("Keep the workers alive between epochs. For a DataLoader, set persistent_workers=True."),
    [DETAIL_WRITING] = N_("Write in the background, as an asynchronous checkpoint does, or less "
                          "often, or to faster storage."),
    [DETAIL_HEAT] = N_("Check the card's fans, its airflow and its heat sink."),
    [DETAIL_BRAKE] = N_(
        "The hardware itself slowed the card. Check its power cables and supply, and its cooling."),
    [DETAIL_POWER_LIMIT] = N_("Raise the power limit to the card's stock value (nvidia-smi -pl). "
                              "If it is there already, check the power supply."),
    [DETAIL_CLOCK_SET] = N_("Someone has set the clock. Reset it (nvidia-smi -rgc and -rac)."),
    [DETAIL_SLOWER_GPU] =
        N_("Give every rank a like share of the work, such as by sequence length. If they have it, "
           "swap that GPU with another, to see whether the lag goes with it."),
    [DETAIL_PIPELINE] =
        N_("The stages of a pipeline wait for the one that has most to do. Move layers away from "
           "the busiest GPU, or use more and smaller micro-batches."),
    [DETAIL_HOST_CODE] = N_("Make that code cheaper, move it to workers, or do it ahead of time."),
    [DETAIL_UNTRACED_CODE] = N_("Profile again with with_stack=True, or with ranges around the "
                                "parts of a step. gpuwhy run names the line without either."),
    [DETAIL_QUEUED] = N_("It may have waited for an event, another GPU or another program. Or the "
                         "trace lacks what ran meanwhile, as one that was filtered does."),
    [DETAIL_LOADER] = N_("The DataLoader loads on the thread that feeds the GPU. Give it workers, "
                         "with num_workers, and set pin_memory=True."),
    [DETAIL_LOADER_WORKERS] =
        N_("Raise num_workers if cores are free, and set persistent_workers=True. Otherwise make "
           "each sample cheaper. gpuwhy run shows what the workers do."),
    [DETAIL_ALLOCATION] = N_("Reuse buffers, and leave out empty_cache(). In PyTorch, fewer shapes "
                             "or expandable_segments:True let the allocator keep its memory."),
    [DETAIL_IN_RUNTIME] = N_(
        "A first call sets the runtime up, and a first launch loads or compiles its kernel. Warm "
        "up before the trace. If it stays, other threads may be holding the runtime's lock."),
    [DETAIL_SYSTEM_CALL] =
        N_("The trace does not show what that call waited for, such as a file, a "
           "pipe or a child. gpuwhy run does."),
    [DETAIL_PROFILER] = N_(
        "This time is not lost without the profiler. Give it steps to warm up, and record less."),
    [DETAIL_TO_DEVICE_PAGEABLE] = N_("Pin the memory, with pin_memory=True, and copy with "
                                     "non_blocking=True, on a second stream while kernels run."),
    [DETAIL_TO_DEVICE] = N_("Keep the data on the GPU or copy less of it, or copy it ahead of time "
                            "on a second stream while kernels run."),
    [DETAIL_TO_HOST_PAGEABLE] =
        N_("Read results back less often, into pinned memory and with non_blocking=True."),
    [DETAIL_WITHIN_DEVICE] = N_("Look for clone(), contiguous() or copy_() of large tensors, and "
                                "work in place or on views."),
    [DETAIL_CROWDED] =
        N_("Stop what else holds the VRAM, or move one of the programs to another GPU."),
    [DETAIL_AFFINITY] = N_("Widen the CPU affinity, which taskset, a launcher or OMP_PROC_BIND may "
                           "have set. More workers cannot help while they are pinned."),
    [DETAIL_OVERSUBSCRIBED] = N_("There are more workers than free cores, so more cannot help. "
                                 "Make their work cheaper, or give the job more cores."),
};

/* Where it is a Python program's worker that the feeder waits for. */
static const char *const for_loader[CAUSE_COUNT] = {
    [CAUSE_CPU_BOUND] = N_("For a DataLoader, raise num_workers if cores are free. Otherwise make "
                           "each sample cheaper, or prepare it ahead of time."),
    [CAUSE_NETWORK_WAIT] = N_("For a DataLoader, raise num_workers and prefetch_factor, so that "
                              "more requests are in flight, or cache the data on this machine."),
    [CAUSE_DISK_IO] = N_("For a DataLoader, raise num_workers and prefetch_factor, or move the "
                         "data to local storage, in larger files."),
};

static bool ends_at_loader(const struct finding *finding)
{
    const struct link *last = finding_last_link(finding);
    if (site_routine(sites_get(finding->code.sites, finding->code.waiter)) == ROUTINE_DATA_LOADER)
        return true;
    return finding->chain_length > 1 && last->who.ppid == finding->chain[0].who.pid &&
           last->who.pid != last->who.ppid && finding->chain[0].kind != WAIT_CHILD &&
           (text_starts_with(last->who.name, "pt_data") ||
            text_starts_with(last->who.name, "python"));
}

const char *advice_for(const struct finding *finding)
{
    const char *advice = by_detail[finding->detail];
    if (finding->use == USE_STUCK && finding_holds_requests(finding))
        return _("The engine holds requests and makes no tokens. Take its stacks, and restart it.");
    if (!advice && finding->root_cause == CAUSE_PEER_WAIT &&
        finding->chain[0].kind == WAIT_PIPE_WRITE)
        return _("Have whoever started the program read its output, or send that to a file.");
    bool may_be_of_code = !advice || finding->detail == DETAIL_WRITING ||
                          finding->detail == DETAIL_OVERSUBSCRIBED ||
                          finding->detail == DETAIL_HOST_CODE;
    const char *of_code = may_be_of_code ? advice_for_code(finding) : NULL;
    if (of_code)
        return of_code;
    if (!advice && ends_at_loader(finding))
        advice = for_loader[finding->root_cause];
    return translate(advice ? advice : by_cause[finding->root_cause]);
}
