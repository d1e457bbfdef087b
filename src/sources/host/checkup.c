#include "sources/host/checkup.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/translate.h"
#include "sources/host/disk_sensors.h"
#include "sources/host/kept_file.h"
#include "sources/kernel/driver_jobs/job_hooks.h"

static const struct kernel_file {
    const char *name;
    bool is_in_sysfs;
    const char *path, *gives, *reason, *fix;
} files[] = {
    {"cpu", false, "stat", "cpu_util_pct cpu_iowait_pct cpu_max_core_pct cpu_steal_pct",
     N_("there is no such file"), "sudo mount -t proc proc /proc"},
    {"memory", false, "meminfo", "mem_used_mib mem_avail_mib swap_used_mib",
     N_("there is no such file"), "sudo mount -t proc proc /proc"},
    {"pressure", false, "pressure/cpu", "psi_cpu_pct psi_mem_pct psi_io_pct",
     N_("the kernel needs psi=1 on its command line"),
     "sudo sed -i '/^GRUB_CMDLINE_LINUX=/s/\"$/ psi=1\"/' /etc/default/grub && sudo update-grub"},
    {"disks", false, "diskstats", "read_mb_s write_mb_s read_iops write_iops util_pct",
     N_("there is no such file"), NULL},
    {"threads", false, "self/stat", "state cpu_pct last_cpu major_faults",
     N_("this is a copy of /proc, or that of another PID namespace"), NULL},
    {"run_queue", false, "self/schedstat", "runq_wait_ms slices",
     N_("the kernel was built without CONFIG_SCHED_INFO"), NULL},
    {"thread_io", false, "self/io", "read_bytes write_bytes write_calls",
     N_("the kernel was built without CONFIG_TASK_IO_ACCOUNTING"), NULL},
    {"cpu_quota", false, "self/cgroup", "proc_cpu_quota proc_throttled_ms",
     N_("the kernel has no cgroups"), NULL},
    {"clocksource", true, "devices/system/clocksource/clocksource0/current_clocksource",
     "clocksource", N_("there is no such file"), NULL},
};

static struct check *check_file(struct checkup *checkup, const struct roots *roots,
                                const struct kernel_file *file)
{
    char tried[PATH_MAX];
    struct check *check =
        checkup_add(checkup, CHECK_HOST, file->name,
                    path_format(tried, "%s/%s", file->is_in_sysfs ? "/sys" : "/proc", file->path));
    int64_t cost_ns = INT64_MAX;
    for (int i = 0; i < 3; i++) {
        int64_t start_ns = clock_now();
        if (!kept_read(NULL, "%s/%s", file->is_in_sysfs ? roots->sysfs : roots->procfs,
                       file->path)) {
            check->status = errno == EACCES || errno == EPERM ? ABSENT_DENIED : ABSENT_UNSUPPORTED;
            if (check->status == ABSENT_DENIED)
                check_explain(check, N_("this user may not read it"), "sudo gpuwhy doctor");
            else if (procfs_is_gvisors(roots->procfs))
                check_explain(check, N_("the gVisor sandbox shows it to no user"), NULL);
            else if (text_starts_with(file->path, "self/") && !file_exists(roots->procfs, "self"))
                check_explain(
                    check, N_("this is a copy of /proc, or that of another PID namespace"), NULL);
            else
                check_explain(check, file->reason, file->fix);
            return check;
        }
        cost_ns = MIN(cost_ns, clock_now() - start_ns);
    }
    check->status = PRESENT;
    check->cost_ms = measured((double)cost_ns / NS_PER_MS);
    check->period_ms = measured(0);
    TEXT_COPY(check->gives, file->gives);
    return check;
}

static void check_waits(struct checkup *checkup, const struct roots *roots)
{
    static const struct kernel_file calls = {
        "waits", false, "self/syscall", "waits", N_("the kernel does not show system calls"), NULL};
    struct check *check = check_file(checkup, roots, &calls);
    char scope[8];
    if (check->status != PRESENT ||
        !file_read_line(roots->procfs, "sys/kernel/yama/ptrace_scope", scope, sizeof scope) ||
        scope[0] == '0' || (scope[0] != '3' && procfs_may_trace_all(roots->procfs)))
        return;
    check->is_partial = true;
    if (scope[0] == '1')
        check_explain(check, N_("Yama shows what a thread waits for only to its ancestors"),
                      "gpuwhy run -- PROGRAM  # or: sudo sysctl kernel.yama.ptrace_scope=0");
    else if (scope[0] == '3')
        check_explain(check, N_("Yama shows no user what a thread waits for"), NULL);
    else if (geteuid() == 0)
        check_explain(check, N_("Yama does not show this user what a thread waits for"),
                      "docker run --cap-add SYS_PTRACE ...");
    else
        check_explain(check, N_("Yama does not show this user what a thread waits for"),
                      "sudo gpuwhy record -f PID");
}

struct disk_search {
    const char *sysfs;
    struct check *check;
    bool any_lacking_sata;
};

static void visit_disk(const char *name, void *context)
{
    struct disk_search *search = context;
    char hwmon[PATH_MAX];
    char text[32];
    if (disk_sensor_find(search->sysfs, name, hwmon) &&
        file_read_line(hwmon, "temp1_input", text, sizeof text))
        check_gives(search->check, name);
    else
        search->any_lacking_sata |= !hwmon[0] && text_starts_with(name, "sd");
}

static void check_disk_temperature(struct checkup *checkup, const struct roots *roots)
{
    char folder[PATH_MAX];
    struct check *check = checkup_add(checkup, CHECK_HOST, "disk_temperature", "/sys/block, hwmon");
    struct disk_search search = {roots->sysfs, check, false};
    file_list(path_format(folder, "%s/block", roots->sysfs), visit_disk, &search);
    check->status = check->gives[0] ? PRESENT : ABSENT_UNSUPPORTED;
    check->is_partial = check->gives[0] && search.any_lacking_sata;
    if (search.any_lacking_sata)
        check_explain(check, N_("SATA disks need the drivetemp module"), "sudo modprobe drivetemp");
    else if (check->status != PRESENT)
        check_explain(check, N_("no disk that is awake has a sensor"), NULL);
}

static void check_probes(struct checkup *checkup)
{
    struct check *check = checkup_add(checkup, CHECK_HOST, "probes", "memfd_create");
    int fd = memfd_create("gpuwhy-doctor", MFD_CLOEXEC);
    if (fd < 0) {
        error_system(&check->reason, errno, "a program cannot share its probes");
        return;
    }
    close(fd);
    check->status = PRESENT;
    check_gives(check, "signals");
}

static void check_ebpf(struct check *check, bool (*try)(struct error *), const char *gives,
                       const char *with_sudo)
{
    struct error why;
    bool may_load = loader_check(&why);
    if (may_load && (!try || try(&why))) {
        check->status = PRESENT;
        check_gives(check, gives);
        return;
    }
    bool is_denied = !may_load && why.number == EPERM;
    check->status = is_denied ? ABSENT_DENIED : ABSENT_UNSUPPORTED;
    check->reason = why;
    TEXT_COPY(check->fix, is_denied ? with_sudo : "");
}

static bool try_driver_job_hooks(struct error *why)
{
    struct driver_job_hooks hooks = {0};
    bool works = driver_job_hooks_open(&hooks, why);
    driver_job_hooks_close(&hooks);
    return works;
}

void host_checkup(struct checkup *checkup, const struct roots *roots)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        check_file(checkup, roots, &files[i]);
    check_waits(checkup, roots);
    check_disk_temperature(checkup, roots);
    check_probes(checkup);
    check_ebpf(checkup_add(checkup, CHECK_HOST, "freezes", "eBPF"), NULL, "freeze",
               "sudo gpuwhy freeze --check");
    check_ebpf(checkup_add(checkup, CHECK_HOST, "jobs", "eBPF"), try_driver_job_hooks, "jobs",
               "sudo gpuwhy jobs -d 5");
}
