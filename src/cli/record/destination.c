#include "cli/record/destination.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/record/launcher.h"
#include "cli/system/console.h"
#include "cli/system/owner.h"
#include "cli/system/privilege.h"
#include "recording/paths.h"

/* For the default folder only one who has a home will do. */
static const struct passwd *invoking_user(void)
{
    const struct passwd *user = privilege_invoking_user();
    return user && (*user->pw_name || owner_has_all()) ? user : NULL;
}

static bool find_default_folder(bool as_monitor, const struct passwd *sudo_user,
                                char folder[PATH_MAX], struct error *error)
{
    const char *state = environment_or("XDG_STATE_HOME", "");
    const char *home = sudo_user ? sudo_user->pw_dir : environment_or("HOME", NULL);
    const struct passwd *user = home ? NULL : getpwuid(getuid());
    if (user)
        home = user->pw_dir;

    /* The XDG specification has a relative path ignored. */
    if (!as_monitor && state[0] == '/')
        path_format(folder, "%s/gpuwhy", state);
    else if (home)
        path_format(folder, "%s/%s", home, as_monitor ? ".monitor/log" : ".local/state/gpuwhy");
    else
        return error_set(error, "there is no home folder to record in; use --output");
    return true;
}

/*
 * Another user may have made it first. It is not refused, since on some mounts our own looks the
 * same. Root may be working for its owner. The command was forked before, and keeps its own mask.
 */
static void keep_private_in(const char *folder)
{
    struct stat status;
    if (stat(folder, &status) == 0 && status.st_uid != geteuid() &&
        (geteuid() != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
        umask(077);
}

/* A folder of its own keeps it from the files that its command writes. */
static bool find_run_folder(const struct destination *destination, char folder[PATH_MAX])
{
    const char *name = destination->output;
    if (!destination->is_for_run || !*name || text_ends_with(name, ".csv") ||
        output_is_device(name))
        return false;
    const char *last = path_last_part(name);
    bool is_folder = !*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0 ||
                     text_ends_with(name, RUN_FOLDER_ENDING);
    path_format(folder, "%.*s%s", (int)strlen(name) - (!*last && name[1]), name,
                is_folder ? "" : RUN_FOLDER_ENDING);
    if (!is_folder)
        keep_private_in(folder);
    return true;
}

static bool claim_in(const char *folder, const char *stem, const struct run_info *info,
                     char prefix[PATH_MAX], struct error *error)
{
    char ranked[64];
    snprintf(ranked, sizeof ranked, "%s-" RANK_STEM "%d", stem, info->rank.number);
    return recording_claim_prefix(folder, info->rank.launch[0] ? ranked : stem,
                                  info->start_ns + info->anchor_ns, prefix, error);
}

static bool take_named(const char *output, const struct run_info *info, char prefix[PATH_MAX],
                       struct error *error)
{
    char path[PATH_MAX];
    struct stat status;
    if (!recording_prefix_of(launcher_own_path(&info->rank, output, path), prefix, error))
        return false;
    for (int file = 0; file < FILE_COUNT && owner_has_all(); file++)
        if (lstat(recording_path(prefix, file, path), &status) == 0 && S_ISLNK(status.st_mode))
            return error_set(error, "%s is a link, which is not followed under sudo", path);
    return true;
}

bool destination_folder_to_write(bool as_monitor, char folder[PATH_MAX], struct error *error)
{
    if (*path_format(folder, "%s", environment_or("GPUWHY_LOG_DIR", "")))
        return true;
    const struct passwd *sudo_user = invoking_user();
    if (sudo_user)
        owner_set(sudo_user);
    return find_default_folder(as_monitor, sudo_user, folder, error);
}

/* The tasks of a job array share their options, and none may be kept from starting for that. */
static struct writer *open_beside(const struct destination *destination,
                                  const struct run_info *info, char prefix[PATH_MAX],
                                  struct error *error)
{
    char named[PATH_MAX], folder[PATH_MAX];
    TEXT_COPY(named, prefix);
    TEXT_COPY(folder, prefix);
    struct writer *writer = recording_claim_prefix(dirname(folder), path_last_part(named),
                                                   info->start_ns + info->anchor_ns, prefix, error)
                                ? writer_open(prefix, info, destination->limits, error)
                                : NULL;
    if (writer) {
        error_set(error, "another recorder is writing %s, so this run is in %s", named, prefix);
        console_notice(error);
    }
    return writer;
}

struct writer *destination_open(const struct destination *destination, const struct run_info *info,
                                char prefix[PATH_MAX], struct error *error)
{
    char folder[PATH_MAX];
    const char *output = destination->output;
    const char *stem = output ? RUN_STEM : destination->as_monitor ? MONITOR_STEM : DEFAULT_STEM;
    if (!output && !destination_folder_to_write(destination->as_monitor, folder, error))
        return NULL;
    owner_act_as(true);
    bool has_prefix = !output || find_run_folder(destination, folder)
                          ? claim_in(folder, stem, info, prefix, error)
                          : take_named(output, info, prefix, error);
    struct writer *writer =
        has_prefix ? writer_open(prefix, info, destination->limits, error) : NULL;
    if (!writer && has_prefix && destination->is_for_run && error->number == EWOULDBLOCK)
        writer = open_beside(destination, info, prefix, error);
    owner_act_as(false);
    return writer;
}

const char *destination_rolling_folder(const struct destination *destination,
                                       const struct run_info *info, char folder[PATH_MAX])
{
    char own[PATH_MAX];
    const char *shared = find_run_folder(destination, own) ? own : destination->output;
    return info->rank.launch[0]
               ? path_format(folder, "%s/" RANK_STEM "%d", shared, info->rank.number)
               : path_format(folder, "%s", shared);
}

bool destination_folder_to_read(char folder[PATH_MAX], struct error *error)
{
    if (*path_format(folder, "%s", environment_or("GPUWHY_LOG_DIR", "")))
        return true;
    const struct passwd *sudo_user = invoking_user();
    char monitors[PATH_MAX];
    if (!find_default_folder(false, sudo_user, folder, error))
        return false;
    if (!file_exists(folder, ".") && find_default_folder(true, sudo_user, monitors, error) &&
        file_exists(monitors, "."))
        path_format(folder, "%s", monitors);
    return true;
}
