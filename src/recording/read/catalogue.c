#include "recording/read/catalogue.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/idmap.h"
#include "base/platform.h"
#include "base/text.h"
#include "recording/format.h"
#include "recording/read/json_reader.h"

/* Hosts that began or ended this close together were recording one run. */
static const int64_t one_time_ns = 120 * NS_PER_S;

/* The launch of recordings that hosts made side by side, with no launcher. */
static const uint64_t of_hosts = 2;

struct entry {
    char *name; /* of one of its files, or its prefix */
    int64_t start_ns;
    uint64_t launch; /* 0 if it had no launcher */
    int rank;
    uint64_t host;
    int64_t changed_ns; /* by the file system's clock, which hosts that share it have in common */
    int64_t order_ns;
    int headers;       /* as far as they were read */
    bool had_launcher; /* in any of its runs */
    bool is_part;
    int run; /* from 1 */
};

typedef ARRAY(struct entry) entry_list;

struct listing {
    const char *folder;   /* "" or with its slash */
    const char *ranks_of; /* only the ranks of the recording with this name; or NULL */
    bool is_of_rank;      /* the folder is a rank's own */
    struct idmap seen;    /* prefixes */
    entry_list *entries;
};

static bool is_rank_name(const char *name)
{
    const char *digits = name + strlen(RANK_STEM);
    return text_starts_with(name, RANK_STEM) && *digits && !digits[strspn(digits, "0123456789")];
}

static bool is_header(const char *line, const void *unused)
{
    (void)unused;
    return text_starts_with(line, EVENTS_FILE_START);
}

/* Its latest run counts. Without a header, the time at which it was last changed has to do. */
static void add_entry(entry_list *entries, const char *name, const struct recording_files *files)
{
    struct entry entry = {.name = strdup(name), .is_part = recording_is_part(files->prefix)};
    struct json_reader events = {0};
    struct error ignored;
    struct stat status;
    bool may_have_more = !entry.is_part && !recording_is_one_run(files->prefix);
    bool goes_on = *files->paths[FILE_EVENTS] &&
                   json_reader_open(&events, files->paths[FILE_EVENTS], &ignored);
    for (; goes_on && json_reader_advance(&events, &ignored) && events.object;
         goes_on = may_have_more) {
        events.wants = is_header;
        const char *launch = member_text(events.object, "launch");
        entry.start_ns = events.time.ns;
        entry.headers++;
        entry.had_launcher |= *launch != '\0';
        entry.launch = *launch ? text_hash(TEXT_HASH_SEED, launch) | 1 : 0;
        entry.rank = (int)CLAMP(member_integer(events.object, "rank"), 0, INT_MAX);
        entry.host = text_hash(TEXT_HASH_SEED, member_text(events.object, "host"));
    }
    json_reader_close(&events);
    for (int file = 0; file < FILE_COUNT && !entry.changed_ns; file++)
        if (stat(files->paths[file], &status) == 0)
            entry.changed_ns =
                platform_modified(&status).tv_sec * NS_PER_S + platform_modified(&status).tv_nsec;
    entry.start_ns = entry.start_ns ? entry.start_ns : entry.changed_ns;
    if (!entry.name || !ARRAY_ADD(entries, entry))
        free(entry.name);
}

static int list_folder(entry_list *entries, const char *folder, const char *ranks_of,
                       bool is_of_rank);

/* NOLINTNEXTLINE(misc-no-recursion): only into the folder of a rank */
static void visit_file(const char *name, void *context)
{
    struct listing *listing = context;
    char path[PATH_MAX], prefix[PATH_MAX];
    struct stat status;
    if (listing->ranks_of && !text_starts_with(name, listing->ranks_of))
        return;
    int file = recording_split_name(name, prefix);
    size_t length = listing->ranks_of ? strlen(listing->ranks_of) : 0;
    if (listing->ranks_of && (!text_starts_with(prefix, listing->ranks_of) ||
                              prefix[length] != '-' || !is_rank_name(prefix + length + 1)))
        return;
    path_format(path, "%s%s", listing->folder, name);
    if (is_rank_name(name) && !listing->is_of_rank)
        list_folder(listing->entries, path, NULL, true);
    /* A run that could write nothing is still the latest, and the one before must not stand in. */
    bool may_be_empty = file == FILE_EVENTS && recording_is_one_run(prefix);
    /* Programs leave scope logs by themselves. */
    uint64_t key = text_hash(TEXT_HASH_SEED, prefix);
    if (file < 0 || file >= FILE_SCOPE_LOG || idmap_has(&listing->seen, key) ||
        (listing->is_of_rank && !recording_is_part(prefix)) || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode) || (status.st_size == 0 && !may_be_empty) ||
        (file < TABLE_COUNT && csv_reader_identify(path) == TABLE_COUNT))
        return;
    struct recording_files *files = malloc(sizeof *files);
    if (files && recording_locate(path, files)) {
        idmap_put(&listing->seen, text_hash(TEXT_HASH_SEED, path_last_part(files->prefix)), 0);
        add_entry(listing->entries, path, files);
    }
    free(files);
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
static int list_folder(entry_list *entries, const char *folder, const char *ranks_of,
                       bool is_of_rank)
{
    char with_slash[PATH_MAX];
    path_format(with_slash, "%s%s", folder, *folder && !text_ends_with(folder, "/") ? "/" : "");
    struct listing listing = {with_slash, ranks_of, is_of_rank, .entries = entries};
    int result = file_list(*folder ? folder : ".", visit_file, &listing);
    idmap_free(&listing.seen);
    return result;
}

static const char *folder_of(const char *path, char folder[PATH_MAX])
{
    text_copy_span(folder, PATH_MAX, path, (size_t)(path_last_part(path) - path));
    return folder;
}

static int compare_starts(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : strcmp(a->name, b->name);
}

static void free_entries(entry_list *entries)
{
    ARRAY_EACH (entry, entries)
        free(entry->name);
    ARRAY_FREE(entries);
}

prefix_list catalogue_parts(const char *prefix)
{
    char folder[PATH_MAX], part[PATH_MAX];
    entry_list entries = {0};
    prefix_list prefixes = {0};
    list_folder(&entries, folder_of(prefix, folder), NULL, true);
    ARRAY_SORT(&entries, compare_starts);
    ARRAY_EACH (entry, &entries) {
        recording_split_name(entry->name, part);
        char *copy = strdup(part);
        if (!copy || !ARRAY_ADD(&prefixes, copy))
            free(copy);
    }
    free_entries(&entries);
    return prefixes;
}

void prefix_list_free(prefix_list *prefixes)
{
    ARRAY_EACH (prefix, prefixes)
        free(*prefix);
    ARRAY_FREE(prefixes);
}

void catalogue_widen(struct recording_files *files)
{
    prefix_list parts =
        recording_is_part(files->prefix) ? catalogue_parts(files->prefix) : (prefix_list){0};
    if (parts.count > 0) {
        TEXT_COPY(files->prefix, parts.items[0]);
        files->is_rolling = recording_gather(files);
    }
    prefix_list_free(&parts);
}

/* The newest part of a folder stands for all of them. */
static void drop_older_parts(entry_list *entries)
{
    struct idmap folders = {0};
    size_t first_kept = entries->count;
    for (size_t i = entries->count; i-- > 0;) {
        char folder[PATH_MAX];
        struct entry entry = entries->items[i];
        uint64_t key = text_hash(TEXT_HASH_SEED, folder_of(entry.name, folder));
        if (entry.is_part && idmap_has(&folders, key)) {
            free(entry.name);
            continue;
        }
        if (entry.is_part)
            idmap_put(&folders, key, 0);
        entries->items[--first_kept] = entry;
    }
    entries->count -= first_kept;
    if (first_kept > 0)
        memmove(entries->items, entries->items + first_kept,
                entries->count * sizeof *entries->items);
    idmap_free(&folders);
}

static void join_hosts(entry_list *entries)
{
    const struct entry *first = NULL;
    bool has_several = false;
    ARRAY_EACH (entry, entries) {
        bool counts = !entry->launch && entry->host;
        first = counts && !first ? entry : first;
        has_several |= counts && entry->host != first->host;
    }
    ARRAY_EACH (entry, entries)
        entry->launch = has_several && !entry->launch && entry->host ? of_hosts : entry->launch;
}

static uint64_t member_key(const struct entry *entry)
{
    return entry->launch + (entry->launch == of_hosts ? entry->host : 2 * (uint64_t)entry->rank);
}

static int compare_order(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->order_ns != b->order_ns ? COMPARE(a->order_ns, b->order_ns)
                                      : compare_starts(left, right);
}

/*
 * Clocks need not agree. Where a launch's members all ran equally often, their turns are its runs.
 */
static void order_by_turns(entry_list *entries)
{
    struct idmap turns = {0}, turns_by_launch = {0}, first_by_turn = {0};
    ARRAY_EACH (entry, entries) {
        entry->run = (int)(idmap_get(&turns, member_key(entry)) + 1); /* IDMAP_NONE is -1 */
        idmap_put(&turns, member_key(entry), (size_t)entry->run);
    }
    ARRAY_EACH (entry, entries) {
        size_t own = idmap_get(&turns, member_key(entry)) + 1,
               known = idmap_get(&turns_by_launch, entry->launch);
        idmap_put(&turns_by_launch, entry->launch, known == IDMAP_NONE || known == own ? own : 0);
    }
    ARRAY_EACH (entry, entries) {
        uint64_t turn = entry->launch + 2 * (uint64_t)entry->run;
        if (!idmap_has(&first_by_turn, turn))
            idmap_put(&first_by_turn, turn, (size_t)(entry - entries->items));
        size_t first = entry->launch && idmap_get(&turns_by_launch, entry->launch)
                           ? idmap_get(&first_by_turn, turn)
                           : IDMAP_NONE;
        entry->order_ns = first != IDMAP_NONE         ? entries->items[first].start_ns
                          : entry->launch == of_hosts ? entry->changed_ns
                                                      : entry->start_ns;
    }
    ARRAY_SORT(entries, compare_order);
    idmap_free(&turns);
    idmap_free(&turns_by_launch);
    idmap_free(&first_by_turn);
}

static bool are_of_one_time(const struct entry *a, const struct entry *b)
{
    return llabs(a->start_ns / 2 - b->start_ns / 2) < one_time_ns / 2 ||
           llabs(a->changed_ns - b->changed_ns) < one_time_ns;
}

/* After a launch that lacked them, the ranks that began just before this one seemed to be of it. */
static void take_along(struct entry *earlier, const struct entry *entry)
{
    for (struct entry *other = earlier + 1; other < entry; other++)
        if (other->run == earlier->run && other->changed_ns >= entry->start_ns &&
            other->order_ns - earlier->order_ns > entry->order_ns - other->order_ns)
            other->run = entry->run;
}

/* A launcher may name every launch alike, so a rank that comes a second time begins a new run. */
static int number_runs(entry_list *entries)
{
    struct idmap last_by_launch = {0}, last_by_member = {0};
    int count = 0;
    order_by_turns(entries);
    ARRAY_EACH (entry, entries) {
        size_t position = entry->launch ? idmap_get(&last_by_launch, entry->launch) : IDMAP_NONE;
        const struct entry *last = position == IDMAP_NONE ? NULL : &entries->items[position];
        size_t own = idmap_get(&last_by_member, member_key(entry));
        bool comes_again = last && own != IDMAP_NONE && entries->items[own].run == last->run;
        bool goes_on =
            last && !comes_again && (entry->launch != of_hosts || are_of_one_time(entry, last));
        entry->run = goes_on ? last->run : ++count;
        if (comes_again && entry->launch != of_hosts)
            take_along(&entries->items[own], entry);
        idmap_put(&last_by_launch, entry->launch, (size_t)(entry - entries->items));
        idmap_put(&last_by_member, member_key(entry), (size_t)(entry - entries->items));
    }
    idmap_free(&last_by_launch);
    idmap_free(&last_by_member);
    return count;
}

/*
 * The files of x.csv and of x-rank1.csv are appended to by every launch, and an earlier launch may
 * have had more ranks.
 */
static void join_ranks(entry_list *entries, size_t first, bool wants_latest)
{
    struct entry *all = entries->items, newest = {.start_ns = INT64_MIN};
    size_t kept = first;
    for (size_t i = first; i < entries->count; i++)
        newest = all[i].start_ns > newest.start_ns ? all[i] : newest;
    for (size_t i = first; i < entries->count; i++) {
        /* Hosts' clocks may differ, so the time alone does not say that it was left behind. */
        bool is_stale = wants_latest && all[i].launch && all[i].changed_ns < newest.start_ns &&
                        (all[i].launch != newest.launch || all[i].headers < newest.headers);
        if (is_stale) {
            free(all[i].name);
            continue;
        }
        all[kept] = all[i];
        all[kept++].launch = 1;
    }
    entries->count = kept;
}

static bool list_candidates(const char *name, int wanted, entry_list *entries,
                            struct recording_files *own, bool *was_picked, struct error *error)
{
    char path[PATH_MAX], prefix[PATH_MAX];
    struct stat status;
    int length = (int)strlen(name) - text_ends_with(name, "/");
    bool exists = stat(name, &status) == 0;
    int failure = errno;
    list_folder(entries, path_format(path, "%.*s" RUN_FOLDER_ENDING "/", length, name), NULL,
                false);
    size_t in_run_folder = entries->count;
    /* Beside such a folder, a file of that name without events is the program's own. */
    if (recording_locate(name, own) && (!in_run_folder || *own->paths[FILE_EVENTS]))
        add_entry(entries, name, own);
    int file = recording_split_name(name, prefix);
    bool is_alone = entries->count > in_run_folder &&
                    !(wanted == LATEST_RUN ? entries->items[in_run_folder].launch != 0
                                           : entries->items[in_run_folder].had_launcher);
    if (!is_alone && file <= TABLE_GPU && *path_last_part(prefix))
        list_folder(entries, folder_of(prefix, path), path_last_part(prefix), false);
    if (!is_alone)
        join_ranks(entries, in_run_folder, wanted == LATEST_RUN);
    if (entries->count > 0)
        return true;
    if (!exists)
        return error_system(error, failure, "there is no recording %s", name);
    *was_picked = true;
    failure = -list_folder(entries, name, NULL, false);
    return failure ? error_system(error, failure, "cannot read %s", name)
                   : entries->count > 0 || error_set(error, "there is no recording in %s", name);
}

bool catalogue_settle_run(const char *name, int count, int *wanted, struct error *error)
{
    int number = *wanted < 0 ? count + 1 + *wanted : *wanted;
    if (*wanted == EVERY_RUN)
        return error_usage(error, "--run: the runs of %s have files of their own, so pick one",
                           name);
    if (number < 1 || number > count)
        return error_usage(error, "--run: %s has no run %d; it has %d", name, *wanted, count);
    *wanted = number;
    return true;
}

/* Runs that share files are counted in each, which pairs them only if no rank missed one. */
static bool can_pair_runs(const char *name, const entry_list *entries, int count, int wanted,
                          struct error *error)
{
    if (wanted == LATEST_RUN || wanted == EVERY_RUN)
        return true;
    ARRAY_EACH (entry, entries)
        if (count == 1 ? entry->headers != entries->items->headers : entry->is_part)
            return error_usage(
                error,
                "--run: the runs of %s did not all have the same ranks or options, "
                "so they cannot be counted; name the events file or folder of one rank",
                name);
    return true;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

static bool take_run(const char *name, entry_list *entries, struct found_run *found,
                     struct error *error)
{
    ARRAY_SORT(entries, compare_ranks);
    ARRAY_EACH (entry, entries) {
        if (entry->run != found->number)
            continue;
        if (found->ranks.count == RANK_LIMIT)
            return error_usage(error, "%s has more than %d ranks", name, RANK_LIMIT);
        /* A part that is named stands alone. */
        if (!ARRAY_ADD(&found->ranks,
                       (struct found_recording){entry->name, strcmp(entry->name, name) != 0}))
            return error_out_of_memory(error);
        entry->name = NULL;
    }
    return true;
}

bool catalogue_locate(const struct found_recording *found, struct recording_files *files,
                      struct error *error)
{
    if (!recording_locate(found->name, files))
        return error_system(error, ENOENT, "there is no recording %s", found->name);
    if (found->is_widened)
        catalogue_widen(files);
    return true;
}

void found_run_free(struct found_run *found)
{
    ARRAY_EACH (rank, &found->ranks)
        free(rank->name);
    ARRAY_FREE(&found->ranks);
}

bool catalogue_find(const char *name, bool is_named, int wanted, struct found_run *found,
                    struct error *error)
{
    entry_list entries = {0};
    struct recording_files own;
    *found = (struct found_run){0};
    bool is_found = list_candidates(name, wanted, &entries, &own, &found->was_picked, error);
    ARRAY_SORT(&entries, compare_starts);
    drop_older_parts(&entries);
    if (is_named)
        join_hosts(&entries);
    found->count = number_runs(&entries);
    found->number = found->count > 1 ? wanted : 1;
    is_found = is_found && can_pair_runs(name, &entries, found->count, wanted, error) &&
               catalogue_settle_run(name, found->count, &found->number, error) &&
               take_run(name, &entries, found, error);
    free_entries(&entries);
    if (!is_found)
        found_run_free(found);
    return is_found;
}
